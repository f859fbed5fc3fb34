/* The three rounding models, and the terms that they share. docs/rounding-model.md derives them. */
#ifndef RC_BOUNDS_MODELS_H
#define RC_BOUNDS_MODELS_H

#include "conformance/bounds/truth.h"

#include <math.h>

/* For any inputs: computes the results of `truth`, and their noise from the terms that it sums. */
rc_status rc_noise_dense(const rc_problem *problem, const rc_rules *rules, rc_truth *truth,
                         rc_error *err);

/* Codes cancel along the rows of our layout. This is how many more runs of them another one cuts a
 * sequence into, at most. */
typedef struct {
    int64_t queries, keys;
} rc_scatter;

/* `ours` has no padding. */
rc_status rc_noise_scatter(const rc_case *c, const rc_layout *ours, const rc_layout *theirs,
                           rc_scatter *scatter, rc_error *err);

/* For a probe that has its results, whose sums cancel: their noise, in linear time. */
void rc_noise_probe(const rc_problem *problem, const rc_rules *rules, rc_scatter scatter,
                    rc_truth *truth);

/* For the graded and the extreme run: computes the results of `truth` and their noise, in linear
 * time. */
rc_status rc_noise_classes(const rc_problem *problem, const rc_rules *rules, rc_scatter scatter,
                           rc_truth *truth, rc_error *err);

/* Into how many runs the ranks cut the cancelling terms of a row that has no gaps. Each gap cuts
 * every rank's once more. */
static inline double rc_noise_runs(const rc_case *c, int64_t cuts) {
    return (double)(c->ranks + cuts);
}

static inline double rc_square(double x) {
    return x * x;
}

/* Only fp32 operands lose bits in a TF32 product. */
static inline bool rc_noise_has_tf32(const rc_case *c, const rc_rules *rules) {
    return rules->scores == RC_SCORES_TF32 && c->dtype == RC_FP32;
}

/* Of a product's operands, and of partial results. TF32 has 11 bits, and may truncate. */
static inline double rc_noise_roundoff(const rc_case *c, const rc_rules *rules) {
    return rc_noise_has_tf32(c, rules) ? 0x1p-10 : rc_dtype_roundoff(c->dtype);
}

/* Whether q or k may be rounded before their product. */
static inline bool rc_noise_rounds_operands(const rc_case *c, const rc_rules *rules) {
    return rules->narrow_scaling || rc_noise_has_tf32(c, rules);
}

/* The relative error of a score that is rounded by design: as a product and once scaled, and three
 * more times in a softcap. */
static inline double rc_noise_score_rounding(const rc_case *c, const rc_rules *rules) {
    double roundoff = rules->scores == RC_SCORES_INPUT ? rc_dtype_roundoff(c->dtype)
                      : rules->scores == RC_SCORES_TF32 && c->dtype != RC_FP64 ? 0x1p-11
                                                                               : 0;
    return roundoff * sqrt(c->softcap > 0 ? 5 : 2);
}

/* The relative error of the GPU's tanh instruction, which fast kernels use for 16-bit inputs. */
static inline double rc_noise_tanh_error(const rc_case *c, const rc_rules *rules) {
    return c->softcap > 0 && rules->narrow_scaling && rc_dtype_size(c->dtype) == 2 ? 0x1p-11 : 0;
}

/* Tensor cores truncate a dot product after every 8 terms, which shrinks it by this much. */
static inline double rc_noise_dot_truncation(const rc_case *c, const rc_rules *rules) {
    bool truncates = rc_dtype_size(c->dtype) == 2 || rc_noise_has_tf32(c, rules);
    return truncates ? rc_dtype_roundoff(RC_FP32) * (double)c->head_dim / 8 : 0;
}

/* P is not linear in a large error of its score. Times this, the error's bound covers it. */
static inline double rc_noise_exp_growth(double error) {
    double reach = fmin(3.3 * error, 60);
    return reach > 0 ? expm1(reach) / reach : 1;
}

/* The absolute error of a rounding that underflows: half of fp16's smallest step. The others lie
 * well above where exp may flush to 0. */
