#include "conformance/diagnosis/coverage.h"

#include <inttypes.h>
#include <stdio.h>

rc_status rc_coverage_add(rc_coverage *coverage, const rc_evidence *e,
                          const rc_figures figures[RC_TENSORS], rc_error *err) {
    const rc_truth *truth = e->truth;
    coverage->rules = truth->rules;
    coverage->given = truth->kind == RC_GIVEN;
    coverage->bound_vacuous |= truth->kind != RC_NORMAL && truth->bound_vacuous;
    coverage->lacks_lse |= figures[RC_LSE].rows < figures[RC_OUT].rows;
    coverage->unfinite_padding_rows =
        rc_max(coverage->unfinite_padding_rows, figures[RC_OUT].unfinite_padding_rows);
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        coverage->pair_undetectable[t] |= truth->pair_undetectable[t];
    return rc_gross_faults_try(&coverage->gross, e, figures, err);
}

/* How wide the bounds are depends on the inputs, and the user has chosen those. */
static void say_relative_bounds(rc_message_text *message, const rc_result *result) {
    rc_say_item(
        message, "; ",
        "%severy row was checked, but one wrong pair in a long row can hide in the rounding, "
        "where verify would find it",
        result->figures[RC_DQ].judged ? "" : "no gradient was judged; of the forward, ");
    const char *before = "; on these inputs a typical row may be off by ";
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        if (t != RC_LSE && result->figures[t].has_signal) {
            double percent = 100 * result->figures[t].relative_bound;
            rc_say(message, "%s%.*g%% in %s", before, percent < 99 ? 2 : 4, percent,
                   rc_tensor_table[t].name);
            before = ", ";
        }
}

static void say_tensors(rc_message_text *message, const char *what, const bool chosen[RC_TENSORS]) {
    rc_message_text list = {0};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (chosen[t])
            rc_say_item(&list, ", ", "%s", rc_tensor_table[t].name);
    if (*list.text)
        rc_say_item(message, "; ", "%s %s", what, list.text);
}

static void say_limits(rc_message_text *message, const rc_coverage *coverage,
                       const rc_result *result) {
    bool zero[RC_TENSORS] = {0}, pair_undetectable[RC_TENSORS] = {0};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++) {
        zero[t] = result->figures[t].judged && coverage->gross.zeros[t] == RC_CHANGES_NOTHING;
        pair_undetectable[t] = coverage->pair_undetectable[t] && !zero[t];
    }
    if (coverage->lacks_lse)
        rc_say(message, result->figures[RC_LSE].judged
                            ? "lse was not judged where it was not returned"
                            : "lse was not judged, as none was returned");
    if (coverage->unfinite_padding_rows > 0)
        rc_say_item(message, "; ",
                    "out is not finite in %" PRId64 " padding rows, which are not "
                    "judged but can spoil later layers",
                    coverage->unfinite_padding_rows);
    say_tensors(message, "within rounding of 0, so checked only for being that small:", zero);
    say_tensors(message, "one wrong pair could hide in the rounding of", pair_undetectable);
    if (!coverage->given && !rc_rules_have_kind(&coverage->rules, RC_EXTREME))
        rc_say_item(message, "; ", "there was no run with extreme scores");
    if (result->sampled_tokens > 0)
        rc_say_item(message, "; ",
                    "random inputs checked out, lse and dq on %" PRId64 " sampled tokens, and all "
                    "of dk and dv for those; the other runs checked every row",
                    result->sampled_tokens);
    if (coverage->given)
        say_relative_bounds(message, result);
    if (coverage->bound_vacuous)
        rc_say_item(message, "; ", "rounding could hide any finite error under peaked scores");
}

static void say_remedies(rc_message_text *message, const rc_coverage *coverage) {
    const rc_rules *rules = &coverage->rules;
    rc_say_line(message, "settle");
    if (coverage->gross.underflows)
        rc_say(
            message,
            "the gradients underflow fp16, so multiply dout by a power of 2, as loss scaling does");
    else if (coverage->given)
        rc_say(message, "use verify, or inputs with a mean of 0 and scores that differ by about 1, "
                        "as from torch.randn");
    else
        rc_say(message, "use another --seed, fewer --ranks, a wider --dtype, or a --scale and "
                        "--softcap that leave "
                        "the scores different");
    const struct {
        bool applies;
        const char *advice;
    } flags[] = {
        {coverage->given && rules->narrow_scaling,
         "if the scale is applied to fp32 scores, as in FlashAttention, give --wide-scores"},
        {rules->narrow_sums, "if the running sums are fp32, give --accumulate fp32"},
        {rules->scores != RC_SCORES_WIDE, "if the scores are not rounded, leave out --scores"},
    };
    for (int i = 0; i < RC_COUNT(flags); i++)
        if (flags[i].applies) {
            rc_say_line(message, "");
            rc_say(message, "%s", flags[i].advice);
        }
}

void rc_coverage_conclude(const rc_coverage *coverage, rc_result *result) {
    rc_message_text message = {0};
    if (!rc_gross_faults_say(&coverage->gross, &message) && coverage->given &&
        coverage->bound_vacuous)
        rc_say(&message, "nothing failed, but the scores are so large that rounding could hide any "
                         "error in many rows");
    result->verdict = *message.text ? RC_VERDICT_INCONCLUSIVE : RC_VERDICT_PASS;
    if (*message.text)
        say_remedies(&message, coverage);
    else
        say_limits(&message, coverage, result);
    snprintf(result->message, sizeof result->message, "%s", message.text);
}
