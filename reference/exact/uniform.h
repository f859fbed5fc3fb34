/* The reference in linear time, for inputs under which every query weighs its keys alike. */
#ifndef RC_EXACT_UNIFORM_H
#define RC_EXACT_UNIFORM_H

#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"

/* As rc_exact_attention, where q or k is 0. Unless both are, v must be 0 beyond channel 0. */
void rc_exact_uniform(const rc_case *c, const rc_mask *mask, const rc_tensors *t, bool q_is_zero,
                      bool k_is_zero);

#endif
