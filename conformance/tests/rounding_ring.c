#include "conformance/tests/rounding_ring.h"

#include "reference/vector.h"

#include <math.h>
#include <string.h>

typedef struct {
    const rc_case *c;
    rounding_style style;
    rc_seating seating;
    const rc_shard *rows, *key_rows;
    int64_t dim, v_dim;
    rc_tensors *ranks;                 /* in fp32 */
    rc_tensors *partial;               /* one step's dk and dv, for one query head */
    float *scaled_q, *scaled_k;        /* one row, and one block */
    float *p, *rounded_p, *ds, *slope; /* one row's, against one block */
    float *lses, *outs;                /* one row's, per step */
} ring;

typedef struct {
    int64_t rank, row, head;
} place;

/* Some rows of one rank's keys. */
typedef struct {
    int64_t rank, first, count;
} block;

rounding_style random_style(test_random *random, const rc_rules *rules) {
    rounding_style s;
    s.weights = random_between(random, 0, 2);
    s.scaling = random_between(random, 0, rules->narrow_scaling ? 4 : 0);
    s.exp = random_between(random, 0, rules->narrow_scaling ? 3 : 1);
    s.merge = random_between(random, 0, 2);
    s.sums = random_between(random, 0, rules->narrow_sums ? 2 : 0);
    s.order = random_between(random, 0, 2);
    bool *flags[] = {&s.rounds_partials, &s.rounds_dp, &s.ds_from_rounded_p, &s.scales_ds_first,
                     &s.halves_blocks};
    for (int i = 0; i < RC_COUNT(flags); i++)
        *flags[i] = random_between(random, 0, 1);
    return s;
}

static void round_if(const ring *r, bool rounds, float *x, int64_t count) {
    if (rounds)
        rc_dtype_round_floats(r->c->dtype, x, count);
}

static float *at(const ring *r, const rc_tensors *ranks, rc_tensor tensor, place p) {
    int64_t group = r->c->heads / rc_tensor_heads(r->c, tensor);
    return rc_tensor_at(r->c, &ranks[p.rank], tensor, p.row, p.head / group);
}

RC_VECTORISED static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

RC_VECTORISED static void add_scaled(float *sum, float weight, const float *x, int64_t count) {
    for (int64_t i = 0; weight != 0 && i < count; i++)
        sum[i] += weight * x[i];
}

static void multiply(const ring *r, float *to, const float *x, float factor, bool rounds,
                     int64_t dim) {
    for (int64_t d = 0; d < dim; d++)
        to[d] = factor * x[d];
    round_if(r, rounds, to, dim);
}

static int64_t steps(const ring *r) {
    return r->c->ranks * (1 + r->style.halves_blocks);
}

static block block_at(const ring *r, int64_t rank, int64_t step) {
    int64_t ranks = r->c->ranks, parts = steps(r) / ranks, turn = step / parts, part = step % parts;
    int64_t source = r->style.order == ORDER_RING      ? (rank - turn + ranks) % ranks
                     : r->style.order == ORDER_BY_RANK ? turn
                                                       : ranks - 1 - turn;
    int64_t rows = r->key_rows[source].rows, first = part * rows / parts;
    return (block){source, first, (part + 1) * rows / parts - first};
}

/* The factors that q and k carry, in the input type. */
static float q_factor(const ring *r) {
    return (float)(r->style.scaling == SCALE_Q || r->style.scaling == SCALE_Q_BY_ROUNDED
                       ? r->c->scale
                   : r->style.scaling == SCALE_Q_FOR_EXP2 ? r->c->scale * M_LOG2E
                                                          : 1);
}

static float k_factor(const ring *r, bool backward) {
    return backward && r->style.scaling == SCALE_K_IN_BACKWARD ? (float)(r->c->scale * M_LOG2E) : 1;
}

static void load_keys(const ring *r, block b, int64_t head, bool backward) {
    for (int64_t j = 0; j < b.count; j++)
        multiply(r, r->scaled_k + j * r->c->head_dim,
                 at(r, r->ranks, RC_K, (place){b.rank, b.first + j, head}), k_factor(r, backward),
                 true, r->dim);
}

