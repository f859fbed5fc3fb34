/* Faults in how the steps' results are put together. */
#ifndef RC_FAULTS_MERGES_H
#define RC_FAULTS_MERGES_H

#include "conformance/faults/stepwise.h"
#include "reference/problem/packing.h"

/* For rc_fault_stepwise: each block's lse is in base 2, rounded, or read as [rows, heads]. */
extern const rc_stepwise rc_lse_in_base_2, rc_lse_in_bf16, rc_lse_in_fp16, rc_lse_transposed;

/* The merge takes exp of the difference of two lse, or of each, with nothing subtracted. */
extern const rc_stepwise rc_merge_by_difference, rc_merge_by_sum;

/* A row with no keys in a block is merged like any other. It has the right partial, or an lse of
 * +inf, or an out that was never written. */
extern const rc_stepwise rc_empty_merged, rc_empty_with_plus_infinity, rc_empty_unwritten;

/* Each block's lse, which is [heads, rows], is taken for [sequences, heads, longest] on its way to
 * the next merge. What lies past its end reads as 0. */
rc_fault rc_fault_padded_lse;

/* A rank's rows as a padded batch. Its lengths live in the pool. */
rc_status rc_fault_local_batch(const rc_plan *plan, int32_t rank, rc_pool *pool, rc_batch *batch,
                               rc_error *err);

/* For fp64: after each step, out and lse are rounded to fp32. */
rc_fault rc_fault_merge_in_fp32;

/* For 16-bit types: after each step, the sums of out, dq, dk and dv are rounded to that type. */
rc_fault rc_fault_narrow_sums;

#endif
