#include "conformance/faults/sharding.h"

#include <inttypes.h>

/* Rewrites the tokens of one rank, whose rows `offsets` cuts into sequences. */
typedef struct {
    void (*rewrite)(const rc_case *c, const int64_t *offsets, rc_shard *shard);
} misreading;

static rc_status misread_shards(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err) {
    const misreading *fault = context;
    const rc_case *c = &plan->c;
    int64_t *offsets = rc_pool_alloc(pool, c->sequences + 1, sizeof *offsets);
    if (!offsets)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(rc_layout_make(c, pool, &plan->layout, err));
    for (int32_t rank = 0; rank < c->ranks; rank++) {
        rc_layout_offsets(c, rank, offsets);
        fault->rewrite(c, offsets, &plan->layout.shards[rank]);
    }
    return RC_OK;
}

static void keep_floor(const rc_case *c, const int64_t *offsets, rc_shard *shard) {
    for (int64_t s = 0; s < c->sequences; s++)
        for (int64_t row = offsets[s] + c->lengths[s] / c->ranks; row < offsets[s + 1]; row++)
            shard->token[row] = RC_PADDING;
}

const rc_plan_change rc_floor_local_length = {misread_shards, &(const misreading){keep_floor}};

static void close_gaps(const rc_case *c, const int64_t *offsets, rc_shard *shard) {
    (void)c, (void)offsets;
    int64_t real = 0;
    for (int64_t row = 0; row < shard->rows; row++)
        if (shard->token[row] != RC_PADDING)
            shard->token[real++] = shard->token[row];
    while (real < shard->rows)
        shard->token[real++] = RC_PADDING;
}

const rc_plan_change rc_real_offsets = {misread_shards, &(const misreading){close_gaps}};

/* A slice that is in range holds the right tokens, so only its bounds need computing. */
static rc_status slice_first_chunks(rc_plan *plan, const void *context, rc_pool *pool,
                                    rc_error *err) {
    (void)context, (void)pool;
    const rc_case *c = &plan->c;
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t chunk = rc_case_padded_length(c, s) / rc_case_pieces(c);
        for (int64_t rank = 0; rank < c->ranks; rank++)
            if ((rank + 1) * chunk > c->lengths[s])
                return RC_FAIL(err, RC_FAILED,
                               "rank %" PRId64 " reads positions %" PRId64 "..%" PRId64
                               " of sequence %" PRId64 ", whose length is %" PRId64
                               ": out of range",
                               rank, rank * chunk, (rank + 1) * chunk - 1, s, c->lengths[s]);
    }
    return RC_OK;
}

const rc_plan_change rc_unclamped_first_chunk = {slice_first_chunks, NULL};

static rc_status count_padding(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err) {
    (void)context;
    rc_case padded;
    RC_TRY(rc_case_with_padding(&plan->c, pool, &padded, err));
    return rc_plan_make(&padded, pool, plan, err);
}

const rc_plan_change rc_padding_as_real = {count_padding, NULL};
