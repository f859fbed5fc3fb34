/* Faults that wait for a size: limits of a GPU, which the CPU ring is made to keep. */
#ifndef RC_FAULTS_LIMITS_H
#define RC_FAULTS_LIMITS_H

#include "conformance/faults/seams.h"

/* The offset of a view's row is an int32_t. A read outside the view is reported, and not made. */
rc_fault rc_fault_int32_offsets;

/* Each sequence takes a place on a launch axis that ends at 65535. */
rc_fault rc_fault_sequences_on_short_axis;

#endif
