/* The head size and type that a seed gives a case on the GPU model. */
#ifndef RC_TESTS_GPU_VARIANT_H
#define RC_TESTS_GPU_VARIANT_H

#include "reference/problem/case.h"

#include <math.h>

/* Seeds 0 to 3 run every kernel of a family. */
static inline rc_case with_variant(rc_case c, int64_t seed) {
    c.seed = seed;
    c.head_dim = seed % 2 ? 128 : 64;
    c.dtype = seed / 2 % 2 ? RC_FP16 : RC_BF16;
    c.scale = 1 / sqrt((double)c.head_dim);
    return c;
}

#endif
