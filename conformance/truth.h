/* What a case's results should be, and how far rounding may move them. docs/verdicts.md derives the
 * rounding model. */
#ifndef RC_TRUTH_H
#define RC_TRUTH_H

#include "reference/tensors.h"

typedef struct {
    rc_tensors exact; /* fp64 and unsharded: the seeded inputs, and the reference's results */

    /* Per result, [tokens, heads]: the length of a row's error if every rounding behind it were as
     * large as it can be, and all were independent. */
    double *noise[RC_TENSORS];
} rc_truth;

/* The truth lives in the pool, and serves every layout of the case on as many ranks. It is
 * RC_UNAVAILABLE if right code could give almost any result in the case's dtype. */
rc_status rc_truth_make(const rc_case *c, rc_pool *pool, rc_truth *truth, rc_error *err);

#endif
