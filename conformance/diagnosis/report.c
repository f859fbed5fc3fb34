#include "conformance/diagnosis/report.h"

#include "conformance/diagnosis/pairs.h"
#include "conformance/kinds/probe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static int64_t sequence_of(const rc_case *c, int64_t token) {
    int64_t sequence = 0;
    for (int64_t end = c->lengths[0]; end <= token; end += c->lengths[sequence])
        sequence++;
    return sequence;
}

static void say_place(rc_words *words, const rc_case *c, const rc_place *p) {
    rc_say_line(words, p->token == RC_PADDING ? "first" : "worst");
    if (p->token == RC_PADDING)
        rc_say(words, "padding (");
    else
        rc_say(words, "token %" PRId64 " (sequence %" PRId64 "; ", p->token,
               sequence_of(c, p->token));
    rc_say(words,
           "rank %" PRId64 ", row %" PRId64 "), head %" PRId64 ", dim %" PRId64 ", on %s inputs",
           p->rank, p->row, p->head, p->channel, rc_kind_names[p->kind]);
    rc_say_line(words, "");
    rc_say(words, "got %.6g, expected %.6g; the row's error is %.3g, allowed %.3g", p->got,
           p->expected, p->error, p->bound);
}

/* "rank 2", "ranks 0..3, 7" or "all ranks" */
static void say_set(rc_words *words, const char *noun, const bool *marked, int64_t count) {
    enum { MOST_RUNS = 6 };
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++)
        total += marked[i];
    if (total == count && count > 1) {
        rc_say(words, "all %ss", noun);
        return;
    }
    rc_say(words, "%s%s", noun, total > 1 ? "s" : "");
    for (int64_t i = 0, runs = 0; i < count && runs <= MOST_RUNS; i++) {
        if (!marked[i])
            continue;
        int64_t first = i;
        while (i + 1 < count && marked[i + 1])
            i++;
        rc_say(words, runs > 0 ? ", " : " ");
        if (runs++ == MOST_RUNS)
            rc_say(words, "and more");
        else if (i > first)
            rc_say(words, "%" PRId64 "..%" PRId64, first, i);
        else
            rc_say(words, "%" PRId64, first);
    }
}

static void say_headline(rc_words *words, const rc_sample *s, const rc_figures *f) {
    const rc_case *c = s->evidence->c;
    const char *name = rc_tensor_names[s->tensor];
    if (f->wrong_rows > 0) {
        rc_say(words,
               "%s is wrong in %" PRId64 " of %" PRId64
               " rows (tokens x heads), within tokens %" PRId64 "..%" PRId64 ", on ",
               name, f->wrong_rows, f->rows, f->first_wrong_token, f->last_wrong_token);
        say_set(words, "rank", s->ranks, c->ranks);
        rc_say(words, ", in ");
        say_set(words, "head", s->heads, rc_tensor_heads(c, s->tensor));
    } else if (f->rms <= f->rms_bound && fabs(f->bias) <= f->bias_bound) {
        rc_say(words, "%s has lost precision", name);
    } else {
        rc_say(words,
               "%s is off as a whole: RMS error %.2f (allowed %.2f), bias %.2f (allowed %.2f)",
               name, f->rms, f->rms_bound, f->bias, f->bias_bound);
    }
    say_place(words, c, &f->worst);
}

/* Lost precision touches most rows, and by no more than rounding to bf16 many times would. */
static bool looks_like_precision(const rc_figures *f) {
    bool spread_out = f->rms > f->rms_bound && f->worst.error / f->worst.bound < 10 * f->rms;
    return spread_out && f->relative_error < 8 * rc_dtype_roundoff(RC_BF16);
}

static void say_guess(rc_words *words, const rc_figures *f) {
    rc_say_line(words, "likely");
    if (!isfinite(f->worst.error))
        rc_say(words, "logic: a value is not finite, or was never written");
    else if (fabs(f->bias) > f->bias_bound && fabs(f->bias) > f->rms * 0.7)
        rc_say(words, "logic: on average the result is %.6g times the truth", f->slope);
    else if (looks_like_precision(f))
        rc_say(words, "precision: small errors in most rows, as from a narrower type");
    else
        rc_say(words, "logic: rounding does not explain errors of this size and spread");
}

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

/* Only its own probe tells masks apart in a tensor. */
static bool is_own_probe(const rc_sample *sample) {
    return sample->evidence->truth->kind == rc_probe_for(sample->tensor);
}

static void find_cause(rc_report *report, const rc_sample *sample, const rc_figures *f,
                       rc_pool *pool) {
    rc_contest contest = {.sample = sample, .lse_error = report->lse_error};
    contest.blocks = rc_pool_alloc(pool, sample->evidence->c->ranks, sizeof *contest.blocks);
    if (contest.blocks && is_own_probe(sample)) {
        rc_contest_masks(&contest);
    } else if (contest.blocks && !rc_kind_is_probe(sample->evidence->truth->kind)) {
        rc_contest_numbers(&contest);
        if (contest.certainty == RC_NO_CAUSE && f->kept_bits > 0)
            enter_narrow_type(&contest, f->kept_bits);
        if (contest.certainty == RC_NO_CAUSE)
            rc_contest_merges(&contest);
    }
    if (contest.certainty > report->certainty) {
        report->certainty = contest.certainty;
        report->cause = contest.cause;
        report->lse_error = contest.lse_error;
    }
}

