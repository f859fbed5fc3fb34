#include "reference/problem/layout.h"

#include "reference/base/integer.h"

/* Where piece `index` starts, of `pieces` consecutive pieces of `length` rows. Lengths that divide
 * are served by either rule. */
static int64_t piece_start(int64_t index, int64_t length, int64_t pieces, rc_uneven uneven) {
    if (uneven == RC_CHUNK)
        return rc_min(index * rc_ceil_div(length, pieces), length);
    return index * (length / pieces) + rc_min(index, length % pieces);
}

static int64_t piece_of(int64_t pos, int64_t length, int64_t pieces, rc_uneven uneven) {
    if (uneven == RC_CHUNK)
        return pos / rc_ceil_div(length, pieces);
    int64_t shorter = length / pieces, longer_pieces = length % pieces;
    int64_t in_longer = longer_pieces * (shorter + 1);
    return pos < in_longer ? pos / (shorter + 1) : longer_pieces + (pos - in_longer) / shorter;
}

/* A ring rank, a row's place in that rank's share, and the share's size. */
typedef struct {
    int64_t rank, index, rows;
} share;

static share share_of(const rc_case *c, int64_t pos, int64_t length) {
    int64_t pieces = rc_case_pieces(c);
    if (c->layout == RC_STRIPED)
        return (share){pos % pieces, pos / pieces, rc_ceil_div(length - pos % pieces, pieces)};
    int64_t piece = piece_of(pos, length, pieces, c->uneven), mirror = pieces - 1 - piece;
    int64_t start = piece_start(piece, length, pieces, c->uneven);
    int64_t own = piece_start(piece + 1, length, pieces, c->uneven) - start;
    if (c->layout == RC_CONTIGUOUS)
        return (share){piece, pos - start, own};
    int64_t other = piece_start(mirror + 1, length, pieces, c->uneven) -
                    piece_start(mirror, length, pieces, c->uneven);
    return (share){rc_min(piece, mirror), pos - start + (piece > mirror ? other : 0), own + other};
}

static int64_t owner_of(const rc_case *c, int64_t pos, int64_t length) {
    if (c->layout == RC_OWN)
        return pos % c->ranks;
    share s = share_of(c, pos, length);
    return c->ulysses == 1 ? s.rank
                           : s.rank * c->ulysses + piece_of(s.index, s.rows, c->ulysses, c->uneven);
}

typedef void row_visitor(void *context, int64_t rank, int64_t sequence, int64_t token);

/* Visits every row in order. */
static void deal(const rc_case *c, row_visitor *visit, void *context) {
    bool stream = c->scope == RC_PER_STREAM;
    int64_t first_token = 0, start = 0, stream_rows = rc_case_rows(c);
    for (int64_t s = 0; s < c->sequences; first_token += c->lengths[s++]) {
        int64_t rows = rc_case_padded_length(c, s);
        for (int64_t pos = 0; pos < rows; pos++)
            visit(context, owner_of(c, start + pos, stream ? stream_rows : rows), s,
                  pos < c->lengths[s] ? first_token + pos : RC_PADDING);
        start += stream ? rows : 0;
    }
}

/* A shard with no tokens array yet only counts. */
static void append(void *context, int64_t rank, int64_t sequence, int64_t token) {
    (void)sequence;
    rc_shard *shard = (rc_shard *)context + rank;
    if (shard->token)
        shard->token[shard->rows] = token;
    shard->rows++;
}

static rc_shard *make_shards(const rc_case *c, rc_pool *pool) {
    rc_shard *shards = rc_pool_zeros(pool, c->ranks, sizeof *shards);
    int64_t *tokens = rc_pool_alloc(pool, rc_case_rows(c), sizeof *tokens);
    if (!shards || !tokens)
        return NULL;
    deal(c, append, shards);
    for (int32_t rank = 0; rank < c->ranks; rank++) {
        int64_t rows = shards[rank].rows;
        shards[rank] = (rc_shard){.rank = rank, .token = tokens};
        tokens += rows;
    }
    deal(c, append, shards);
    return shards;
}

