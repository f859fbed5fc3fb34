/* A fault from the registry, in each of its forms that fits the case. */
#include "conformance/replay/replay.h"

#include "conformance/faults/registry.h"

#include <inttypes.h>

enum { MOST_ROWS_TO_LIST = 24 };

static void show_shards(rc_replay *replay, const char *label) {
    const rc_plan *plan = &replay->plan;
    if (rc_case_rows(&plan->c) > MOST_ROWS_TO_LIST) {
        rc_replay_say(replay, "%s: the ranks' rows number ", label);
        rc_replay_rows(replay, &plan->layout);
        return;
    }
    rc_replay_say(replay, "%s: the ranks hold tokens", label);
    for (int64_t rank = 0; rank < plan->c.ranks; rank++) {
        const rc_shard *shard = &plan->layout.shards[rank];
        fputs(" [", replay->account);
        for (int64_t row = 0; row < shard->rows; row++) {
            fputs(row > 0 ? " " : "", replay->account);
            if (shard->token[row] == RC_PADDING)
                fputs("pad", replay->account);
            else
                fprintf(replay->account, "%" PRId64, shard->token[row]);
        }
        fputs("]", replay->account);
    }
}

static void show_form(rc_replay *replay, const rc_known_fault *fault) {
    rc_result result;
    rc_replay_say(replay, "%s:", fault->what);
    fflush(replay->account);
    rc_planted_judge_with_sums(&fault->planted, &replay->plan.c, false, &result);
    if (fault->only_if_wide_sums) {
        rc_replay_verdict(replay, &result, RC_VERDICT_PASS);
        rc_replay_say(replay, "That is allowed by default. Under --accumulate fp32:");
        rc_planted_judge_with_sums(&fault->planted, &replay->plan.c, true, &result);
    }
    rc_replay_verdict(replay, &result, fault->verdict);
}

void rc_replay_known(rc_replay *replay, const char *kind, const char *label) {
    show_shards(replay, label);
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++)
        if (rc_known_fault_fits(fault, kind, &replay->plan.c))
            show_form(replay, fault);
}
