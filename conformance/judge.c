#include "conformance/judge.h"

#include "conformance/diagnosis.h"
#include "reference/integer.h"

#include <math.h>
#include <stdio.h>

const char *const rc_verdict_names[RC_VERDICTS] = {"skipped", "pass", "fail", "hang", "crash"};

/* Limits, in units of a row's noise. A rounding error is spread evenly below its largest value, so
 * right results have an RMS of at most 1 / sqrt(3), and a row's limit is 5 to 7 of their standard
 * deviations. Their bias is near 0, but for the truncation in tensor cores. The last two limits
 * widen by row_limit / sqrt(independent rows), as a mean over few rows is itself noisy. */
static const double row_limit = 3, rms_limit = 0.58, bias_limit = 0.25;

typedef struct {
    const rc_case *c;
    const rc_truth *truth;
    rc_tensor tensor;
    rc_figures *figures;
    /* Sums over rows, in units of each row's noise: the squared error, the error times the truth,
     * and the truth's length and its square. */
    double squares, along, signal, signal2;
} tally;

/* Sets the place's error and worst channel. */
static void measure(rc_place *place, const double *got, const double *expected, int64_t channels) {
    double sum = 0, largest = -1;
    for (int64_t channel = 0; channel < channels; channel++) {
        double error = fabs(got[channel] - expected[channel]);
        error = isnan(error) ? INFINITY : error;
        sum += error * error;
        if (error > largest) {
            largest = error;
            place->channel = channel;
        }
    }
    place->got = got[place->channel];
    place->expected = expected[place->channel];
    place->error = sqrt(sum);
}

static void judge_padding(tally *t, rc_place place, const double *got) {
    static const double zeros[RC_MAX_HEAD_DIM];
    for (int64_t channel = 0; channel < t->c->head_dim; channel++)
        if (got[channel] != 0) {
            measure(&place, got, zeros, t->c->head_dim);
            if (t->figures->dirty_rows++ == 0)
                t->figures->first_dirty = place;
            return;
        }
}

static void judge_token(tally *t, rc_place place, const double *got) {
    rc_figures *f = t->figures;
    int64_t channels = rc_tensor_channels(t->c, t->tensor);
    const double *expected =
        rc_tensor_at(t->c, &t->truth->exact, t->tensor, place.token, place.head);
    double noise =
        t->truth->noise[t->tensor][place.token * rc_tensor_heads(t->c, t->tensor) + place.head];
    measure(&place, got, expected, channels);
    place.bound = row_limit * noise;
    if (f->rows++ == 0 || place.error / place.bound > f->worst.error / f->worst.bound)
        f->worst = place;
    if (!(place.error <= place.bound)) {
        f->first_wrong_token =
            f->wrong_rows ? rc_min(f->first_wrong_token, place.token) : place.token;
        f->last_wrong_token = rc_max(f->last_wrong_token, place.token);
        f->wrong_rows++;
    }

    double length2 = 0, along = 0;
    for (int64_t channel = 0; channel < channels; channel++) {
        double scaled = expected[channel] / noise;
        length2 += scaled * scaled;
        along += scaled * (got[channel] - expected[channel]) / noise;
    }
    t->squares += (place.error / noise) * (place.error / noise);
    t->along += along;
    t->signal += sqrt(length2);
    t->signal2 += length2;
    f->has_signal = f->has_signal || length2 > row_limit * row_limit;
}

static void judge_shard(tally *t, const rc_shard *rows, const rc_tensors *shard) {
    bool is_gradient = t->tensor >= RC_DQ;
    for (int64_t row = 0; row < rows->rows; row++)
        for (int64_t head = 0; head < rc_tensor_heads(t->c, t->tensor); head++) {
            double got[RC_MAX_HEAD_DIM];
            rc_dtype_convert(got, RC_FP64, rc_tensor_at(t->c, shard, t->tensor, row, head),
                             rc_tensor_dtype(shard, t->tensor),
                             rc_tensor_channels(t->c, t->tensor));
            rc_place place = {
                .rank = rows->rank, .row = row, .token = rows->token[row], .head = head};
            if (place.token != RC_PADDING)
                judge_token(t, place, got);
            else if (is_gradient)
                judge_padding(t, place, got);
        }
}

/* Rows are copies of each other, and so round alike, where scores differ by less than a few
 * roundoffs, or where a head is so small that most queries favour the same few keys. */
static bool rows_round_alike(const rc_case *c) {
    double spread = fabs(c->scale) * sqrt((double)c->head_dim);
    return spread < 16 * rc_dtype_roundoff(c->dtype) || c->head_dim < 4;
}

static void conclude(const tally *t) {
    rc_figures *f = t->figures;
    double rows = (double)rc_max(f->rows, 1);
    bool alike = rows_round_alike(t->c), weighs = t->signal2 > 0;
    f->rms = sqrt(t->squares / rows);
    f->rms_bound = rms_limit + row_limit / sqrt(alike ? 1 : rows);
    /* Rows count by their signal, or those that are all noise would hide the rest. */
    f->bias = weighs ? t->along / t->signal : 0;
    f->bias_bound = bias_limit + row_limit * (alike || !weighs ? 1 : sqrt(t->signal2) / t->signal);
    f->slope = 1 + (weighs ? t->along / t->signal2 : 0);
    bool complete = f->rows == t->truth->exact.rows * rc_tensor_heads(t->c, t->tensor);
    f->passed = complete && f->wrong_rows == 0 && f->dirty_rows == 0 && f->rms <= f->rms_bound &&
                fabs(f->bias) <= f->bias_bound;
}

void rc_judge(const rc_case *c, const rc_truth *truth, const rc_layout *layout,
              const rc_tensors *shards, rc_result *result) {
    if (truth->exact.rows == 0) {
        rc_result_unjudged(result, RC_UNAVAILABLE, "no tokens, so nothing to judge");
        return;
    }
    *result = (rc_result){.verdict = RC_VERDICT_PASS, .judged = true};
#pragma omp parallel for schedule(dynamic) if (truth->exact.rows * c->heads > 1024)
    for (int tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        tally t = {.c = c, .truth = truth, .tensor = tensor, .figures = &result->figures[tensor]};
        for (int64_t rank = 0; rank < layout->ranks; rank++)
            judge_shard(&t, &layout->shards[rank], &shards[rank]);
        conclude(&t);
    }
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        if (!result->figures[tensor].passed)
            result->verdict = RC_VERDICT_FAIL;
    rc_diagnose(c, result);
}

void rc_result_unjudged(rc_result *result, rc_status status, const char *message) {
    *result = (rc_result){.verdict = status == RC_OK            ? RC_VERDICT_PASS
                                     : status == RC_UNAVAILABLE ? RC_VERDICT_SKIPPED
                                     : status == RC_TIMEOUT     ? RC_VERDICT_HANG
                                                                : RC_VERDICT_CRASH};
    snprintf(result->message, sizeof result->message, "%s", message);
}

double rc_result_margin(const rc_result *result) {
    double margin = 0;
    for (rc_tensor tensor = RC_OUT; result->judged && tensor < RC_TENSORS; tensor++) {
        const rc_place *worst = &result->figures[tensor].worst;
        margin = fmax(margin, worst->error / worst->bound);
    }
    return margin;
}