/* A cause that other inputs have proved also disturbs a probe, whose pairs would then mislead. */
static void examine(rc_report *report, const rc_sample *sample, const rc_figures *f,
                    rc_pool *pool) {
    const rc_certainty before = report->certainty;
    bool first = !*report->place.text;
    if (before == RC_CAUSE)
        return;
    if (first)
        say_guess(&report->guess, f);
    find_cause(report, sample, f, pool);
    if (is_own_probe(sample) && sample->tensor != RC_LSE)
        rc_pairs_describe(sample, &report->pairs);
    if (first || report->certainty > before || (is_own_probe(sample) && *report->pairs.text)) {
        report->place = (rc_words){0};
        say_headline(&report->place, sample, f);
    }
}

/* A failure that has no wrong row to examine. */
static bool say_plain_failure(rc_words *words, const rc_evidence *e, rc_tensor tensor,
                              const rc_figures *f) {
    const char *name = rc_tensor_names[tensor];
    for (int64_t rank = 0; tensor != RC_LSE && rank < e->layout->ranks; rank++) {
        int64_t rows = e->layout->shards[rank].rows;
        int64_t given = e->results[rank].data[tensor] ? e->results[rank].rows : 0;
        if (rows > 0 && given != rows) {
            rc_say(words,
                   "%s has the wrong shape: rank %" PRId64 " gave %" PRId64
                   " rows, and holds %" PRId64,
                   name, rank, given, rows);
            return true;
        }
    }
    int64_t rows = e->truth->exact.rows * rc_tensor_heads(e->c, tensor);
    if (tensor != RC_LSE && f->rows != rows) {
        rc_say(words, "%s has %" PRId64 " rows (tokens x heads), not %" PRId64, name, f->rows,
               rows);
        return true;
    }
    if (f->wrong_rows > 0 || f->dirty_rows == 0)
        return false;
    rc_say(words, "%s is not 0 in %" PRId64 " padding rows", name, f->dirty_rows);
    say_place(words, e->c, &f->first_dirty);
    return true;
}

void rc_report_add(rc_report *report, const rc_evidence *e, const rc_figures figures[RC_TENSORS],
                   rc_tensor failed) {
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        report->deaf[t] |= e->truth->deaf[t];
    report->blurred |= e->truth->kind == RC_PEAKED && e->truth->blurred;
    if (failed == RC_TENSORS || (report->failed && failed > report->tensor))
        return;
    if (!report->failed || failed < report->tensor)
        *report = (rc_report){.failed = true, .tensor = failed};

    rc_words plain = {0};
    rc_pool pool = {0};
    bool is_plain = say_plain_failure(&plain, e, failed, &figures[failed]);
    const rc_sample *sample = is_plain ? NULL : rc_sample_take(e, failed, &figures[failed], &pool);
    if (!is_plain && !sample)
        rc_say(&plain, "%s is wrong, and no memory is left to say where", rc_tensor_names[failed]);
    if (sample)
        examine(report, sample, &figures[failed], &pool);
    else if (!*report->place.text)
        report->place = plain;
    rc_pool_free(&pool);
}

static void say_tensors(rc_words *words, const char *before, const bool chosen[RC_TENSORS]) {
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (chosen[t]) {
            rc_say(words, "%s%s", before, rc_tensor_names[t]);
            before = ", ";
        }
}

static void say_limits(rc_words *words, const rc_report *report, const rc_result *result) {
    bool faint[RC_TENSORS] = {0}, deaf[RC_TENSORS] = {0};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++) {
        faint[t] = result->figures[t].judged && !result->figures[t].has_signal;
        deaf[t] = report->deaf[t] && !faint[t];
    }
    say_tensors(words, "within rounding of 0, so checked only for being that small: ", faint);
    say_tensors(words,
                *words->text ? "; one wrong pair could hide in the rounding of "
                             : "one wrong pair could hide in the rounding of ",
                deaf);
    if (report->blurred)
        rc_say(words, "%sat this scale, rounding could hide any finite error under peaked scores",
               *words->text ? "; " : "");
}

void rc_report_write(const rc_report *report, const char *reason, rc_result *result) {
    rc_words cause = {0}, rest = {0};
    bool others[RC_TENSORS] = {0};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        others[t] = result->figures[t].judged && !result->figures[t].passed && t != report->tensor;
    /* Missed or added keys also give their block the wrong weight. */
    if (report->certainty == RC_CAUSE ||
        (report->certainty == RC_VAGUE_CAUSE && !*report->pairs.text)) {
        rc_say_line(&cause, "cause");
        rc_say(&cause, "%s", report->cause.text);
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
