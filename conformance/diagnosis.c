#include "conformance/diagnosis.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void say(rc_result *result, const char *format, ...) {
    size_t used = strlen(result->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->message + used, sizeof result->message - used, format, arguments);
    va_end(arguments);
}

static int64_t sequence_of(const rc_case *c, int64_t token) {
    int64_t sequence = 0;
    for (int64_t end = c->lengths[0]; end <= token; end += c->lengths[sequence])
        sequence++;
    return sequence;
}

static void say_place(const rc_case *c, const rc_place *p, rc_result *result) {
    if (p->token == RC_PADDING)
        say(result, "\n  first    padding (");
    else
        say(result, "\n  worst    token %" PRId64 " (sequence %" PRId64 "; ", p->token,
            sequence_of(c, p->token));
    say(result, "rank %" PRId64 ", row %" PRId64 "), head %" PRId64 ", dim %" PRId64, p->rank,
        p->row, p->head, p->channel);
    say(result, "\n           got %.6g, expected %.6g; the row's error is %.3g, allowed %.3g",
        p->got, p->expected, p->error, p->bound);
}

/* Lost precision touches most rows, and none by more than rounding to bf16 a few times would. */
static bool looks_like_precision(const rc_case *c, rc_tensor tensor, const rc_figures *f) {
    rc_dtype dtype = tensor == RC_LSE ? rc_dtype_wide(c->dtype) : c->dtype;
    double headroom = rc_dtype_roundoff(RC_BF16) / rc_dtype_roundoff(dtype);
    bool spread_out = f->rms > f->rms_bound && f->worst.error / f->worst.bound < 10 * f->rms;
    return spread_out && f->worst.error <= 2 * headroom * f->worst.bound;
}

static void say_kind(const rc_case *c, rc_tensor tensor, const rc_figures *f, rc_result *result) {
    if (!isfinite(f->worst.error))
        say(result, "\n  likely   logic: a value is not finite, or was never written");
    else if (fabs(f->bias) > f->bias_bound && fabs(f->bias) > f->rms * 0.7)
        say(result, "\n  likely   logic: the result is %.6g times the truth", f->slope);
    else if (looks_like_precision(c, tensor, f))
        say(result, "\n  likely   precision: small errors in most rows, as from a narrower type");
    else
        say(result, "\n  likely   logic: rounding does not explain errors of this size and spread");
}

static void say_failure(const rc_case *c, rc_tensor tensor, rc_result *result) {
    const rc_figures *f = &result->figures[tensor];
    const char *name = rc_tensor_names[tensor];
    int64_t rows = rc_case_tokens(c) * rc_tensor_heads(c, tensor);
    if (f->rows != rows) {
        say(result, "%s has %" PRId64 " rows (tokens x heads), not %" PRId64, name, f->rows, rows);
        return;
    }
    if (f->wrong_rows == 0 && f->dirty_rows > 0) {
        say(result, "%s is not 0 in %" PRId64 " padding rows", name, f->dirty_rows);
        say_place(c, &f->first_dirty, result);
        return;
    }
    if (f->wrong_rows > 0)
        say(result,
            "%s is wrong in %" PRId64 " of %" PRId64
            " rows (tokens x heads), within tokens %" PRId64 "..%" PRId64,
            name, f->wrong_rows, rows, f->first_wrong_token, f->last_wrong_token);
    else
        say(result, "%s is off as a whole: RMS error %.2f (allowed %.2f), bias %.2f (allowed %.2f)",
            name, f->rms, f->rms_bound, f->bias, f->bias_bound);
    say_place(c, &f->worst, result);
    say_kind(c, tensor, f, result);
}

static void say_faint_tensors(rc_result *result) {
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        if (!result->figures[tensor].has_signal)
            say(result, "%s%s",
                *result->message ? ", "
                                 : "within rounding of 0, so checked only for being that small: ",
                rc_tensor_names[tensor]);
}

void rc_diagnose(const rc_case *c, rc_result *result) {
    if (result->verdict == RC_VERDICT_PASS) {
        say_faint_tensors(result);
        return;
    }
    int failed = 0;
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        if (result->figures[tensor].passed)
            continue;
        if (failed == 0)
            say_failure(c, tensor, result);
        else
            say(result, "%s%s", failed == 1 ? "\n  also     " : ", ", rc_tensor_names[tensor]);
        failed++;
    }
}
