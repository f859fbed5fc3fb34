/* What a run's results should be, and how far rounding may move them. docs/rounding-model.md
 * derives the rounding model. */
#ifndef RC_BOUNDS_TRUTH_H
#define RC_BOUNDS_TRUTH_H

#include "conformance/inputs/rules.h"
#include "reference/problem/problem.h"
#include "reference/problem/tensors.h"

/* A row may be off by this many times its noise. A rounding error is spread evenly below its
 * largest value, so that is 5 to 7 standard deviations. */
enum { RC_ROW_LIMIT = 3 };

typedef struct {
    rc_kind kind;
    rc_rules rules;
    rc_tensors exact; /* fp64 and unsharded: the inputs, and the reference's results */

    /* Per result, [tokens, heads]: the size of a row's error if every rounding behind it were as
     * large as it can be, and all were independent. That is its length, or in a probe the error of
     * one channel. NULL for a result that the rules leave out. */
    double *noise[RC_TENSORS];

    /* [tokens], or NULL for all: the queries whose out and lse were computed. The others' are 0,
     * with a noise so large that only what is not finite fails. */
    const bool *sampled;

    /* The share of each bound that is held back, since the other rows show that it is not needed.
     */
    double held_back[RC_TENSORS];

    double drift;  /* in units of noise: an error that all rows may share */
    double copies; /* of given inputs: how many rows round like any one; else 0 */

    bool pair_undetectable[RC_ROW_RESULTS_END]; /* this is its probe, yet one wrong pair could pass
                                           in some row */
    bool bound_vacuous; /* scaling in the input type may change many rows beyond recognition */
} rc_truth;

static inline bool rc_truth_is_exact(const rc_truth *truth, rc_tensor tensor, int64_t token) {
    return !truth->sampled || rc_tensor_is_per_key(tensor) || truth->sampled[token];
}

static inline double rc_truth_noise(const rc_case *c, const rc_truth *truth, rc_tensor tensor,
                                    int64_t token, int64_t head) {
    return truth->noise[tensor][token * rc_tensor_heads(c, tensor) + head];
}

static inline double rc_truth_bound(const rc_case *c, const rc_truth *truth, rc_tensor tensor,
                                    int64_t token, int64_t head) {
    return RC_ROW_LIMIT * (1 - truth->held_back[tensor]) *
           rc_truth_noise(c, truth, tensor, token, head);
}

/* Borrows the inputs of `whole`; the rest lives in the pool. It is RC_INVALID if right code
 * could give almost any result in the case's dtype. */
rc_status rc_truth_make(const rc_problem *problem, rc_kind kind, const rc_rules *rules,
                        const rc_tensors *whole, rc_pool *pool, rc_truth *truth, rc_error *err);

/* Under layout own, fits the noise to the layout that an implementation turned out to have. */
rc_status rc_truth_allow_for(const rc_problem *problem, const rc_rules *rules,
                             const rc_layout *theirs, rc_truth *truth, rc_error *err);

#endif
