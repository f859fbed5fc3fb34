/* Judges a user's own results for their own inputs. */
#ifndef RC_SUITE_COMPARISON_H
#define RC_SUITE_COMPARISON_H

#include "conformance/judge/judge.h"

typedef struct {
    const rc_case *c;
    rc_rules rules;

    /* fp64 and unsharded: the inputs and the results. lse may be NULL, and so may dout and the
     * gradients if only the forward is judged. */
    rc_tensors tensors;

    /* The rounding of this many ranks is allowed, if the case has fewer. */
    int64_t fewest_ranks;
} rc_comparison;

/* RC_INVALID if an input is not exact in the case's dtype, and RC_UNAVAILABLE if memory runs out.
 */
rc_status rc_compare(const rc_comparison *comparison, rc_result *result, rc_error *err);

#endif
