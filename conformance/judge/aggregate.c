#include "conformance/judge/aggregate.h"

#include "conformance/bounds/models.h"
#include "reference/base/vector.h"

#include <math.h>
#include <string.h>

/* Limits, in units of a row's noise. A rounding error is spread evenly below its largest value, so
 * right results have an RMS of at most 1 / sqrt(3). Their bias is near 0, but for the truncation in
 * tensor cores. Both widen by RC_ROW_LIMIT / sqrt(independent rows), as a mean over few rows is
 * itself noisy. */
static const double rms_limit = 0.58, bias_limit = 0.25;

/* Right values fit a narrower type by chance at most once in 8. */
enum { FEWEST_TELLING_VALUES = 64 };

RC_VECTORISED static rc_sums sum_row(const double *got, const double *expected, int64_t channels,
                                     double noise) {
    double per_noise = 1 / noise, clear = fmax(noise, 0x1p-14), squares = 0, length2 = 0, along = 0;
    int64_t telling = 0;
    uint64_t all_bits = 0;
#pragma omp simd reduction(+ : squares, length2, along, telling) reduction(| : all_bits)
    for (int64_t channel = 0; channel < channels; channel++) {
        double truth = expected[channel] * per_noise,
               error = (got[channel] - expected[channel]) * per_noise;
        squares += error * error;
        length2 += truth * truth;
        along += truth * error;
        uint64_t bits, tells = (fabs(expected[channel]) > clear) & (fabs(got[channel]) > clear);
        memcpy(&bits, got + channel, sizeof bits);
        all_bits |= bits & -tells;
        telling += (int64_t)tells;
    }
    /* A row that is 0, as it should be, would only thin the others out. */
    return (rc_sums){.rows = squares != 0 || length2 != 0,
                     .squares = squares,
                     .along = along,
                     .signal = sqrt(length2),
                     .signal2 = length2,
                     .has_signal = length2 > RC_ROW_LIMIT * RC_ROW_LIMIT,
                     .telling_values = telling,
                     .bits = all_bits};
}

rc_sums rc_sums_of_row(const double *got, const double *expected, int64_t channels, double noise) {
    return sum_row(got, expected, channels, noise);
}

void rc_sums_add(rc_sums *sums, const rc_sums *more) {
    sums->rows += more->rows;
    sums->squares += more->squares;
    sums->along += more->along;
    sums->signal += more->signal;
    sums->signal2 += more->signal2;
    sums->queries = rc_max(sums->queries, more->queries);
    sums->has_signal |= more->has_signal;
    sums->telling_values += more->telling_values;
    sums->bits |= more->bits;
}

/* Rows are copies of each other, and so round alike, where scores differ by less than a few
 * roundoffs or are nearly all at a softcap, or where a head is so small that most queries favour
 * the same few keys. */
static bool rows_round_alike(const rc_case *c, const rc_rules *rules) {
    double spread = fabs(c->scale) * sqrt((double)c->head_dim);
    spread = c->softcap > 0 ? fmin(spread, c->softcap) : spread;
    return spread < 16 * rc_noise_roundoff(c, rules) ||
           rc_min(c->head_dim, rc_case_v_head_dim(c)) < 4;
}

/* Only normal inputs are sure to fill every bit of a right result. */
static int kept_bits(rc_dtype dtype, rc_kind kind, const rc_sums *sums) {
    int used = 53 - __builtin_ctzll(sums->bits | (uint64_t)1 << 52);
    if (kind == RC_NORMAL && sums->telling_values >= FEWEST_TELLING_VALUES)
        for (rc_dtype narrower = RC_BF16; narrower < dtype; narrower++)
            if (used <= -ilogb(rc_dtype_roundoff(narrower)))
                return -ilogb(rc_dtype_roundoff(narrower));
    return 0;
}

rc_aggregate rc_aggregate_of(const rc_case *c, const rc_truth *truth, rc_tensor tensor,
                             const rc_sums *s) {
    double rows = (double)rc_max(s->rows, 1);
    bool weighs = s->signal2 > 0;
    double copies = rows_round_alike(c, &truth->rules) ? INFINITY : fmax(truth->copies, 1);
    /* The rounding of a query's scores is shared by all its keys. */
    copies = s->queries > 0 ? fmax(copies, rows / (double)s->queries) : copies;
    rc_dtype operands = rc_noise_has_tf32(c, &truth->rules) ? RC_FP16 : c->dtype;
    rc_aggregate m = {
        .rank = RC_ALL,
        .head = RC_ALL,
        .rows = s->rows,
        .rms = sqrt(s->squares / rows),
        .rms_bound = rms_limit + truth->drift + RC_ROW_LIMIT / sqrt(fmax(rows / copies, 1)),
        /* Rows count by their signal, or those that are all noise would hide the rest. */
        .bias = weighs ? s->along / s->signal : 0,
        .bias_bound = bias_limit + truth->drift +
                      RC_ROW_LIMIT * (weighs ? fmin(sqrt(copies * s->signal2) / s->signal, 1) : 1),
        .slope = 1 + (weighs ? s->along / s->signal2 : 0),
        .relative_error = sqrt(s->squares / s->signal2),
        .kept_bits =
            kept_bits(tensor == RC_LSE ? rc_dtype_wide(c->dtype) : operands, truth->kind, s),
    };
    /* A right lse may be one short product, with few bits. */
    bool narrow = m.kept_bits > 0 && tensor != RC_LSE;
    m.passed = m.rms <= m.rms_bound && fabs(m.bias) <= m.bias_bound && !narrow;
    m.weight = (narrow ? 1e6 : fmax(fabs(m.bias), m.rms - rms_limit / 2)) * sqrt(rows);
    return m;
}

void rc_aggregate_merge(rc_aggregate *kept, const rc_aggregate *other) {
    if (!other->passed && (kept->passed || other->weight > kept->weight))
        *kept = *other;
    if (!kept->passed)
        return;
    if (other->rms / other->rms_bound > kept->rms / kept->rms_bound) {
        kept->rms = other->rms;
        kept->rms_bound = other->rms_bound;
    }
    if (fabs(other->bias) / other->bias_bound > fabs(kept->bias) / kept->bias_bound) {
        kept->bias = other->bias;
        kept->bias_bound = other->bias_bound;
        kept->slope = other->slope;
    }
}
