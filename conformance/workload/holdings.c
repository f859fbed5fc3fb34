#include "conformance/workload/holdings.h"

rc_holding rc_holding_at(const rc_shard *shard, int64_t row) {
    const int64_t *token = shard->token + row;
    int64_t left = shard->rows - row;
    bool strided = left > 2 && token[1] > token[0] && token[2] - token[1] == token[1] - token[0];
    rc_holding h = {token[0], 1, token[0] == RC_PADDING ? 0 : strided ? token[1] - token[0] : 1};
    while (h.rows < left && token[h.rows] == h.first + h.rows * h.stride)
        h.rows++;
    return h;
}

int64_t rc_holdings_padding(const rc_shard *shard) {
    int64_t padding = 0;
    for (int64_t row = 0; row < shard->rows; row++)
        padding += shard->token[row] == RC_PADDING;
    return padding;
}

/* Once padding counts as tokens, a row's token tells its sequence. */
int64_t *rc_holdings_offsets(const rc_case *c, bool of_keys, int64_t count, rc_pool *pool) {
    rc_case side = of_keys ? rc_case_of_keys(c) : *c, padded;
    side.kv_lengths = NULL;
    rc_pool scratch = {0};
    rc_layout layout;
    rc_error err;
    bool made = rc_case_with_padding(&side, &scratch, &padded, &err) == RC_OK &&
                rc_layout_make(&padded, &scratch, &layout, &err) == RC_OK;
    int64_t *offsets = made ? rc_pool_zeros(pool, c->ranks * count, sizeof *offsets) : NULL;
    for (int64_t rank = 0; offsets && rank < c->ranks; rank++) {
        const rc_shard *shard = &layout.shards[rank];
        for (int64_t s = 0, end = 0, row = 0; s + 1 < count; s++) {
            end += padded.lengths[s];
            while (row < shard->rows && shard->token[row] < end)
                row++;
            offsets[rank * count + s + 1] = row;
        }
    }
    rc_pool_free(&scratch);
    return offsets;
}
