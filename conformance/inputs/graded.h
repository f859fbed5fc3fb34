/* Inputs under which one pair's weight is as large as a whole row.
 *
 * Along a rank's rows, keys take turns in three classes, which a query weighs 1 : 2 : 3 in an order
 * of its own. Each v is the difference of two random states, its own and that of the last key of
 * its class on its rank. So any run of a class sums to about one v, however long it is. */
#ifndef RC_INPUTS_GRADED_H
#define RC_INPUTS_GRADED_H

#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"

/* Fills q, k, v and any sinks of `whole`, which are fp64 and all 0. */
void rc_graded_fill(const rc_case *c, const rc_layout *layout, const rc_mask *mask,
                    const rc_tensors *whole);

#endif
