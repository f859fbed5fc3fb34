#include "reference/exact/strand.h"

#include "reference/integer.h"

#include <string.h>

rc_strand_keys rc_strand_keys_alloc(const rc_case *c, int64_t length, rc_pool *pool) {
    rc_strand_keys keys = {
        .tokens = rc_pool_alloc(pool, length, sizeof *keys.tokens),
        .turns = rc_pool_alloc(pool, rc_ceil_div(length, RC_TILE_KEYS), sizeof *keys.turns),
    };
    double **rows[] = {&keys.k, &keys.v, &keys.dk, &keys.dv};
    for (int i = 0; i < RC_COUNT(rows); i++)
        *rows[i] = rc_pool_alloc(pool, length * rc_strand_pitch(c), sizeof(double));
    return keys;
}

void rc_strand_load(const rc_strand *s, int64_t key_tile) {
    const rc_strand_keys *keys = &s->keys;
    int64_t dim = s->c->head_dim, pitch = rc_strand_pitch(s->c), first = key_tile * RC_TILE_KEYS;
    int64_t end = rc_min(first + RC_TILE_KEYS, s->segment.length);
    size_t row_bytes = dim * sizeof(double);
    for (int64_t j = first; j < end; j++) {
        keys->tokens[j] = rc_segment_token(&s->segment, j);
        memcpy(keys->k + j * pitch, rc_strand_row(s, RC_K, keys->tokens[j], s->kv_head), row_bytes);
        memcpy(keys->v + j * pitch, rc_strand_row(s, RC_V, keys->tokens[j], s->kv_head), row_bytes);
    }
    memset(keys->dk + first * pitch, 0, (end - first) * pitch * sizeof(double));
    memset(keys->dv + first * pitch, 0, (end - first) * pitch * sizeof(double));
    int64_t last_query = rc_min(end - 1 + s->segment.left, s->segment.length - 1);
    atomic_init(&keys->turns[key_tile], s->panels - (last_query / RC_PANEL_QUERIES + 1) * s->heads);
}

void rc_strand_store(const rc_strand *s, int64_t key_tile) {
    if (!s->t->data[RC_DOUT])
        return;
    /* The plain heads of a split KV head have run already. */
    bool adds = s->first_head != s->kv_head * (s->c->heads / s->c->kv_heads);
    const rc_strand_keys *keys = &s->keys;
    int64_t dim = s->c->head_dim, pitch = rc_strand_pitch(s->c), first = key_tile * RC_TILE_KEYS;
    for (int64_t j = first; j < rc_min(first + RC_TILE_KEYS, s->segment.length); j++) {
        double *dk = rc_strand_row(s, RC_DK, keys->tokens[j], s->kv_head);
        double *dv = rc_strand_row(s, RC_DV, keys->tokens[j], s->kv_head);
        for (int64_t c = 0; adds && c < dim; c++) {
            keys->dk[j * pitch + c] += dk[c];
            keys->dv[j * pitch + c] += dv[c];
        }
        memcpy(dk, keys->dk + j * pitch, dim * sizeof(double));
        memcpy(dv, keys->dv + j * pitch, dim * sizeof(double));
    }
}
