#include "conformance/diagnosis/report.h"

#include "conformance/diagnosis/headline.h"
#include "conformance/diagnosis/pairs.h"
#include "conformance/inputs/probe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Values that fit a narrower type, and are no further off than rounding to it would put them. */
static rc_trace trace_narrow_type(const rc_sample *s, int bits) {
    static const double zeros[RC_MAX_HEAD_DIM];
    rc_trace trace = {RC_NO_CAUSE};
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
        double size = rc_judge_distance(s->evidence, s->tensor, row->got, zeros);
        if (!(isfinite(size) && row->place.error <= row->place.bound + ldexp(8 * size, -bits)))
            return trace;
    }
    trace.certainty = RC_CAUSE;
    rc_say(&trace.cause, "precision: %s was rounded through %s", rc_tensor_table[s->tensor].name,
           bits == 8    ? "bf16"
           : bits == 11 ? "fp16 or TF32"
                        : "fp32");
    rc_say_line(&trace.cause, "");
    rc_say(&trace.cause, "its values have only %d significant bits", bits);
    return trace;
}

/* But for their range, graded inputs are milder than the earlier ones. Under peaked scores, a
 * gradient may underflow. */
static rc_trace trace_range(const rc_inquiry *q, const rc_sample *s, const rc_figures *f) {
    static const double zeros[RC_MAX_HEAD_DIM];
    const unsigned mild = RC_ON(RC_NORMAL) | RC_ON(rc_probe_for(s->tensor)) |
                          (s->tensor < RC_DQ ? RC_ON(RC_PEAKED) : 0);
    rc_trace trace = {RC_NO_CAUSE};
    int wrong = rc_sample_wrong_rows(s), ruined = 0;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++)
        ruined += rc_place_is_wrong(&row->place) &&
                  !isnormal(rc_judge_distance(s->evidence, s->tensor, row->got, zeros));
    if (s->evidence->c->dtype == RC_FP16 || (q->test.passed & mild) != mild ||
        2 * f->wrong_rows < f->rows || 10 * ruined < 9 * wrong)
        return trace;
    trace.certainty = RC_CAUSE;
    rc_say(
        &trace.cause,
        "range: something on the way to %s is kept in a type with too small a range, such as fp16",
        rc_tensor_table[s->tensor].name);
    rc_say_line(&trace.cause, "");
    rc_say(&trace.cause,
           "inputs near 1 pass; with k, v and dout above 65,504, %d of %d wrong rows tested are 0 "
           "or not finite",
           ruined, wrong);
    return trace;
}

/* Returns whether this run told more than the earlier ones. */
static bool follow_traces(rc_inquiry *q, const rc_sample *s, const rc_figures *f,
                          rc_hypothesis_block *blocks, bool first) {
    rc_trace trace = {RC_NO_CAUSE};
    if (q->trace.certainty == RC_CAUSE)
        return false;
    if (f->aggregate.kept_bits > 0)
        trace = trace_narrow_type(s, f->aggregate.kept_bits);
    if (trace.certainty == RC_NO_CAUSE)
        trace = s->evidence->truth->kind == RC_GRADED
                    ? trace_range(q, s, f)
                    : rc_merges_trace(s, blocks, first ? NULL : &q->trace);
    if (trace.certainty <= q->trace.certainty)
        return false;
    q->trace = trace;
    return true;
}

/* A fault in the mask shows in more of a probe's rows than of any other run's. So if it shows in
 * far fewer, or other inputs have proved another cause or shown rows in the wrong place, the
 * probe's pairs would mislead. */
static bool has_pairs_to_read(const rc_inquiry *q, rc_tensor tensor, rc_kind kind,
                              const rc_figures *f) {
    const rc_candidate *accepted = rc_hypothesis_accepted(&q->test);
    return kind == rc_probe_for(tensor) && tensor != RC_LSE && !f->passed &&
           f->wrong_rows * 4 + 8 >= q->most_wrong_rows && q->trace.certainty != RC_CAUSE &&
           !*q->places.misplaced.text &&
           !(rc_hypothesis_is_settled(&q->test) && !accepted->family.of_mask);
}

static void examine_failure(rc_inquiry *q, const rc_sample *s, const rc_figures figures[RC_TENSORS],
                            rc_hypothesis_block *blocks) {
    const rc_figures *f = &figures[s->tensor];
    rc_kind kind = s->evidence->truth->kind;
    bool first = q->places.runs == 0, reads_pairs = has_pairs_to_read(q, s->tensor, kind, f);
    const rc_pairs_found pairs =
        reads_pairs ? rc_pairs_describe(s, &q->pairs, &q->findings) : (rc_pairs_found){0};
    bool tells_more = !*q->headline.text || (reads_pairs && *q->pairs.text);
    q->most_wrong_rows = rc_max(q->most_wrong_rows, f->wrong_rows);
    q->scope = first ? s->scope : q->scope;
    if (!rc_hypothesis_is_settled(&q->test))
        rc_hypothesis_test_run(&q->test, s, blocks, s->tensor >= RC_DQ && figures[RC_DV].passed);
    if (!rc_hypothesis_is_settled(&q->test) && !pairs.mostly_read) {
        rc_places_add(&q->places, s, f);
        if (kind != RC_EXTREME && (reads_pairs || !rc_kind_is_probe(kind)))
            tells_more |= follow_traces(q, s, f, blocks, first);
    }
    /* Keys that are missed or added give their block the wrong weight, and so does the converse. */
    if (q->trace.certainty == RC_CAUSE ||
        (pairs.doubled &&
         (q->trace.certainty == RC_VAGUE_CAUSE || q->places.scaled || !pairs.mostly_read)))
        q->pairs = (rc_message_text){0};
    if (tells_more) {
        q->headline = (rc_message_text){0};
        rc_headline_say(&q->headline, s, f);
    }
}

