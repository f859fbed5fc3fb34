/* Faults in the results, done to those of a right ring. */
#ifndef RC_FAULTS_RESULTS_H
#define RC_FAULTS_RESULTS_H

#include "conformance/faults/seams.h"

typedef void rc_damage(const rc_run *run, rc_tensors *shards);

/* By 2%. */
rc_damage rc_raise_dk, rc_raise_dq_on_rank_1;

rc_damage rc_round_dq_through_bf16;

/* For one head size. */
rc_damage rc_add_dv_to_dk;

/* Each rank has the next one's dv. */
rc_damage rc_skip_last_hop;

/* One element, or one row, of a zigzag of 3000 rows on 4 ranks. */
rc_damage rc_dirty_padding, rc_leave_a_nan, rc_lose_a_row;

/* Gradients are written only to rows that are in some pair. The others keep a NaN. */
rc_fault rc_fault_idle_rows_unwritten;

#endif
