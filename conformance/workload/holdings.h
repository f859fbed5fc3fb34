/* A rank's rows, in short. */
#ifndef RC_WORKLOAD_HOLDINGS_H
#define RC_WORKLOAD_HOLDINGS_H

#include "reference/problem/layout.h"

/* Rows whose tokens are evenly spaced, or that are all padding. */
typedef struct {
    int64_t first; /* token, or RC_PADDING */
    int64_t rows, stride;
} rc_holding;

/* The longest that starts at `row`. Only three or more tokens make a stride above 1. */
rc_holding rc_holding_at(const rc_shard *shard, int64_t row);

int64_t rc_holdings_padding(const rc_shard *shard);

/* Every rank's `cu_seqlens`, of queries or of keys, cut to its first `count` entries:
 * [ranks, count], in the pool, or NULL if it runs out. Takes one pass over the rows. */
int64_t *rc_holdings_offsets(const rc_case *c, bool of_keys, int64_t count, rc_pool *pool);

#endif
