/* Counts the query-key pairs between any two ranks, from the ring's layout and mask. */
#ifndef RC_WORKLOAD_PAIRS_H
#define RC_WORKLOAD_PAIRS_H

#include "reference/engine/plan.h"

/* [query ranks, key ranks], over all heads, in the pool; NULL if it runs out. The plan needs no
 * routes. Takes time in tokens plus ranks squared per sequence, and not in their product. */
double *rc_pairs_between_ranks(const rc_plan *plan, rc_pool *pool);

#endif