/* Leaves the scores in p, and returns the largest. The backward has loaded its keys. */
static float score(const ring *r, place query, block b, bool backward) {
    int64_t dim = r->c->head_dim, stride = backward ? dim : r->c->kv_heads * dim;
    const float *k =
        backward ? r->scaled_k : at(r, r->ranks, RC_K, (place){b.rank, b.first, query.head});
    float carried = q_factor(r) * k_factor(r, backward), top = -INFINITY;
    float rest = carried == 0 ? 1 : (float)r->c->scale / carried;
    int64_t token = r->rows[query.rank].token[query.row];
    float factor = q_factor(r);
    round_if(r, r->style.scaling == SCALE_Q_BY_ROUNDED, &factor, 1);
    multiply(r, r->scaled_q, at(r, r->ranks, RC_Q, query), factor, true, r->dim);
    for (int64_t j = 0; j < b.count; j++) {
        int64_t key = r->key_rows[b.rank].token[b.first + j];
        bool seen = token != RC_PADDING && key != RC_PADDING &&
                    rc_seating_sees(&r->seating, query.head, token, key);
        r->p[j] = seen ? rest * dot(r->scaled_q, k + j * stride, dim) : -INFINITY;
        if (seen && r->c->softcap > 0) {
            float t = tanhf(r->p[j] / (float)r->c->softcap);
            t *= r->style.exp == EXP_COARSE && r->c->dtype != RC_FP32
                     ? 1 - 0x1p-12F * (1 + cosf(50 * t)) * (1 - t * t)
                     : 1;
            r->p[j] = (float)r->c->softcap * t;
            r->slope[j] = 1 - t * t;
        } else {
            r->slope[j] = 1;
        }
        top = r->p[j] > top ? r->p[j] : top;
    }
    return top;
}

static void exponentiate(const ring *r, int64_t count, float shift) {
    for (int64_t j = 0; j < count; j++) {
        float x = r->p[j] - shift;
        uint32_t bits;
        memcpy(&bits, &x, sizeof bits);
        float error = r->style.exp == EXP_POOR
                          ? (float)((int32_t)(bits * 2654435761U) >> 27) * 1.25F * 0x1p-24F
                      : r->style.exp == EXP_COARSE && r->c->dtype != RC_FP32 && x > -INFINITY
                          ? -1e-4F * cosf(x * 9)
                          : 0;
        r->p[j] = expf(x) * (1 + error);
    }
}

/* Returns the block's lse. */
static float forward_block(const ring *r, place query, block b, float *out) {
    int64_t dim = r->v_dim;
    float top = score(r, query, b, false), total = 0;
    memset(out, 0, dim * sizeof *out);
    if (top == -INFINITY)
        return top;
    exponentiate(r, b.count, top);
    round_if(r, r->style.exp == EXP_ROUNDED && r->style.weights == P_ROUNDED, r->p, b.count);
    for (int64_t j = 0; j < b.count; j++)
        total += r->p[j];
    bool normalised = r->style.weights == P_NORMALISED_AND_ROUNDED;
    for (int64_t j = 0; normalised && j < b.count; j++)
        r->p[j] /= total;
    round_if(r, r->style.weights != P_EXACT, r->p, b.count);
    const float *v = at(r, r->ranks, RC_V, (place){b.rank, b.first, query.head});
    for (int64_t n = 0; n < b.count; n++) {
        int64_t j = r->style.order == ORDER_BACKWARDS ? b.count - 1 - n : n;
        add_scaled(out, r->p[j], v + j * r->c->kv_heads * dim, dim);
    }
    multiply(r, out, out, normalised ? 1 : 1 / total, r->style.rounds_partials, dim);
    return top + logf(total);
}

static float log_add(float a, float b) {
    return fmaxf(a, b) + log1pf(expf(-fabsf(a - b)));
}

/* sum = kept sum + added x */
static void mix(const ring *r, float *sum, float kept, float *x, float added, int64_t dim) {
    multiply(r, sum, sum, kept, r->style.sums == SUMS_AND_TERMS_ROUNDED, dim);
    multiply(r, x, x, added, r->style.sums == SUMS_AND_TERMS_ROUNDED, dim);
    add_scaled(sum, 1, x, dim);
    round_if(r, r->style.sums != SUMS_WIDE, sum, dim);
}

