/* Sums over a band of rows that only moves forward, which the references in linear time are made
 * of. */
#ifndef RC_EXACT_SLIDING_H
#define RC_EXACT_SLIDING_H

#include "reference/exact/segment.h"

/* `lost` holds what each addition rounded off, so that rows which leave the band leave no trace. */
typedef struct {
    double sum[RC_MAX_HEAD_DIM], lost[RC_MAX_HEAD_DIM];
} rc_sliding_sum;

void rc_sliding_sum_clear(rc_sliding_sum *sum, int64_t count);

/* Adds `factor` times the `count` values of x. */
void rc_sliding_sum_add(rc_sliding_sum *to, double factor, const double *x, int64_t count);

static inline double rc_sliding_sum_at(const rc_sliding_sum *sum, int64_t channel) {
    return sum->sum[channel] + sum->lost[channel];
}

/* The rows that some sums hold, and how to change those sums. A row leaves with the sign -1. */
typedef struct {
    void (*clear)(void *context);
    void (*add)(void *context, int64_t index, double sign);
    void *context;
    rc_band band;
} rc_slider;

/* Sums start afresh where the band leaves all its rows behind, and if this is a segment's `first`.
 */
void rc_slider_move(rc_slider *slider, rc_band to, bool first);

#endif
