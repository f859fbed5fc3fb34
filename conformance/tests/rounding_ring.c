#include "conformance/tests/rounding_ring.h"

#include "reference/tests/sees.h"

#include <math.h>

typedef struct {
    const rc_case *c;
    const rc_shard *rows;
    rc_tensors *ranks;   /* in fp32 */
    rc_tensors *partial; /* one step's gradients */
} ring;

typedef struct {
    int64_t rank, row, head;
} place;

static float rounded(const ring *r, float x) {
    uint16_t bits;
    rc_dtype_convert(&bits, r->c->dtype, &x, RC_FP32, 1);
    rc_dtype_convert(&x, RC_FP32, &bits, r->c->dtype, 1);
    return x;
}

static float *at(const ring *r, const rc_tensors *ranks, rc_tensor tensor, place p) {
    int64_t group = r->c->heads / rc_tensor_heads(r->c, tensor);
    return rc_tensor_at(r->c, &ranks[p.rank], tensor, p.row, p.head / group);
}

static float dot(const ring *r, rc_tensor a, place of_a, rc_tensor b, place of_b) {
    float sum = 0;
    for (int64_t d = 0; d < r->c->head_dim; d++)
        sum += at(r, r->ranks, a, of_a)[d] * at(r, r->ranks, b, of_b)[d];
    return sum;
}

static float score(const ring *r, place query, place key) {
    int64_t i = r->rows[query.rank].token[query.row], j = r->rows[key.rank].token[key.row];
    bool seen = i != RC_PADDING && j != RC_PADDING && sees(r->c, query.head, i, j);
    return seen ? (float)r->c->scale * dot(r, RC_Q, query, RC_K, key) : -INFINITY;
}

static void add_scaled(const ring *r, float *sum, float weight, rc_tensor tensor, place p) {
    for (int64_t d = 0; d < r->c->head_dim; d++)
        sum[d] += weight * at(r, r->ranks, tensor, p)[d];
}

static void forward_row(const ring *r, place query) {
    float *out = at(r, r->ranks, RC_OUT, query), lse = -INFINITY;
    for (int64_t source = 0; source < r->c->ranks; source++) {
        float max = -INFINITY, total = 0, block[RC_MAX_HEAD_DIM] = {0};
        for (place key = {source, 0, query.head}; key.row < r->rows[source].rows; key.row++)
            max = fmaxf(max, score(r, query, key));
        if (max == -INFINITY)
            continue;
        for (place key = {source, 0, query.head}; key.row < r->rows[source].rows; key.row++) {
            float p = expf(score(r, query, key) - max);
            total += p;
            add_scaled(r, block, rounded(r, p), RC_V, key);
        }
        float block_lse = max + logf(total);
        float merged = fmaxf(lse, block_lse) + log1pf(expf(-fabsf(lse - block_lse)));
        for (int64_t d = 0; d < r->c->head_dim; d++)
            out[d] = out[d] * expf(lse - merged) +
                     rounded(r, block[d] / total) * expf(block_lse - merged);
        lse = merged;
    }
    for (int64_t d = 0; d < r->c->head_dim; d++)
        out[d] = rounded(r, out[d]);
    *at(r, r->ranks, RC_LSE, query) = lse;
}

static void backward_row(const ring *r, place query, int64_t source) {
    float delta = dot(r, RC_OUT, query, RC_DOUT, query), scale = (float)r->c->scale;
    for (place key = {source, 0, query.head}; key.row < r->rows[source].rows; key.row++) {
        float s = score(r, query, key);
        if (s == -INFINITY)
            continue;
        float p = rounded(r, expf(s - *at(r, r->ranks, RC_LSE, query)));
        float ds = rounded(r, p * (dot(r, RC_DOUT, query, RC_V, key) - delta));
        add_scaled(r, at(r, r->partial, RC_DV, key), p, RC_DOUT, query);
        add_scaled(r, at(r, r->partial, RC_DK, key), scale * ds, RC_Q, query);
        add_scaled(r, at(r, r->partial, RC_DQ, query), scale * ds, RC_K, key);
    }
}

static int64_t elements(const ring *r, int64_t rank, rc_tensor tensor) {
    return (int64_t)(rc_tensor_bytes(r->c, &r->ranks[rank], tensor) / sizeof(float));
}

static void backward_block(const ring *r, int64_t rank, int64_t source) {
    for (place query = {rank, 0, 0}; query.row < r->rows[rank].rows; query.row++)
        for (query.head = 0; query.head < r->c->heads; query.head++)
            backward_row(r, query, source);
    for (rc_tensor t = RC_DQ; t < RC_TENSORS; t++) {
        int64_t owner = t == RC_DQ ? rank : source;
        float *sum = r->ranks[owner].data[t], *partial = r->partial[owner].data[t];
        for (int64_t i = 0; i < elements(r, owner, t); i++) {
            sum[i] += rounded(r, partial[i]);
            partial[i] = 0;
        }
    }
}

rc_status rounding_ring(const rc_implementation *self, const rc_plan *plan,
                        const rc_tensors *shards, rc_error *err) {
    (void)self, (void)err;
    const rc_case *c = &plan->c;
    rc_pool pool = {0};
    ring r = {c, plan->layout.shards, rc_pool_alloc(&pool, c->ranks, sizeof(rc_tensors)),
              rc_pool_alloc(&pool, c->ranks, sizeof(rc_tensors))};
    for (int64_t rank = 0; rank < c->ranks; rank++) {
        r.ranks[rank] = r.partial[rank] = (rc_tensors){.rows = shards[rank].rows, .dtype = RC_FP32};
        for (rc_tensor t = 0; t < RC_TENSORS; t++) {
            r.ranks[rank].data[t] = rc_pool_zeros(&pool, elements(&r, rank, t), sizeof(float));
            r.partial[rank].data[t] = rc_pool_zeros(&pool, elements(&r, rank, t), sizeof(float));
            if (t < RC_OUT)
                rc_dtype_convert(r.ranks[rank].data[t], RC_FP32, shards[rank].data[t], c->dtype,
                                 elements(&r, rank, t));
        }
    }
    for (place query = {0}; query.rank < c->ranks; query.rank++)
        for (query.row = 0; query.row < shards[query.rank].rows; query.row++)
            for (query.head = 0; query.head < c->heads; query.head++)
                forward_row(&r, query);
    for (int64_t block = 0; block < c->ranks * c->ranks; block++)
        backward_block(&r, block / c->ranks, block % c->ranks);
    for (int64_t rank = 0; rank < c->ranks; rank++)
        for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
            rc_dtype_convert(shards[rank].data[t], rc_tensor_dtype(&shards[rank], t),
                             r.ranks[rank].data[t], RC_FP32, elements(&r, rank, t));
    rc_pool_free(&pool);
    return RC_OK;
}