static void forward_row(const ring *r, place query) {
    int64_t dim = r->v_dim;
    float sink = r->c->sinks ? (float)r->ranks->sinks[query.head] : -INFINITY;
    float *out = at(r, r->ranks, RC_OUT, query), whole = sink, lse = sink;
    for (int64_t step = 0; step < steps(r); step++) {
        r->lses[step] =
            forward_block(r, query, block_at(r, query.rank, step), r->outs + step * dim);
        whole = r->lses[step] == -INFINITY ? whole : log_add(whole, r->lses[step]);
    }
    for (int64_t step = 0; step < steps(r); step++) {
        float own = r->lses[step], *x = r->outs + step * dim;
        if (own == -INFINITY)
            continue;
        float merged = log_add(lse, own), weight = 1 / (1 + expf(lse - own));
        if (r->style.merge == MERGE_BY_DIFFERENCE) {
            for (int64_t d = 0; d < dim; d++)
                out[d] -= weight * (out[d] - x[d]);
            round_if(r, r->style.sums != SUMS_WIDE, out, dim);
        } else if (r->style.merge == MERGE_BY_LSE) {
            mix(r, out, expf(lse - merged), x, expf(own - merged), dim);
        } else {
            mix(r, out, 1, x, expf(own - whole), dim);
        }
        lse = merged;
    }
    round_if(r, true, out, dim);
    *at(r, r->ranks, RC_LSE, query) = whole;
    if (r->c->sinks)
        r->ranks[query.rank].dsinks[query.head] -=
            expf(sink - whole) * dot(at(r, r->ranks, RC_DOUT, query), out, dim);
}

static void add_partial(const ring *r, float *sum, float *partial, int64_t dim) {
    round_if(r, r->style.rounds_partials, partial, dim);
    mix(r, sum, 1, partial, 1, dim);
    memset(partial, 0, dim * sizeof *partial);
}

static void backward_row(const ring *r, place query, block b) {
    if (score(r, query, b, true) == -INFINITY)
        return;
    int64_t dim = r->dim, stride = r->c->kv_heads * dim, v_stride = r->c->kv_heads * r->v_dim;
    const place first = {b.rank, b.first, query.head};
    const float *dout = at(r, r->ranks, RC_DOUT, query), *v = at(r, r->ranks, RC_V, first);
    exponentiate(r, b.count, *at(r, r->ranks, RC_LSE, query));
    memcpy(r->rounded_p, r->p, b.count * sizeof *r->p);
    round_if(r, r->style.weights != P_EXACT, r->rounded_p, b.count);
    for (int64_t j = 0; j < b.count; j++)
        r->ds[j] = r->p[j] == 0 ? 0 : dot(dout, v + j * v_stride, r->v_dim);
    round_if(r, r->style.rounds_dp, r->ds, b.count);
    float delta = dot(dout, at(r, r->ranks, RC_OUT, query), r->v_dim), scale = (float)r->c->scale;
    float before = r->style.scales_ds_first ? scale : 1,
          after = r->style.scales_ds_first ? 1 : scale;
    for (int64_t j = 0; j < b.count; j++)
        r->ds[j] = before * r->slope[j] * (r->style.ds_from_rounded_p ? r->rounded_p : r->p)[j] *
                   (r->ds[j] - delta);
    round_if(r, r->style.weights != P_EXACT, r->ds, b.count);

    float dq[RC_MAX_HEAD_DIM] = {0}, *dk = at(r, r->partial, RC_DK, first),
          *dv = at(r, r->partial, RC_DV, first);
    float per_k = scale == 0 ? 0 : after / k_factor(r, true),
          per_q = scale == 0 ? 0 : after / q_factor(r);
    for (int64_t j = 0; j < b.count; j++) {
        add_scaled(dq, per_k * r->ds[j], r->scaled_k + j * dim, dim);
        add_scaled(dk + j * stride, per_q * r->ds[j], r->scaled_q, dim);
        add_scaled(dv + j * v_stride, r->rounded_p[j], dout, r->v_dim);
    }
    add_partial(r, at(r, r->ranks, RC_DQ, query), dq, dim);
}

