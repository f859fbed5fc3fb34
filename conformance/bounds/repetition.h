/* How far a user's inputs are from the seeded ones, whose values are all unlike and of one size.
 * Equal values round alike, so their errors add up in full and not in squares. */
#ifndef RC_BOUNDS_REPETITION_H
#define RC_BOUNDS_REPETITION_H

#include "reference/problem/tensors.h"

typedef struct {
    /* [heads, rows] and [kv_heads, key_rows]. For the nth of a sequence's tokens with the same q
     * and dout, or the same k and v, this is 2n - 1: those of m copies add up to m squared. Keys
     * count from the start and queries from the end, as a causal mask meets them. */
    double *query_copies, *key_copies;

    /* [heads, rows]: the same for the errors of dP and delta in dk. Equal dout round dP alike, and
     * equal q round out alike; that adds up as far as the other of the two leans. */
    double *delta_copies;

    double *q_leaning; /* [heads]: the share of q's squared length that is in its mean */

    /* [kv_heads, channels]: each channel's share of the squared length of k, and of v. */
    double *k_shares, *v_shares;
} rc_repetition;

/* It lives in the pool; test that before using it. */
rc_repetition rc_repetition_make(const rc_case *c, const rc_tensors *inputs, rc_pool *pool);

/* Let x be rounded, and multiply by channel two rows: `a`, and one whose squared length is spread
 * as `shares`. If x is one of them, or has that spread, this is the variance of their dot product's
 * error, over the squared roundoff and that second row's squared length. It is |a|^2 / channels if
 * all is unlike and of one size, and |a|^2 at most. */
double rc_repetition_exposure(const double *x, const double *a, const double *shares,
                              int64_t channels);

/* How many rows round like a typical one, at least 1. Needs `out` too. */
double rc_repetition_rows(const rc_case *c, const rc_tensors *t, rc_pool *pool);

#endif
