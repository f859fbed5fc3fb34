/* A case's `slices` as a mask. */
#ifndef RC_PROBLEM_SLICES_H
#define RC_PROBLEM_SLICES_H

#include "reference/problem/mask.h"

/* RC_INVALID, with a message that names the slice, if one runs past the case or overlaps another.
 */
rc_status rc_slices_check(const rc_case *c, rc_error *err);

/* For slices within the case, and RC_INVALID if two overlap. The mask has only its tables of
 * queries, which live in the pool, and takes no account of sequences. */
rc_status rc_slices_compile(const rc_case *c, rc_pool *pool, rc_mask *mask, rc_error *err);

#endif
