#include "conformance/replay/repro.h"

#include "conformance/faults/registry.h"
#include "conformance/io/text.h"
#include "conformance/replay/replay.h"
#include "reference/base/integer.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 96 };

static rc_status (*const scripts[])(rc_replay *replay, rc_error *err) = {
    [RC_SCRIPT_ZIGZAG] = rc_replay_zigzag,
    [RC_SCRIPT_LSE] = rc_replay_lse,
    [RC_SCRIPT_SPLIT] = rc_replay_split,
    [RC_SCRIPT_SHIFTED_GROUPS] = rc_replay_shifted_groups,
};

static rc_status check_case(const rc_field_report *report, const rc_reported_case *reported,
                            rc_error *err) {
    rc_nearest nearest = {.word = report->kind};
    const char *lacking = NULL;
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++) {
        if (!rc_known_fault_is_replayable(fault))
            continue;
        rc_nearest_offer(&nearest, fault->name);
        if (rc_known_fault_fits(fault, report->kind, &reported->c))
            return RC_OK;
        if (!lacking && strcmp(fault->name, report->kind) == 0)
            lacking = rc_traits_lacking(&reported->c, fault->needs);
    }
    if (lacking)
        return RC_FAIL(err, RC_INVALID, "%s: to plant %s, the case %.200s needs %s", report->name,
                       report->kind, reported->label, lacking);
    if (rc_known_fault_named(report->kind))
        return RC_FAIL(err, RC_INVALID, "%s: %s fits only its own case; see ringcheck faults %s",
                       report->name, report->kind, report->kind);
    return RC_FAIL(err, RC_INVALID, "%s: unknown kind \"%.100s\"; the nearest is %s", report->name,
                   report->kind, nearest.best);
}

static rc_status check_memory(const rc_field_report *report, const rc_reported_cases *cases,
                              rc_error *err) {
    for (const rc_reported_case *each = cases->each; each < cases->each + cases->count; each++)
        if (rc_memory_check(rc_ring_trials_bytes(&each->c), err) != RC_OK)
            return RC_FAIL(err, RC_UNAVAILABLE, "%s: the case %.200s %s", report->name, each->label,
                           err->message);
    return RC_OK;
}

rc_status rc_repro_check(const rc_field_report *report, rc_error *err) {
    for (int64_t i = 0; i < report->cases.count; i++)
        RC_TRY(check_case(report, &report->cases.each[i], err));
    RC_TRY(check_memory(report, &report->cases, err));
    return check_memory(report, &report->right, err);
}

static void say_paragraph(rc_replay *replay, const char *text) {
    while (*text) {
        const char *space = strlen(text) > LINE_WIDTH ? memrchr(text, ' ', LINE_WIDTH) : NULL;
        int length = space ? (int)(space - text) : (int)strlen(text);
        rc_replay_say(replay, "%.*s", length, text);
        text += length + (space != NULL);
    }
}

static rc_status show_symptoms(rc_replay *replay, const char *kind,
                               const rc_reported_case *reported, rc_error *err) {
    RC_TRY(rc_plan_make(&reported->c, replay->pool, &replay->plan, err));
    rc_script script = rc_known_fault_named(kind)->script;
    if (script)
        return scripts[script](replay, err);
    rc_replay_known(replay, kind, reported->label);
    return RC_OK;
}

static rc_status show_right_path(rc_replay *replay, const rc_reported_case *reported,
                                 rc_error *err) {
    const rc_case *c = &reported->c;
    rc_layout layout;
    RC_TRY(rc_layout_make(c, replay->pool, &layout, err));
    rc_replay_say(replay, "%s: %" PRId64 " tokens", reported->label, rc_case_tokens(c));
    if (c->uneven != RC_PAD)
        fprintf(replay->account, " by %s", c->uneven == RC_SPLIT ? "split" : "chunk");
    else if (rc_case_rows(c) > rc_case_tokens(c))
        fprintf(replay->account, " padded to %" PRId64, rc_case_rows(c));
    fputs(", in shards of ", replay->account);
    rc_replay_rows(replay, &layout);
    rc_replay_judge(replay, c, NULL, NULL, RC_VERDICT_PASS);
    return RC_OK;
}

static rc_status tell(rc_replay *replay, const rc_field_report *report, rc_error *err) {
    fprintf(replay->account, "%s: %s\n", report->name, report->title);
    for (int64_t i = 0; i < report->source_count; i++)
        fprintf(replay->account, "%s\n", report->sources[i]);
    if (report->source_count == 0)
        fputs("No public report to cite.\n", replay->account);
    fputs("\nSymptom", replay->account);
    for (int64_t i = 0; i < report->cases.count; i++)
        RC_TRY(show_symptoms(replay, report->kind, &report->cases.each[i], err));
    fputs(report->inferred ? "\n\nCause (inferred from the reported symptom)" : "\n\nCause",
          replay->account);
    say_paragraph(replay, report->cause);
    fputs(*report->caveat ? "\n\nCaveat" : "", replay->account);
    say_paragraph(replay, report->caveat);
    fputs("\n\nRight", replay->account);
    for (int64_t i = 0; i < report->right.count; i++)
        RC_TRY(show_right_path(replay, &report->right.each[i], err));
    fputs("\n", replay->account);
    return RC_OK;
}

rc_status rc_repro_run(const rc_field_report *report, FILE *account, bool *reproduced,
                       rc_error *err) {
    rc_pool pool = {0};
    rc_replay replay = {.account = account, .pool = &pool};
    rc_status status = tell(&replay, report, err);
    *reproduced = replay.mismatches == 0;
    rc_trials_free(&replay.trials);
    rc_pool_free(&pool);
    return status;
}
