/* Inputs with scores that random ones never have: far from 0 in a whole row, a hundred apart within
 * a block, far higher where they are masked, and with one key far above a long flat tail. Nothing
 * is left to chance, and one query of one head has all of that at once. */
#ifndef RC_INPUTS_EXTREME_H
#define RC_INPUTS_EXTREME_H

#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"

/* Fills q, k, v and any sinks of `whole`, which are fp64 and all 0. */
rc_status rc_extreme_fill(const rc_case *c, const rc_layout *layout, const rc_mask *mask,
                          const rc_tensors *whole, rc_pool *scratch, rc_error *err);

#endif