static inline double rc_noise_underflow(rc_dtype dtype) {
    return dtype == RC_FP16 ? 0x1p-25 : dtype == RC_FP64 ? 1e-100 : 0x1p-70;
}

/* The relative error of P before it is rounded to the input type, which is the absolute error of a
 * score or of lse. It comes from the dot product, whose terms add up to `score` at most, from
 * rounding lse at each merge, from exp in either pass, and from the softmax's denominator. */
static inline double rc_noise_wide_error(const rc_case *c, double score, double lse, double keys) {
    double merges = sqrt((double)c->head_dim / 4 + 2 * (double)c->ranks) * fabs(lse);
    return rc_dtype_roundoff(rc_dtype_wide(c->dtype)) * (2 * score + merges + 24 + sqrt(keys));
}

/* For 16-bit inputs, fast kernels use an exp that is only as good as P needs to be, or sum the
 * rounded P. That shows in lse alone. */
static inline double rc_noise_exp_error(const rc_case *c, const rc_rules *rules) {
    return rules->narrow_scaling ? rc_noise_roundoff(c, rules) : 0;
}

/* The terms of one sum. `reach` adds the hidden ones that lie in the same tiles. */
typedef struct {
    double count, reach;
} rc_summands;

enum { RC_NARROW_TILE = 256 };

static inline rc_summands rc_summands_of_row(const rc_runs *row) {
    return (rc_summands){row->count, (double)rc_runs_reach(row, RC_NARROW_TILE)};
}

/* Of a key, over the query heads of its KV head. */
static inline rc_summands rc_summands_of_key(const rc_case *c, const rc_mask *mask, int64_t kv_head,
                                             int64_t key) {
    rc_summands terms = {0, 0};
    for (int64_t group = c->heads / c->kv_heads, head = kv_head * group;
         head < (kv_head + 1) * group; head++) {
        const rc_summands own = rc_summands_of_row(rc_mask_queries(mask, head, key));
        terms = (rc_summands){terms.count + own.count, terms.reach + own.reach};
    }
    return terms;
}

/* How often a sum is rounded to the input type on its way: between ring steps, and for a gradient
 * also between tiles, as in PyTorch's CPU kernel. */
static inline double rc_noise_narrow_steps(const rc_case *c, const rc_rules *rules,
                                           rc_tensor tensor, rc_summands terms) {
    double tiles = tensor >= RC_DQ ? fmin(floor(terms.reach / RC_NARROW_TILE), terms.count) : 0;
    return rules->narrow_sums ? fmin((double)c->ranks, terms.count) + tiles : 0;
}

/* What adding up `count` terms costs, where `terms` is the sum of their squared lengths: the
 * running sum's roundings, `steps` of them in the input type, each step's partial result in that
 * type, and the result. Tensor cores truncate their sums, so that error grows with the count and
 * not with its root. */
static inline double rc_noise_summation2(const rc_case *c, const rc_rules *rules, double count,
                                         double steps, double terms, double result2) {
    double u2 = rc_square(rc_noise_roundoff(c, rules));
    double truncation = rc_noise_dot_truncation(c, rules) > 0 ? count / 4 : 0;
    double wide_sum_error2 =
        rc_square(rc_dtype_roundoff(rc_dtype_wide(c->dtype)) * (sqrt(count) + truncation));
    return (wide_sum_error2 + u2 * (1 + steps)) * fmax(terms, result2) + u2 * result2;
}

/* Each of those roundings to the input type may underflow, by `underflow` in each channel. */
static inline double rc_noise_underflows2(const rc_case *c, rc_tensor tensor, double underflow,
                                          double steps) {
    return underflow * underflow * (double)rc_tensor_channels(c, tensor) *
           ((double)c->ranks + steps + 1);
}

/* The merge a - w (a - b) errs by its unweighted operands, which may be single values. This is per
 * squared length of the longest v. */
static inline double rc_noise_merge2(const rc_case *c, double keys) {
    return 4 * fmin((double)c->ranks, keys) * rc_square(rc_dtype_roundoff(rc_dtype_wide(c->dtype)));
}

#endif