/* A run that passes can only refute a cause. */
static bool could_tell_more(const rc_inquiry *q, rc_tensor tensor, rc_kind kind,
                            const rc_figures *f) {
    if (q->examined & RC_ON(kind) || !f->judged)
        return false;
    if (!*q->headline.text || has_pairs_to_read(q, tensor, kind, f))
        return true;
    return !rc_hypothesis_is_settled(&q->test) && (!f->passed || q->test.count > 0) &&
           (!rc_kind_is_probe(kind) || kind == rc_probe_for(tensor));
}

static void examine(rc_inquiry *q, const rc_evidence *e, rc_tensor tensor,
                    const rc_figures figures[RC_TENSORS]) {
    const rc_figures *f = &figures[tensor];
    rc_message_text plain = {0};
    rc_pool pool = {0};
    q->examined |= RC_ON(e->truth->kind);
    if (f->passed || !rc_headline_plain(&plain, e, tensor, f)) {
        const rc_sample *sample = rc_sample_take(e, tensor, f, f->passed ? &q->scope : NULL, &pool);
        rc_hypothesis_block *blocks = rc_pool_alloc(&pool, e->c->ranks, sizeof *blocks);
        if (pool.exhausted)
            rc_say(&plain, "%s is wrong, and no memory is left to say where",
                   rc_tensor_table[tensor].name);
        else if (f->passed)
            rc_hypothesis_test_run(&q->test, sample, blocks, false);
        else
            examine_failure(q, sample, figures, blocks);
    }
    q->headline = *q->headline.text ? q->headline : plain;
    rc_pool_free(&pool);
}

void rc_report_add(rc_report *report, const rc_evidence *e, const rc_figures figures[RC_TENSORS],
                   rc_tensor failed) {
    rc_inquiry *q = &report->inquiry;
    rc_kind kind = e->truth->kind;
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++) {
        bool pair_undetectable = t < RC_ROW_RESULTS_END && e->truth->pair_undetectable[t];
        report->failed_kinds[t] |= figures[t].judged && !figures[t].passed ? RC_ON(kind) : 0;
        report->passed_kinds[t] |= figures[t].passed && !pair_undetectable ? RC_ON(kind) : 0;
        report->passed_kinds[t] &= ~report->failed_kinds[t];
    }
    if (failed < (report->failed ? report->tensor : RC_TENSORS)) {
        report->failed = true;
        report->tensor = failed;
        *q = (rc_inquiry){.earlier_heads = e->c->earlier_heads};
    }
    if (!report->failed || e->c->earlier_heads != q->earlier_heads)
        return;
    q->test.passed = report->passed_kinds[report->tensor];
    if (could_tell_more(q, report->tensor, kind, &figures[report->tensor]))
        examine(q, e, report->tensor, figures);
}

static void say_others(const rc_report *report, const rc_result *result, rc_message_text *message) {
    rc_message_text list = {0};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (result->figures[t].judged && !result->figures[t].passed && t != report->tensor)
            rc_say_item(&list, ", ", "%s", rc_tensor_table[t].name);
    if (*list.text) {
        rc_say_line(message, "also");
        rc_say(message, "%s", list.text);
    }
}

void rc_report_write(const rc_report *report, const char *reason, rc_result *result) {
    const rc_inquiry *q = &report->inquiry;
    const rc_candidate *accepted = rc_hypothesis_accepted(&q->test);
    rc_message_text cause = {0}, tie = {0}, known = {0}, others = {0};
    rc_hypothesis_say_tie(&q->test, &tie);
    bool has_pairs = *q->pairs.text && (!accepted || accepted->family.of_mask);
    if (accepted)
        rc_hypothesis_say_accepted(accepted, &cause);
    else if (!*tie.text && q->trace.certainty == RC_CAUSE)
        cause = q->trace.cause;
    if (!*cause.text && !has_pairs && q->trace.certainty == RC_VAGUE_CAUSE)
        rc_say(&known, "\n  blocks   %s", q->trace.cause.text);
    if (!*cause.text && !has_pairs && q->places.runs > 0)
        rc_places_say(&q->places, report->tensor, report->passed_kinds[report->tensor],
                      report->failed_kinds[report->tensor], result->figures, &known);
    else if (accepted && !has_pairs && !accepted->family.placed)
        rc_places_say_rows(&q->places, report->tensor, &known);
    if (report->failed)
        say_others(report, result, &others);
    result->findings = has_pairs ? q->findings : (rc_findings){0};
    snprintf(result->cause, sizeof result->cause, "%.*s", (int)strcspn(cause.text, "\n"),
             cause.text);
    snprintf(result->message, sizeof result->message, "%s%s%s%s%s%s%s%s%s", reason ? reason : "",
             reason && report->failed ? "\n  besides  " : "", q->headline.text,
             has_pairs ? q->pairs.text : "", *cause.text ? "\n  cause    " : "", cause.text,
             tie.text, known.text, others.text);
}
