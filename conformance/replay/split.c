/* A split that demands equal shares. */
#include "conformance/replay/replay.h"

#include "reference/base/integer.h"

#include <inttypes.h>

static rc_status split_evenly(int64_t length, int64_t ranks, rc_error *refusal) {
    if (length % ranks != 0)
        return RC_FAIL(refusal, RC_INVALID,
                       "%" PRId64 " is not a multiple of %" PRId64 " (remainder %" PRId64 ")",
                       length, ranks, length % ranks);
    return RC_OK;
}

rc_status rc_replay_split(rc_replay *replay, rc_error *err) {
    const rc_case *c = &replay->plan.c;
    int64_t length = c->lengths[0], share = length / c->ranks, kept = share * c->ranks;
    rc_error refusal = {"accepted"};
    rc_status status = split_evenly(length, c->ranks, &refusal);
    rc_replay_say(replay,
                  "An even split of %" PRId64 " tokens over %" PRId64 " ranks is refused: %s.",
                  length, c->ranks, refusal.message);
    rc_replay_expect(replay, status != RC_OK);

    /* Tokens that no rank takes see nothing, and nothing sees them. */
    rc_mask floored;
    RC_TRY(rc_mask_make(c, replay->pool, &floored, err));
    rc_runs *rows = floored.groups->of_query;
    for (int64_t token = 0; token < length; token++)
        rows[token] = rc_runs_clip(&rows[token], 0, token < kept ? kept : 0);
    rc_replay_say(replay,
                  "Without that check each rank takes %" PRId64 " rows, which drops %" PRId64
                  " of the tokens:",
                  share, length - kept);
    rc_replay_judge(replay, c, rc_fault_other_mask, &floored, RC_VERDICT_FAIL);
    return RC_OK;
}
