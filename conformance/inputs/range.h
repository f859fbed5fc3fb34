/* Takes the inputs of the graded and the extreme run far from 1, by powers of 2 that leave the
 * scores as they are. Between the two, every tensor that attention reads, keeps or returns leaves
 * the range of fp16. In an fp16 case, dout only shrinks until no gradient can overflow. */
#ifndef RC_INPUTS_RANGE_H
#define RC_INPUTS_RANGE_H

#include "conformance/inputs/rules.h"
#include "reference/problem/tensors.h"

/* 1 for the other kinds, and in fp16. */
double rc_range_factor(const rc_case *c, rc_kind kind, rc_tensor input);

void rc_range_spread(const rc_case *c, rc_kind kind, const rc_tensors *whole);

#endif
