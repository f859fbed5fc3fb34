#include "conformance/judge.h"

#include "conformance/kinds/probe.h"
#include "reference/vector.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const rc_verdict_names[RC_VERDICTS] = {"skipped", "pass", "refused",
                                                   "fail",    "hang", "crash"};

/* Limits, in units of a row's noise. A rounding error is spread evenly below its largest value, so
 * right results have an RMS of at most 1 / sqrt(3). Their bias is near 0, but for the truncation in
 * tensor cores. Both widen by RC_ROW_LIMIT / sqrt(independent rows), as a mean over few rows is
 * itself noisy. */
static const double rms_limit = 0.58, bias_limit = 0.25;

/* Right values fit a narrower type by chance at most once in 8. */
enum { FEWEST_TELLING_VALUES = 64 };

static const double zeros[RC_MAX_HEAD_DIM];

typedef struct {
    const rc_evidence *e;
    rc_tensor tensor;
    rc_figures *figures;
    /* Sums over rows, in units of each row's noise: the squared error, the error times the truth,
     * and the truth's length and its square. */
    double squares, along, signal, signal2;
    /* Of the values that stand clear of noise and underflow: how many, and all their bits. */
    int64_t telling_values;
    uint64_t bits;
} tally;

RC_VECTORISED static double distance(const double *a, const double *b, int64_t count,
                                     bool largest) {
    double sum = 0, top = 0;
#pragma omp simd reduction(+ : sum) reduction(max : top)
    for (int64_t i = 0; i < count; i++) {
        double error = fabs(a[i] - b[i]);
        sum += error * error;
        top = error > top ? error : top;
    }
    return isnan(sum) ? INFINITY : largest ? top : sqrt(sum);
}

double rc_judge_distance(const rc_evidence *e, rc_tensor tensor, const double *a, const double *b) {
    return distance(a, b, rc_tensor_channels(e->c, tensor), rc_kind_is_probe(e->truth->kind));
}

static const double *expected_at(const rc_evidence *e, rc_tensor tensor, const rc_place *place) {
    return place->token == RC_PADDING
               ? zeros
               : rc_tensor_at(e->c, &e->truth->exact, tensor, place->token, place->head);
}

/* All of rc_judge_row but the worst channel, which few rows need. */
static bool measure(const rc_evidence *e, rc_tensor tensor, rc_place *place, double *got) {
    const rc_tensors *result = &e->results[place->rank];
    const rc_shard *shard = &e->layout->shards[place->rank];
    if (!result->data[tensor] || result->rows != shard->rows)
        return false;
    rc_dtype_convert(got, RC_FP64, rc_tensor_at(e->c, result, tensor, place->row, place->head),
                     rc_tensor_dtype(result, tensor), rc_tensor_channels(e->c, tensor));
    place->kind = e->truth->kind;
    place->token = shard->token[place->row];
    place->error = rc_judge_distance(e, tensor, got, expected_at(e, tensor, place));
    int64_t index = place->token * rc_tensor_heads(e->c, tensor) + place->head;
    place->bound = place->token == RC_PADDING ? 0 : RC_ROW_LIMIT * e->truth->noise[tensor][index];
    return true;
}

static rc_place with_worst_channel(const rc_evidence *e, rc_tensor tensor, rc_place place,
                                   const double *got) {
    const double *expected = expected_at(e, tensor, &place);
    double largest = -1;
    for (int64_t channel = 0; channel < rc_tensor_channels(e->c, tensor); channel++) {
        double error = distance(got + channel, expected + channel, 1, true);
        place.channel = error > largest ? channel : place.channel;
        largest = fmax(error, largest);
    }
    place.got = got[place.channel];
    place.expected = expected[place.channel];
    return place;
}

bool rc_judge_row(const rc_evidence *e, rc_tensor tensor, rc_place *place, double *got) {
    if (!measure(e, tensor, place, got))
        return false;
    *place = with_worst_channel(e, tensor, *place, got);
    return true;
}

