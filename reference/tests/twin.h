/* The reference's twin: attention by its definition, in 128-bit MPFR. */
#ifndef RC_TESTS_TWIN_H
#define RC_TESTS_TWIN_H

#include "reference/problem/tensors.h"

/* Fills in the results of the unsharded fp64 tensors. */
void twin_attention(const rc_case *c, const rc_tensors *t);

#endif
