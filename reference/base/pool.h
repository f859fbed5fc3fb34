/* Host allocations that are freed together. Start from `rc_pool pool = {0}`. */
#ifndef RC_BASE_POOL_H
#define RC_BASE_POOL_H

#include "reference/base/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct rc_pool_entry *newest;
    bool exhausted; /* an allocation has failed: test this once, after several */
} rc_pool;

/* Room for `count` elements, aligned to a cache line. NULL only on failure, also for count 0. */
__attribute__((malloc)) void *rc_pool_alloc(rc_pool *pool, int64_t count, size_t size);

/* The same, filled with zeros. */
__attribute__((malloc)) void *rc_pool_zeros(rc_pool *pool, int64_t count, size_t size);

/* Frees every allocation, and leaves the pool ready for more. */
void rc_pool_free(rc_pool *pool);

#define RC_OUT_OF_MEMORY(err) RC_FAIL(err, RC_UNAVAILABLE, "out of memory")

#endif
