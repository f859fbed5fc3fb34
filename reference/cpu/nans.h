/* Host memory that stands for a device's. It starts as NaN in every type, so that a row which
 * nothing writes cannot pass by luck. */
#ifndef RC_CPU_NANS_H
#define RC_CPU_NANS_H

#include "reference/base/pool.h"

/* From this size on, only pages that are written take memory: a view may span gigabytes and hold a
 * few rows. */
enum { RC_NANS_LAZY_BYTES = 256 << 20 };

/* Allocations that are freed together. Start from all zeros. */
typedef struct {
    rc_pool pool;
    struct rc_mapping *newest;
} rc_nans;

/* NULL on failure. */
void *rc_nans_alloc(rc_nans *nans, size_t bytes);

void rc_nans_free(rc_nans *nans);

#endif
