/* Faults planted from outside, at the seams of the CPU ring, which has no switch for any of them.
 * Each is the `run` of an rc_implementation. */
#ifndef RC_FAULTS_SEAMS_H
#define RC_FAULTS_SEAMS_H

#include "conformance/trial.h"
#include "reference/packing.h"

typedef rc_status rc_fault(const rc_implementation *self, const rc_plan *plan,
                           const rc_tensors *shards, rc_error *err);

/* At the interval tables: the ring runs under the rc_mask that is the context. */
rc_fault rc_fault_other_mask;

/* At the transport: each rank takes its neighbour's shard to be as long as its own. */
rc_fault rc_fault_receive_own_size;

/* At the block kernel: each block's lse, which is [heads, rows], is taken for [sequences, heads,
 * longest] on its way to the next merge. What lies past its end reads as 0. */
rc_fault rc_fault_padded_lse;

/* A rank's rows as a padded batch. Its lengths live in the pool. */
rc_status rc_fault_local_batch(const rc_plan *plan, int32_t rank, rc_pool *pool, rc_batch *batch,
                               rc_error *err);

#endif
