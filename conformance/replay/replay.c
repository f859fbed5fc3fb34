#include "conformance/replay/replay.h"

#include "reference/cpu/backend.h"

#include <inttypes.h>
#include <stdarg.h>

/* Larger reports would take minutes. */
static const double most_pairs_for_all_runs = 1e8;

void rc_replay_say(rc_replay *replay, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("\n  ", replay->account);
    vfprintf(replay->account, format, arguments);
    va_end(arguments);
}

void rc_replay_numbers(rc_replay *replay, const char *separator, const int64_t *numbers,
                       int64_t count) {
    for (int64_t i = 0; i < count; i++)
        fprintf(replay->account, "%s%" PRId64, i > 0 ? separator : "", numbers[i]);
}

void rc_replay_rows(rc_replay *replay, const rc_layout *layout) {
    for (int64_t rank = 0; rank < layout->ranks; rank++)
        fprintf(replay->account, "%s%" PRId64, rank > 0 ? ", " : "", layout->shards[rank].rows);
}

void rc_replay_expect(rc_replay *replay, bool holds) {
    if (!holds) {
        rc_replay_say(replay, "UNEXPECTED: that is not what the report describes.");
        replay->mismatches++;
    }
}

void rc_replay_verdict(rc_replay *replay, const rc_result *result, rc_verdict wanted) {
    rc_replay_say(replay, "  %s: ", rc_verdict_names[result->verdict]);
    if (result->verdict == RC_VERDICT_PASS)
        fprintf(replay->account, "out, %sdq, dk and dv; the worst row is at %.2f of its bound%s%s",
                result->figures[RC_LSE].judged ? "lse, " : "", rc_result_margin(result),
                replay->trials.rules.omitted_kinds ? ", on normal inputs" : "",
                *result->message ? "\n      " : "");
    for (const char *letter = result->message; *letter; letter++)
        fprintf(replay->account, "%c%s", *letter, *letter == '\n' ? "    " : "");
    rc_replay_expect(replay, result->verdict == wanted);
}

void rc_replay_judge(rc_replay *replay, const rc_case *c, rc_fault *run, const void *context,
                     rc_verdict wanted) {
    rc_implementation implementation = rc_implementation_ring(&rc_backend_cpu);
    implementation.run = run ? run : implementation.run;
    implementation.context = context;
    fflush(replay->account);
    replay->trials.rules.omitted_kinds =
        rc_mask_pairs(c, true) > most_pairs_for_all_runs ? RC_ALL_BUT_NORMAL : 0;
    rc_result result;
    rc_trials_run(&replay->trials, c, &implementation, &result);
    rc_replay_verdict(replay, &result, wanted);
}
