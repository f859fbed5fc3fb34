/* Faults in the mask. Each is for rc_fault_changed_plan. */
#ifndef RC_FAULTS_MASKS_H
#define RC_FAULTS_MASKS_H

#include "conformance/faults/seams.h"

/* Each token also sees the key before its first. */
extern const rc_plan_change rc_start_one_early;

/* The packed stream is masked as one sequence. */
extern const rc_plan_change rc_one_document;

/* The rest are for one sequence with no padding. */

/* The usual zigzag shortcut: earlier ranks show the first half of their keys, and later ranks are
 * seen by the second half of the queries. A rank's own block is causal if the case is. */
extern const rc_plan_change rc_zigzag_by_halves;

/* In every block, a query sees the key rows up to its own row. */
extern const rc_plan_change rc_causal_by_rows;

/* Under a causal mask, the window reaches back from a query's row and not from its position. */
extern const rc_plan_change rc_window_by_rows;

/* The shifted heads are cut one token late. */
extern const rc_plan_change rc_shifted_cut_late;

/* The group is a quarter of the length, and the tokens are reshaped into whole groups. */
extern const rc_plan_change rc_groups_by_reshaping;

/* The mask's keys stay in token order, while the keys themselves are in the order of the ranks. */
extern const rc_plan_change rc_mask_in_rank_order;

/* A listed key is taken for that row of the query's own rank, and dropped if there is no such row.
 */
extern const rc_plan_change rc_list_in_own_rows;

#endif
