/* Which rank holds which token. */
#ifndef RC_PROBLEM_LAYOUT_H
#define RC_PROBLEM_LAYOUT_H

#include "reference/base/pool.h"
#include "reference/problem/case.h"

enum { RC_PADDING = -1 };

/* A token may be in several rows. Each leads to the next, by rank. */
typedef struct {
    bool is_first, is_last;
    int32_t next_rank;
    int64_t next_row;
} rc_copy;

/* One rank's rows. A rank may hold none. */
typedef struct {
    int32_t rank;
    int64_t rows;
    int64_t *token;        /* [rows]: indices into the packed stream, or RC_PADDING. Ours ascend */
    const rc_copy *copies; /* [rows], or NULL if no token has a copy */
} rc_shard;

typedef struct {
    int64_t ranks;
    rc_shard *shards;
    rc_shard *key_shards;  /* the same, unless the case has kv_lengths */
    rc_shard *head_shards; /* a copy of token 0 each, for tensors that are per head */
} rc_layout;

/* The layout lives in the pool. */
rc_status rc_layout_make(const rc_case *c, rc_pool *pool, rc_layout *layout, rc_error *err);

/* Sets head_shards, in a layout that was put together by hand. */
rc_status rc_layout_add_head_shards(rc_layout *layout, rc_pool *pool, rc_error *err);

/* Sets each shard's `copies` from the shards' tokens, which are below `tokens`. */
rc_status rc_shards_link_copies(rc_shard *shards, int64_t ranks, int64_t tokens, rc_pool *pool,
                                rc_error *err);

/* A rank's `cu_seqlens`: offsets[sequences + 1] of its rows by sequence, padding included. */
void rc_layout_offsets(const rc_case *c, int32_t rank, int64_t *offsets);

/* The case with its padding counted as tokens, which is laid out in the same way. Its lengths live
 * in the pool. */
rc_status rc_case_with_padding(const rc_case *c, rc_pool *pool, rc_case *padded, rc_error *err);

#endif
