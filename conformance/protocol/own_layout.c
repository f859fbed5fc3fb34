#include "conformance/protocol/own_layout.h"

#include "conformance/io/safetensors.h"
#include "conformance/protocol/rank_files.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_PADDING = 1 << 24 };

/* The queries' side or the keys'. */
typedef struct {
    const char *name;
    int64_t tokens;
    int32_t *holders; /* [tokens]: a rank plus 1, or 0 */
} side;

static rc_status take_token(const side *s, double value, rc_shard *shard, rc_error *err) {
    if (!(value >= RC_PADDING && value < (double)s->tokens && value == trunc(value)))
        return RC_FAIL(err, RC_INVALID, "%s holds %.17g; use 0 to %" PRId64 ", or -1 for padding",
                       s->name, value, s->tokens - 1);
    int64_t token = shard->token[shard->rows++] = (int64_t)value;
    if (token == RC_PADDING)
        return RC_OK;
    if (s->holders[token] > 0)
        return RC_FAIL(err, RC_INVALID, "%s %" PRId64 " appears twice, on ranks %d and %d", s->name,
                       token, s->holders[token] - 1, shard->rank);
    s->holders[token] = shard->rank + 1;
    return RC_OK;
}

static rc_status read_shard(const rc_safetensors *file, const side *s, rc_pool *pool,
                            rc_shard *shard, rc_error *err) {
    const rc_stored_tensor stored = rc_safetensors_find(file, s->name);
    if (!stored.type || stored.axes != 1)
        return RC_FAIL(err, RC_INVALID,
                       "under layout own, each result needs a tensor \"%s\" of shape [rows]",
                       s->name);
    if (stored.elements > s->tokens + MOST_PADDING)
        return RC_FAIL(err, RC_INVALID,
                       "%s has %" PRId64 " rows, for %" PRId64
                       " tokens and up to %d rows of padding",
                       s->name, stored.elements, s->tokens, MOST_PADDING);
    double *values;
    RC_TRY(rc_safetensors_load(file, &stored, pool, &values, err));
    shard->token = rc_pool_alloc(pool, stored.elements, sizeof *shard->token);
    if (!shard->token)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t row = 0; row < stored.elements; row++)
        RC_TRY(take_token(s, values[row], shard, err));
    return RC_OK;
}

static rc_status read_side(const char *run, const rc_case *c, const char *name, rc_pool *pool,
                           rc_shard **shards, rc_error *err) {
    const side s = {name, rc_case_tokens(c),
                    rc_pool_zeros(pool, rc_case_tokens(c), sizeof(int32_t))};
    *shards = rc_pool_alloc(pool, c->ranks, sizeof **shards);
    if (!s.holders || !*shards)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < c->ranks; rank++) {
        const rc_path path = rc_path_of_rank(run, RC_FILE_OUT, rank);
        rc_safetensors file;
        (*shards)[rank] = (rc_shard){.rank = rank};
        rc_status status = rc_safetensors_open(path.text, &file, err);
        if (status == RC_OK)
            status = read_shard(&file, &s, pool, &(*shards)[rank], err);
        rc_safetensors_close(&file);
        if (status != RC_OK)
            return RC_FAIL(err, status, "%s: %s", rc_path_name(path.text), err->message);
    }
    int64_t missing = 0, first = 0;
    for (int64_t token = s.tokens - 1; token >= 0; token--) {
        missing += s.holders[token] == 0;
        first = s.holders[token] == 0 ? token : first;
    }
    if (missing > 0)
        return RC_FAIL(err, RC_INVALID,
                       "the sharding loses %" PRId64 " of %" PRId64 " tokens: %s %" PRId64
                       " is the first that no rank holds",
                       missing, s.tokens, name, first);
    return RC_OK;
}

rc_status rc_own_layout_read(const char *run, const rc_case *c, rc_pool *pool, rc_layout *layout,
                             rc_error *err) {
    const rc_case keys = rc_case_of_keys(c);
    layout->ranks = c->ranks;
    RC_TRY(read_side(run, c, "token", pool, &layout->shards, err));
    layout->key_shards = layout->shards;
    RC_TRY(rc_layout_add_head_shards(layout, pool, err));
    return c->kv_lengths ? read_side(run, &keys, "kv_token", pool, &layout->key_shards, err)
                         : RC_OK;
}
