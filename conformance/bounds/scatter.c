#include "conformance/bounds/models.h"

/* The most times that a stripe of any one sequence passes from one of their ranks to another. */
static int64_t most_handovers(const rc_case *side, const rc_shard *ours, const rc_shard *theirs,
                              rc_pool *pool) {
    int64_t tokens = rc_case_tokens(side), most = 0;
    int32_t *owner = rc_pool_zeros(pool, tokens, sizeof *owner);
    bool *hands_over = rc_pool_zeros(pool, tokens, sizeof *hands_over);
    if (pool->exhausted)
        return 0;
    for (int32_t rank = 0; rank < side->ranks; rank++)
        for (int64_t row = 0; row < theirs[rank].rows; row++)
            if (theirs[rank].token[row] != RC_PADDING)
                owner[theirs[rank].token[row]] = rank;
    for (const rc_shard *stripe = ours; stripe < ours + side->ranks; stripe++)
        for (int64_t row = 1; row < stripe->rows; row++)
            hands_over[stripe->token[row]] =
                owner[stripe->token[row]] != owner[stripe->token[row - 1]];
    for (int64_t s = 0, token = 0; s < side->sequences; s++) {
        int64_t count = 0;
        for (int64_t pos = 0; pos < side->lengths[s]; pos++)
            count += hands_over[token++];
        most = rc_max(most, count);
    }
    return most;
}

rc_status rc_noise_scatter(const rc_case *c, const rc_layout *ours, const rc_layout *theirs,
                           rc_scatter *scatter, rc_error *err) {
    rc_pool pool = {0};
    const rc_case keys = rc_case_of_keys(c);
    scatter->queries = most_handovers(c, ours->shards, theirs->shards, &pool);
    scatter->keys = most_handovers(&keys, ours->key_shards, theirs->key_shards, &pool);
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
    rc_pool_free(&pool);
    return status;
}