static void backward_block(const ring *r, int64_t rank, block b) {
    for (place query = {rank, 0, 0}; query.head < r->c->heads; query.head++) {
        load_keys(r, b, query.head, true);
        for (query.row = 0; query.row < r->rows[rank].rows; query.row++) {
            backward_row(r, query, b);
            for (place key = {b.rank, b.first, query.head};
                 query.row % 256 == 255 && key.row < b.first + b.count; key.row++)
                for (rc_tensor t = RC_DK; t <= RC_DV; t++)
                    round_if(r, r->style.sums != SUMS_WIDE, at(r, r->partial, t, key),
                             rc_tensor_channels(r->c, t));
        }
    }
    int64_t group = r->c->heads / r->c->kv_heads;
    for (place key = {b.rank, b.first, 0}; key.row < b.first + b.count; key.row++)
        for (key.head = 0; key.head < r->c->heads; key.head += group)
            for (rc_tensor t = RC_DK; t <= RC_DV; t++)
                add_partial(r, at(r, r->ranks, t, key), at(r, r->partial, t, key),
                            rc_tensor_channels(r->c, t));
}

static int64_t elements(const ring *r, int64_t rank, rc_tensor tensor) {
    return (int64_t)(rc_tensor_bytes(r->c, &r->ranks[rank], tensor) / sizeof(float));
}

static void set_up(ring *r, const rc_tensors *shards, rc_pool *pool) {
    const rc_case *c = r->c;
    r->ranks = rc_pool_alloc(pool, c->ranks, sizeof(rc_tensors));
    r->partial = rc_pool_alloc(pool, c->ranks, sizeof(rc_tensors));
    float **buffers[] = {&r->scaled_q, &r->scaled_k, &r->p,    &r->rounded_p,
                         &r->ds,       &r->slope,    &r->lses, &r->outs};
    for (int i = 0; i < RC_COUNT(buffers); i++)
        *buffers[i] = rc_pool_alloc(
            pool, (rc_tensors_padded(c, RC_FP32).key_rows + steps(r)) * rc_max(r->dim, r->v_dim),
            sizeof(float));
    for (int64_t rank = 0; rank < c->ranks; rank++) {
        r->ranks[rank] = r->partial[rank] = shards[rank];
        r->ranks[rank].dtype = r->partial[rank].dtype = RC_FP32;
        if (c->sinks)
            memset(shards[rank].dsinks, 0, c->heads * sizeof(double));
        for (rc_tensor t = 0; t < RC_TENSORS; t++) {
            r->ranks[rank].data[t] = rc_pool_zeros(pool, elements(r, rank, t), sizeof(float));
            r->partial[rank].data[t] = rc_pool_zeros(pool, elements(r, rank, t), sizeof(float));
            if (t < RC_OUT)
                rc_dtype_convert(r->ranks[rank].data[t], RC_FP32, shards[rank].data[t], c->dtype,
                                 elements(r, rank, t));
        }
    }
}

rc_status rounding_ring(const rc_implementation *self, const rc_plan *plan,
                        const rc_tensors *shards, rc_error *err) {
    const rc_case *c = &plan->c;
    rc_pool pool = {0};
    ring r = {.c = c,
              .style = *(const rounding_style *)self->context,
              .rows = plan->layout.shards,
              .key_rows = plan->layout.key_shards,
              .dim = c->head_dim,
              .v_dim = rc_case_v_head_dim(c)};
    RC_TRY(rc_seating_make(c, &pool, &r.seating, err));
    set_up(&r, shards, &pool);
    for (place query = {0}; query.rank < c->ranks; query.rank++)
        for (query.row = 0; query.row < shards[query.rank].rows; query.row++)
            for (query.head = 0; query.head < c->heads; query.head++)
                forward_row(&r, query);
    for (int64_t step = 0; step < steps(&r); step++)
        for (int64_t rank = 0; rank < c->ranks; rank++)
            backward_block(&r, rank, block_at(&r, rank, step));
    for (int64_t rank = 0; rank < c->ranks; rank++)
        for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
            rc_dtype_convert(shards[rank].data[t], rc_tensor_dtype(&shards[rank], t),
                             r.ranks[rank].data[t], RC_FP32, elements(&r, rank, t));
    for (int64_t rank = 0; c->sinks && r.style.rounds_partials && rank < c->ranks; rank++)
        rc_dtype_round(c->dtype, shards[rank].dsinks, c->heads);
    rc_pool_free(&pool);
    return RC_OK;
}