RC_VECTORISED static void add_to_means(tally *t, const rc_place *place, const double *got) {
    const double *expected = expected_at(t->e, t->tensor, place);
    double per_noise = RC_ROW_LIMIT / place->bound, length2 = 0, along = 0;
    double clear = fmax(place->bound / RC_ROW_LIMIT, 0x1p-14);
    int64_t channels = rc_tensor_channels(t->e->c, t->tensor), telling = 0;
    uint64_t all_bits = 0;
#pragma omp simd reduction(+ : length2, along, telling) reduction(| : all_bits)
    for (int64_t channel = 0; channel < channels; channel++) {
        double scaled = expected[channel] * per_noise;
        length2 += scaled * scaled;
        along += scaled * (got[channel] - expected[channel]) * per_noise;
        uint64_t bits, tells = (fabs(expected[channel]) > clear) & (fabs(got[channel]) > clear);
        memcpy(&bits, got + channel, sizeof bits);
        all_bits |= bits & -tells;
        telling += (int64_t)tells;
    }
    t->squares += (place->error * per_noise) * (place->error * per_noise);
    t->along += along;
    t->signal += sqrt(length2);
    t->signal2 += length2;
    t->telling_values += telling;
    t->bits |= all_bits;
    t->figures->has_signal |= length2 > RC_ROW_LIMIT * RC_ROW_LIMIT;
}

static double ratio_of(const rc_place *place) {
    return place->error / place->bound;
}

static void judge_token(tally *t, const rc_place *place, const double *got) {
    rc_figures *f = t->figures;
    if (f->rows++ == 0 || ratio_of(place) > ratio_of(&f->worst))
        f->worst = with_worst_channel(t->e, t->tensor, *place, got);
    if (rc_place_is_wrong(place)) {
        f->first_wrong_token =
            f->wrong_rows ? rc_min(f->first_wrong_token, place->token) : place->token;
        f->last_wrong_token = rc_max(f->last_wrong_token, place->token);
        f->wrong_rows++;
    }
    if (!rc_kind_is_probe(place->kind))
        add_to_means(t, place, got);
}

/* Not by its length, whose square may underflow. */
static void judge_padding(tally *t, const rc_place *place, const double *got) {
    if (distance(got, zeros, t->e->c->head_dim, true) > 0 && t->figures->dirty_rows++ == 0)
        t->figures->first_dirty = with_worst_channel(t->e, t->tensor, *place, got);
}

static void judge_rank(tally *t, int64_t rank) {
    double got[RC_MAX_HEAD_DIM];
    int64_t heads = rc_tensor_heads(t->e->c, t->tensor);
    for (rc_place place = {.rank = rank}; place.row < t->e->layout->shards[rank].rows; place.row++)
        for (place.head = 0; place.head < heads; place.head++) {
            if (!measure(t->e, t->tensor, &place, got))
                return;
            if (place.token != RC_PADDING)
                judge_token(t, &place, got);
            else if (t->tensor >= RC_DQ)
                judge_padding(t, &place, got);
        }
}

/* Rows are copies of each other, and so round alike, where scores differ by less than a few
 * roundoffs, or where a head is so small that most queries favour the same few keys. */
static bool rows_round_alike(const rc_case *c) {
    double spread = fabs(c->scale) * sqrt((double)c->head_dim);
    return spread < 16 * rc_dtype_roundoff(c->dtype) || c->head_dim < 4;
}

/* Only normal inputs are sure to fill every bit of a right result. */
static int kept_bits(const tally *t) {
    rc_dtype dtype = t->tensor == RC_LSE ? rc_dtype_wide(t->e->c->dtype) : t->e->c->dtype;
    int used = 53 - __builtin_ctzll(t->bits | (uint64_t)1 << 52);
    if (t->e->truth->kind == RC_NORMAL && t->telling_values >= FEWEST_TELLING_VALUES)
        for (rc_dtype narrower = RC_BF16; narrower < dtype; narrower++)
            if (used <= -ilogb(rc_dtype_roundoff(narrower)))
                return -ilogb(rc_dtype_roundoff(narrower));
    return 0;
}

