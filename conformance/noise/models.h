/* The two rounding models. */
#ifndef RC_NOISE_MODELS_H
#define RC_NOISE_MODELS_H

#include "conformance/truth.h"

#include <math.h>

/* For any inputs: computes the results of `truth`, and their noise from the terms that it sums. */
rc_status rc_noise_dense(const rc_case *c, const rc_rules *rules, rc_truth *truth, rc_error *err);

/* Codes cancel along the rows of our layout. This is how many more runs of them another one cuts a
 * sequence into, at most. */
typedef struct {
    int64_t queries, keys;
} rc_scatter;

/* `ours` has no padding. */
rc_status rc_noise_scatter(const rc_case *c, const rc_layout *ours, const rc_layout *theirs,
                           rc_scatter *scatter, rc_error *err);

/* For a probe that has its results, whose sums cancel: their noise, in linear time. */
void rc_noise_probe(const rc_case *c, const rc_rules *rules, rc_scatter scatter, rc_truth *truth);

static inline double rc_square(double x) {
    return x * x;
}

/* The absolute error of a rounding that underflows: half of fp16's smallest step. The others lie
 * well above where exp may flush to 0. */
static inline double rc_noise_underflow(rc_dtype dtype) {
    return dtype == RC_FP16 ? 0x1p-25 : dtype == RC_FP64 ? 1e-100 : 0x1p-70;
}

/* The relative error of P before it is rounded to the input type, which is the absolute error of a
 * score or of lse. It comes from the dot product, whose terms add up to `score` at most, from
 * rounding lse at each merge, from exp, and from the softmax's denominator. */
static inline double rc_noise_weight(const rc_case *c, double score, double lse, double keys) {
    double merges = sqrt((double)c->head_dim / 4 + 2 * (double)c->ranks) * fabs(lse);
    return rc_dtype_roundoff(rc_dtype_wide(c->dtype)) * (2 * score + merges + 16 + sqrt(keys));
}

/* For 16-bit inputs, fast kernels use an exp that is only as good as P needs to be, or sum the
 * rounded P. That shows in lse alone. */
static inline double rc_noise_coarse_exp(const rc_case *c, const rc_rules *rules) {
    return rules->narrow_scaling ? rc_dtype_roundoff(c->dtype) : 0;
}

/* How often a sum of `count` terms is rounded to the input type on its way: between ring steps, and
 * for a gradient also between tiles of 256, as in PyTorch's CPU kernel. */
static inline double rc_noise_narrow_steps(const rc_case *c, const rc_rules *rules,
                                           rc_tensor tensor, double count) {
    double tiles = tensor >= RC_DQ ? floor(count / 256) : 0;
    return rules->narrow_sums ? fmin((double)c->ranks, count) + tiles : 0;
}

#endif
