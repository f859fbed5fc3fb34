/* Keeps the runs with random inputs linear in a long case's tokens: dout is 0 but on some rows.
 * Those rows of out, lse and dq, and all of dk and dv, are then exact at the cost of those rows
 * alone. */
#ifndef RC_INPUTS_SAMPLING_H
#define RC_INPUTS_SAMPLING_H

#include "reference/problem/problem.h"

/* The same for every part of a case. */
bool rc_sampling_applies(const rc_case *c, const rc_mask *mask);

/* [tokens]: the ends of each rank's runs of tokens, the end and some more of each sequence, and a
 * seeded choice of the others. NULL if the pool runs out. */
bool *rc_sampling_choose(const rc_problem *problem, rc_pool *pool);

#endif
