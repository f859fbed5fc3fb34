#include "reference/layout.h"

#include "reference/integer.h"

/* Which of `pieces` consecutive pieces of `length` rows holds `pos`. Padded lengths divide, so
 * either rule serves them. */
static int64_t piece_of(int64_t pos, int64_t length, int64_t pieces, rc_uneven uneven) {
    if (uneven == RC_CHUNK)
        return pos / rc_ceil_div(length, pieces);
    int64_t shorter = length / pieces, longer_pieces = length % pieces;
    int64_t in_longer = longer_pieces * (shorter + 1);
    return pos < in_longer ? pos / (shorter + 1) : longer_pieces + (pos - in_longer) / shorter;
}

static int64_t owner_of(const rc_case *c, int64_t pos, int64_t length) {
    if (c->layout == RC_STRIPED)
        return pos % c->ranks;
    int64_t piece = piece_of(pos, length, rc_case_pieces(c), c->uneven);
    return piece < c->ranks ? piece : 2 * c->ranks - 1 - piece;
}

/* Appends each row to its owner's shard. A shard with no tokens array yet only counts. */
static void deal(const rc_case *c, rc_shard *shards) {
    bool stream = c->scope == RC_PER_STREAM;
    int64_t first_token = 0;
    for (int64_t unit = 0; unit < (stream ? 1 : c->sequences); unit++) {
        int64_t length = stream ? rc_case_tokens(c) : c->lengths[unit];
        int64_t padded = rc_case_padded(c, length);
        for (int64_t pos = 0; pos < padded; pos++) {
            rc_shard *shard = &shards[owner_of(c, pos, padded)];
            if (shard->token)
                shard->token[shard->rows] = pos < length ? first_token + pos : RC_PADDING;
            shard->rows++;
        }
        first_token += length;
    }
}

rc_status rc_layout_make(const rc_case *c, rc_pool *pool, rc_layout *layout, rc_error *err) {
    rc_shard *shards = rc_pool_zeros(pool, c->ranks, sizeof *shards);
    int64_t *tokens = rc_pool_alloc(pool, rc_case_rows(c), sizeof *tokens);
    if (!shards || !tokens)
        return RC_OUT_OF_MEMORY(err);
    deal(c, shards);
    for (int32_t rank = 0; rank < c->ranks; rank++) {
        int64_t rows = shards[rank].rows;
        shards[rank] = (rc_shard){.rank = rank, .token = tokens};
        tokens += rows;
    }
    deal(c, shards);
    *layout = (rc_layout){c->ranks, shards};
    return RC_OK;
}

void rc_layout_offsets(const rc_case *c, int32_t rank, int64_t *offsets) {
    bool stream = c->scope == RC_PER_STREAM;
    int64_t stream_rows = rc_case_rows(c), start = 0;
    offsets[0] = 0;
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t length = stream ? stream_rows : rc_case_padded(c, c->lengths[s]);
        int64_t end = stream && s + 1 < c->sequences ? start + c->lengths[s] : length;
        offsets[s + 1] = offsets[s];
        for (int64_t pos = start; pos < end; pos++)
            offsets[s + 1] += owner_of(c, pos, length) == rank;
        start = stream ? end : 0;
    }
}

rc_status rc_case_with_padding(const rc_case *c, rc_pool *pool, rc_case *padded, rc_error *err) {
    int64_t *lengths = rc_pool_alloc(pool, c->sequences, sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t s = 0; s < c->sequences; s++)
        lengths[s] = c->scope == RC_PER_STREAM ? c->lengths[s] : rc_case_padded(c, c->lengths[s]);
    if (c->scope == RC_PER_STREAM)
        lengths[c->sequences - 1] += rc_case_rows(c) - rc_case_tokens(c);
    *padded = *c;
    padded->lengths = lengths;
    return RC_OK;
}
