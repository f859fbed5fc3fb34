#include "conformance/diagnosis/report.h"

#include "conformance/diagnosis/headline.h"
#include "conformance/diagnosis/pairs.h"
#include "conformance/kinds/probe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Values that fit a narrower type, and are no further off than rounding to it would put them. */
static void enter_narrow_type(rc_contest *contest, int bits) {
    static const double zeros[RC_MAX_HEAD_DIM];
    const rc_sample *s = contest->sample;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
        double size = rc_judge_distance(s->evidence, s->tensor, row->got, zeros);
        if (!(isfinite(size) && row->place.error <= row->place.bound + ldexp(8 * size, -bits)))
            return;
    }
    contest->certainty = RC_CAUSE;
    rc_say(&contest->cause, "precision: %s was rounded through %s", rc_tensor_names[s->tensor],
           bits == 8    ? "bf16"
           : bits == 11 ? "fp16 or TF32"
                        : "fp32");
    rc_say_line(&contest->cause, "");
    rc_say(&contest->cause, "its values have only %d significant bits", bits);
}

/* Its own probe tells masks apart best in a tensor. Given inputs have no probes. */
static bool is_own_probe(const rc_sample *sample) {
    return sample->evidence->truth->kind == rc_probe_for(sample->tensor);
}

static void find_cause(rc_report *report, const rc_sample *sample,
                       const rc_figures figures[RC_ALL_TENSORS], bool pairs_read, rc_pool *pool) {
    const rc_figures *f = &figures[report->tensor];
    rc_contest contest = {.sample = sample,
                          .dv_passed = report->tensor >= RC_DQ && figures[RC_DV].passed,
                          .lse_error = report->lse_error};
    contest.blocks = rc_pool_alloc(pool, sample->evidence->c->ranks, sizeof *contest.blocks);
    if (!contest.blocks ||
        (rc_kind_is_probe(sample->evidence->truth->kind) && !is_own_probe(sample)))
        return;
    if (is_own_probe(sample) || sample->evidence->truth->kind == RC_GIVEN)
        rc_contest_masks(&contest);
    if (!is_own_probe(sample))
        rc_contest_numbers(&contest);
    if (contest.certainty == RC_NO_CAUSE && f->means.kept_bits > 0)
        enter_narrow_type(&contest, f->means.kept_bits);
    if (contest.certainty == RC_NO_CAUSE && !pairs_read) {
        rc_contest_merges(&contest);
        report->pairs = contest.certainty == RC_CAUSE ? (rc_words){0} : report->pairs;
    }
    if (contest.certainty > report->certainty) {
        report->certainty = contest.certainty;
        report->cause = contest.cause;
        report->lse_error = contest.lse_error;
    }
}

/* A fault in the mask shows in more of a probe's rows than of any other run's. So if it shows in
 * far fewer, or other inputs have proved another cause, the probe's pairs would mislead. */
static void examine(rc_report *report, const rc_sample *sample,
                    const rc_figures figures[RC_ALL_TENSORS], rc_pool *pool) {
    const rc_figures *f = &figures[report->tensor];
    const rc_certainty before = report->certainty;
    bool first = !*report->place.text,
         reads_pairs = is_own_probe(sample) && sample->tensor != RC_LSE;
    if (rc_kind_is_probe(sample->evidence->truth->kind) &&
        f->wrong_rows * 4 + 8 < report->most_wrong_rows)
        return;
    report->most_wrong_rows = rc_max(report->most_wrong_rows, f->wrong_rows);
    if (first)
        rc_headline_guess(&report->guess, f);
    const rc_pairs_found pairs = reads_pairs
                                     ? rc_pairs_describe(sample, &report->pairs, &report->findings)
                                     : (rc_pairs_found){0};
    find_cause(report, sample, figures, pairs.mostly_read, pool);
    /* Keys that are missed or added give their block the wrong weight, and so does the converse. */
    if (pairs.doubled && report->certainty == RC_VAGUE_CAUSE)
        report->pairs = (rc_words){0};
    if (first || report->certainty > before || (reads_pairs && *report->pairs.text)) {
        report->place = (rc_words){0};
        rc_headline_say(&report->place, sample, f);
    }
}

