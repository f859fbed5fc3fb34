/* The CPU block kernel, in fp32 for the three narrower types and in fp64 for fp64. Scores, weights
 * and sums all stay in that type, and results do not depend on the number of threads. */
#ifndef RC_CPU_KERNEL_H
#define RC_CPU_KERNEL_H

#include "reference/engine/device.h"

typedef struct {
    /* `scratch` has scratch_bytes. */
    void (*forward)(const rc_block *block, void *scratch);
    void (*backward)(const rc_block *block, void *scratch);
    void (*begin_backward)(const rc_block *block);
    void (*add)(const rc_addition *addition);
    size_t (*scratch_bytes)(const rc_block *block);
} rc_cpu_kernel;

extern const rc_cpu_kernel rc_cpu_kernel_f32, rc_cpu_kernel_f64;

enum { RC_CPU_QUERY_TILE = 64, RC_CPU_KEY_TILE = 96 };

#endif