static void conclude(const tally *t) {
    const rc_case *c = t->e->c;
    rc_figures *f = t->figures;
    double rows = (double)rc_max(f->rows, 1);
    bool alike = rows_round_alike(c), weighs = t->signal2 > 0, optional = t->tensor == RC_LSE;
    f->judged = f->rows > 0 || !optional;
    f->rms = sqrt(t->squares / rows);
    f->rms_bound = rms_limit + t->e->truth->drift + RC_ROW_LIMIT / sqrt(alike ? 1 : rows);
    /* Rows count by their signal, or those that are all noise would hide the rest. */
    f->bias = weighs ? t->along / t->signal : 0;
    f->bias_bound = bias_limit + t->e->truth->drift +
                    RC_ROW_LIMIT * (alike || !weighs ? 1 : sqrt(t->signal2) / t->signal);
    f->slope = 1 + (weighs ? t->along / t->signal2 : 0);
    f->relative_error = sqrt(t->squares / t->signal2);
    f->kept_bits = kept_bits(t);
    /* A right lse may be one short product, with few bits. */
    bool complete =
        optional ||
        (f->rows == t->e->truth->exact.rows * rc_tensor_heads(c, t->tensor) && f->kept_bits == 0);
    f->passed = complete && f->wrong_rows == 0 && f->dirty_rows == 0 && f->rms <= f->rms_bound &&
                fabs(f->bias) <= f->bias_bound;
}

rc_tensor rc_judge(const rc_evidence *e, rc_figures figures[RC_TENSORS]) {
#pragma omp parallel for schedule(dynamic) if (e->truth->exact.rows * e->c->heads > 1024)
    for (int tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        rc_figures own = {0};
        tally t = {.e = e, .tensor = tensor, .figures = &own};
        for (int64_t rank = 0; e->truth->noise[tensor] && rank < e->layout->ranks; rank++)
            judge_rank(&t, rank);
        if (e->truth->noise[tensor])
            conclude(&t);
        figures[tensor] = own;
    }
    rc_tensor failed = RC_OUT;
    while (failed < RC_TENSORS && (figures[failed].passed || !figures[failed].judged))
        failed++;
    return failed;
}

void rc_figures_merge(rc_figures *all, const rc_figures *run) {
    const rc_figures before = *all;
    if (!run->judged)
        return;
    if (!before.judged || ratio_of(&run->worst) > ratio_of(&before.worst))
        *all = *run;
    if (!before.judged)
        return;
    const rc_figures *rms =
        run->rms / run->rms_bound > before.rms / before.rms_bound ? run : &before;
    const rc_figures *bias =
        fabs(run->bias) / run->bias_bound > fabs(before.bias) / before.bias_bound ? run : &before;
    const rc_figures *dirty = run->dirty_rows > before.dirty_rows ? run : &before;
    all->rms = rms->rms;
    all->rms_bound = rms->rms_bound;
    all->bias = bias->bias;
    all->bias_bound = bias->bias_bound;
    all->slope = bias->slope;
    all->dirty_rows = dirty->dirty_rows;
    all->first_dirty = dirty->first_dirty;
    all->kept_bits = (int)rc_max(before.kept_bits, run->kept_bits);
    all->has_signal = before.has_signal || run->has_signal;
    all->passed = before.passed && run->passed;
}

rc_verdict rc_verdict_of(rc_status status) {
    return status == RC_OK            ? RC_VERDICT_PASS
           : status == RC_UNAVAILABLE ? RC_VERDICT_SKIPPED
           : status == RC_TIMEOUT     ? RC_VERDICT_HANG
                                      : RC_VERDICT_CRASH;
}

void rc_result_unjudged(rc_result *result, rc_status status, const char *message) {
    *result = (rc_result){.verdict = rc_verdict_of(status)};
    snprintf(result->message, sizeof result->message, "%s", message);
}

double rc_result_margin(const rc_result *result) {
    double margin = 0;
    for (const rc_figures *f = result->figures + RC_OUT; f < result->figures + RC_TENSORS; f++)
        margin = f->judged ? fmax(margin, ratio_of(&f->worst)) : margin;
    return margin;
}

double rc_result_loudness(const rc_result *result) {
    double loudness = rc_result_margin(result);
    for (const rc_figures *f = result->figures + RC_OUT; f < result->figures + RC_TENSORS; f++) {
        if (f->kept_bits > 0 && !f->passed)
            return INFINITY;
        if (f->judged)
            loudness = fmax(loudness, fmax(f->rms / f->rms_bound, fabs(f->bias) / f->bias_bound));
    }
    return result->verdict == RC_VERDICT_FAIL && loudness <= 1 ? INFINITY : loudness;
}