rc_status rc_shards_link_copies(rc_shard *shards, int64_t ranks, int64_t tokens, rc_pool *pool,
                                rc_error *err) {
    rc_copy **latest = rc_pool_zeros(pool, tokens, sizeof(void *));
    for (int32_t rank = 0; rank < ranks; rank++) {
        rc_copy *copies = rc_pool_alloc(pool, shards[rank].rows, sizeof *copies);
        if (!latest || !copies)
            return RC_OUT_OF_MEMORY(err);
        for (int64_t row = 0; row < shards[rank].rows; row++) {
            int64_t token = shards[rank].token[row];
            rc_copy *earlier = token == RC_PADDING ? NULL : latest[token];
            copies[row] = (rc_copy){.is_first = !earlier, .is_last = true};
            if (earlier)
                *earlier = (rc_copy){earlier->is_first, false, rank, row};
            if (token != RC_PADDING)
                latest[token] = &copies[row];
        }
        shards[rank].copies = copies;
    }
    return RC_OK;
}

rc_status rc_layout_add_head_shards(rc_layout *layout, rc_pool *pool, rc_error *err) {
    int64_t *token = rc_pool_zeros(pool, 1, sizeof *token);
    layout->head_shards = rc_pool_alloc(pool, layout->ranks, sizeof *layout->head_shards);
    if (!token || !layout->head_shards)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < layout->ranks; rank++)
        layout->head_shards[rank] = (rc_shard){rank, 1, .token = token};
    return rc_shards_link_copies(layout->head_shards, layout->ranks, 1, pool, err);
}

rc_status rc_layout_make(const rc_case *c, rc_pool *pool, rc_layout *layout, rc_error *err) {
    const rc_case keys = rc_case_of_keys(c);
    int64_t rows = rc_case_rows(c) + (c->kv_lengths ? rc_case_rows(&keys) : 0);
    RC_TRY(rc_memory_check((double)rows * sizeof(int64_t), err));
    *layout = (rc_layout){.ranks = c->ranks, .shards = make_shards(c, pool)};
    layout->key_shards = c->kv_lengths ? make_shards(&keys, pool) : layout->shards;
    return layout->shards && layout->key_shards ? rc_layout_add_head_shards(layout, pool, err)
                                                : RC_OUT_OF_MEMORY(err);
}

typedef struct {
    int64_t rank, *counts;
} row_counts;

static void count(void *context, int64_t rank, int64_t sequence, int64_t token) {
    (void)token;
    const row_counts *c = context;
    c->counts[sequence] += rank == c->rank;
}

void rc_layout_offsets(const rc_case *c, int32_t rank, int64_t *offsets) {
    for (int64_t s = 0; s <= c->sequences; s++)
        offsets[s] = 0;
    deal(c, count, &(row_counts){rank, offsets + 1});
    for (int64_t s = 0; s < c->sequences; s++)
        offsets[s + 1] += offsets[s];
}

static const int64_t *padded_lengths(const rc_case *c, rc_pool *pool) {
    int64_t *lengths = rc_pool_alloc(pool, c->sequences, sizeof *lengths);
    for (int64_t s = 0; lengths && s < c->sequences; s++)
        lengths[s] = rc_case_padded_length(c, s);
    return lengths;
}

rc_status rc_case_with_padding(const rc_case *c, rc_pool *pool, rc_case *padded, rc_error *err) {
    const rc_case keys = rc_case_of_keys(c);
    *padded = *c;
    padded->lengths = padded_lengths(c, pool);
    padded->kv_lengths = c->kv_lengths ? padded_lengths(&keys, pool) : NULL;
    padded->padded_lengths = c->padded_lengths ? padded->lengths : NULL;
    return pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}
