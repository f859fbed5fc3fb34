/* A ring of tiled kernels in plain loops, which rounds in any of the ways that real ones do, and
 * may have one fault inside. For types up to fp32. */
#ifndef RC_SIMULATED_RING_H
#define RC_SIMULATED_RING_H

#include "conformance/faults/seams.h"
#include "conformance/faults/simulated/fault.h"
#include "conformance/faults/simulated/style.h"

typedef struct {
    rc_style style;
    rc_kernel_fault fault;
} rc_simulation;

/* The context is an rc_simulation. */
rc_fault rc_simulated_ring;

#endif
