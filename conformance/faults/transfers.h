/* Faults in what ranks send each other, and in what they do with it. */
#ifndef RC_FAULTS_TRANSFERS_H
#define RC_FAULTS_TRANSFERS_H

#include "conformance/faults/seams.h"

/* Each rank takes the keys that it is to receive to have as many rows as its own. */
rc_fault rc_fault_receive_own_size;

/* A rank that holds no tokens neither sends nor receives. */
rc_fault rc_fault_idle_rank_skips;

/* The dk and dv of visiting keys are sent as they were before the kernel added to them. */
rc_fault rc_fault_send_before_kernel;

/* For a case with a row_stride: k and v are sent from the start of their views, gaps and all. The
 * gaps hold 0. */
rc_fault rc_fault_send_view_as_dense;

/* For equal shards: every block of the backward uses the rank's own k and v. */
rc_fault rc_fault_stale_keys;

#endif
