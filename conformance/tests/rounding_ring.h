/* A right ring that rounds wherever the peers do: P, dS and each step's partial results go through
 * the input type, and everything else through fp32. Plain loops, for small 16-bit cases. */
#ifndef RC_TESTS_ROUNDING_RING_H
#define RC_TESTS_ROUNDING_RING_H

#include "conformance/repro/faults.h"

rc_fault rounding_ring;

#endif