void rc_report_add(rc_report *report, const rc_evidence *e,
                   const rc_figures figures[RC_ALL_TENSORS], rc_tensor failed) {
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        report->deaf[t] |= e->truth->deaf[t];
    report->given = e->truth->kind == RC_GIVEN;
    report->blurred |= e->truth->kind == RC_PEAKED && e->truth->blurred;
    if (e->truth->sampled && report->sampled_tokens == 0)
        for (int64_t token = 0; token < e->truth->exact.rows; token++)
            report->sampled_tokens += e->truth->sampled[token];
    if (failed == RC_ALL_TENSORS || (report->failed && failed > report->tensor))
        return;
    if (!report->failed || failed < report->tensor)
        *report =
            (rc_report){.failed = true, .tensor = failed, .sampled_tokens = report->sampled_tokens};
    if (report->certainty == RC_CAUSE || report->examined[e->truth->kind])
        return;
    report->examined[e->truth->kind] = true;

    rc_words plain = {0};
    rc_pool pool = {0};
    bool is_plain = rc_headline_plain(&plain, e, failed, &figures[failed]);
    const rc_sample *sample = is_plain ? NULL : rc_sample_take(e, failed, &figures[failed], &pool);
    if (!is_plain && !sample)
        rc_say(&plain, "%s is wrong, and no memory is left to say where", rc_tensor_names[failed]);
    if (sample)
        examine(report, sample, figures, &pool);
    else if (!*report->place.text)
        report->place = plain;
    rc_pool_free(&pool);
}

static void say_tensors(rc_words *words, const char *before, const bool chosen[RC_ALL_TENSORS]) {
    for (rc_tensor t = RC_OUT; t < RC_ALL_TENSORS; t++)
        if (chosen[t]) {
            rc_say(words, "%s%s", before, rc_tensor_names[t]);
            before = ", ";
        }
}

/* How wide the bounds are depends on the inputs, and the user has chosen those. */
static void say_leeways(rc_words *words, const rc_result *result) {
    rc_say(words,
           "%s%severy row was checked, but one wrong pair in a long row can hide in the rounding, "
           "where verify would find it",
           *words->text ? "; " : "",
           result->figures[RC_DQ].judged ? "" : "no gradient was judged; of the forward, ");
    const char *before = "; on these inputs a typical row may be off by ";
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (t != RC_LSE && result->figures[t].has_signal) {
            double percent = 100 * result->figures[t].leeway;
            rc_say(words, "%s%.*g%% in %s", before, percent < 99 ? 2 : 4, percent,
                   rc_tensor_names[t]);
            before = ", ";
        }
}

static void say_limits(rc_words *words, const rc_report *report, const rc_result *result) {
    bool faint[RC_ALL_TENSORS] = {0}, deaf[RC_ALL_TENSORS] = {0};
    for (rc_tensor t = RC_OUT; t < RC_ALL_TENSORS; t++) {
        faint[t] = result->figures[t].judged && !result->figures[t].has_signal;
        deaf[t] = report->deaf[t] && !faint[t];
    }
    say_tensors(words, "within rounding of 0, so checked only for being that small: ", faint);
    say_tensors(words,
                *words->text ? "; one wrong pair could hide in the rounding of "
                             : "one wrong pair could hide in the rounding of ",
                deaf);
    if (report->sampled_tokens > 0)
        rc_say(
            words,
            "%sprobes checked every row; random inputs checked out, lse and dq exactly on %" PRId64
            " sampled tokens, and all of dk and dv for those",
            *words->text ? "; " : "", report->sampled_tokens);
    if (report->given)
        say_leeways(words, result);
    if (report->blurred)
        rc_say(words, "%sat this scale, rounding could hide any finite error under peaked scores",
               *words->text ? "; " : "");
}

void rc_report_write(const rc_report *report, const char *reason, rc_result *result) {
    rc_words cause = {0}, rest = {0};
    bool others[RC_ALL_TENSORS] = {0};
    for (rc_tensor t = RC_OUT; t < RC_ALL_TENSORS; t++)
        others[t] = result->figures[t].judged && !result->figures[t].passed && t != report->tensor;
    result->sampled_tokens = report->sampled_tokens;
    result->findings = *report->pairs.text ? report->findings : (rc_findings){0};
    if (report->certainty == RC_CAUSE ||
        (report->certainty == RC_VAGUE_CAUSE && !*report->pairs.text)) {
        rc_say_line(&cause, "cause");
        rc_say(&cause, "%s", report->cause.text);
        snprintf(result->cause, sizeof result->cause, "%.*s",
                 (int)strcspn(report->cause.text, "\n"), report->cause.text);
    } else if (!*report->pairs.text) {
        cause = report->guess;
    }
    if (report->failed)
        say_tensors(&rest, "\n  also     ", others);
    else if (!reason)
        say_limits(&rest, report, result);
    snprintf(result->message, sizeof result->message, "%s%s%s%s%s%s", reason ? reason : "",
             reason && report->failed ? "\n  besides  " : "", report->place.text,
             report->pairs.text, cause.text, rest.text);
}
