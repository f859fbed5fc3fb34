#include "reference/exact/strand.h"

#include "reference/integer.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LINE = 8 }; /* doubles in a cache line */

/* Short strands wait on memory more than they compute. So reads prefetch the next head's row, which
 * the thread's next strand will want, and writes of whole lines go round the cache, which spares
 * fetching them first. */

const double *rc_strand_read(const rc_strand *s, rc_tensor tensor, int64_t token, int64_t head) {
    const double *row = rc_tensor_at(s->c, s->t, tensor, token, head);
    if (head + 1 < rc_tensor_heads(s->c, tensor))
        for (int64_t c = 0; c < s->c->head_dim; c += LINE)
            __builtin_prefetch(row + s->c->head_dim + c, 0, 2);
    return row;
}

void rc_strand_write(const rc_strand *s, rc_tensor tensor, int64_t token, int64_t head,
                     const double *row) {
    double *to = rc_tensor_at(s->c, s->t, tensor, token, head);
    int64_t count = rc_tensor_channels(s->c, tensor);
#ifdef __SSE2__
    if (count % LINE == 0 && (uintptr_t)to % (LINE * sizeof *to) == 0) {
        for (int64_t c = 0; c < count; c += 2)
            _mm_stream_pd(to + c, _mm_loadu_pd(row + c));
        return;
    }
#endif
    memcpy(to, row, count * sizeof *to);
}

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
        memcpy(keys->k + j * pitch, rc_strand_read(s, RC_K, keys->tokens[j], s->kv_head),
               row_bytes);
        memcpy(keys->v + j * pitch, rc_strand_read(s, RC_V, keys->tokens[j], s->kv_head),
               row_bytes);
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
        for (rc_tensor tensor = RC_DK; tensor <= RC_DV; tensor++) {
            double *sum = (tensor == RC_DK ? keys->dk : keys->dv) + j * pitch;
            const double *earlier = rc_tensor_at(s->c, s->t, tensor, keys->tokens[j], s->kv_head);
            for (int64_t c = 0; adds && c < dim; c++)
                sum[c] += earlier[c];
            rc_strand_write(s, tensor, keys->tokens[j], s->kv_head, sum);
        }
    }
}
