/* Shapes the scores of unit-normal inputs, for the two kinds of run that have random ones. */
#ifndef RC_INPUTS_SCORES_H
#define RC_INPUTS_SCORES_H

#include "reference/problem/layout.h"
#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"

/* Where the case's scale would spread the scores widely, shrinks q until their spread is near 1, so
 * that each case has a run in which rounding matters little. */
void rc_scores_calm(const rc_case *c, const rc_tensors *whole);

/* Gives half of the queries peaked scores, and the others scores that are hundreds apart between
 * ranks, or hundreds from 0. */
rc_status rc_scores_peak(const rc_case *c, const rc_layout *layout, const rc_mask *mask,
                         const rc_tensors *whole, rc_pool *scratch, rc_error *err);

/* How many leading channels rc_scores_peak spends on those hundreds. Their share of a score is the
 * same for all of a query's keys that have weight. */
int64_t rc_scores_offset_channels(const rc_case *c);

/* An implementation's own ranks are unknown, and most deal out long runs of tokens. So under layout
 * own this replaces `layout` with such a one, in the pool. */
rc_status rc_scores_likely_layout(const rc_case *c, rc_pool *pool, rc_layout *layout,
                                  rc_error *err);

#endif
