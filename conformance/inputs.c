#include "conformance/inputs.h"

#include "conformance/kinds/draw.h"
#include "conformance/kinds/probe.h"
#include "conformance/kinds/scores.h"
#include "reference/vector.h"

#include <string.h>

const char *const rc_kind_names[RC_KINDS] = {"normal", "peaked", "probe-out-dv", "probe-dq",
                                             "probe-dk"};

/* A small k scores near 0 against any query, so it weighs as much as a typical key. */
const double rc_inputs_padding[RC_OUT] = {[RC_Q] = 1, [RC_K] = 0x1p-6, [RC_V] = 64, [RC_DOUT] = 0};

/* 32 coin flips, smoothed by a uniform: variance 8 + 1/12, and tails to 5.8 sigma. Unlike
 * Box-Muller it calls no libm, so every machine gives the same bits. */
static inline double nearly_normal(uint64_t bits) {
    double flips = __builtin_popcount((uint32_t)bits);
    double uniform = ((double)(uint32_t)(bits >> 32) + 0.5) * 0x1p-32;
    return (flips + uniform - 16.5) * 0.35172622905632955;
}

RC_VECTORISED static void fill_row(const rc_case *c, const rc_tensors *whole, rc_tensor tensor,
                                   int64_t token, int64_t head) {
    double values[RC_MAX_HEAD_DIM], rounded[RC_MAX_HEAD_DIM];

    for (int64_t channel = 0; channel < c->head_dim; channel += 4) {
        philox4x64_ctr_t bits = rc_draw(c, tensor, token, head, channel);
        for (int i = 0; i < 4; i++)
            values[channel + i] = nearly_normal(bits.v[i]);
    }
    rc_dtype_convert(rounded, c->dtype, values, RC_FP64, c->head_dim);
    rc_dtype_convert(rc_tensor_at(c, whole, tensor, token, head), whole->dtype, rounded, c->dtype,
                     c->head_dim);
}

void rc_inputs_fill(const rc_case *c, const rc_tensors *whole) {
#pragma omp parallel for if (whole->rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t token = 0; token < whole->rows; token++)
        for (rc_tensor tensor = RC_Q; tensor < RC_OUT; tensor++)
            for (int64_t head = 0; head < rc_tensor_heads(c, tensor); head++)
                fill_row(c, whole, tensor, token, head);
}

rc_status rc_inputs_make(const rc_case *c, rc_kind kind, const rc_layout *layout, rc_pool *pool,
                         rc_tensors *whole, rc_error *err) {
    *whole = (rc_tensors){.rows = rc_case_tokens(c), .dtype = RC_FP64};
    for (rc_tensor t = RC_Q; t < RC_OUT; t++)
        whole->data[t] = (rc_kind_is_probe(kind) ? rc_pool_zeros : rc_pool_alloc)(
            pool, 1, rc_tensor_bytes(c, whole, t));
    rc_seating seating;
    RC_TRY(rc_seating_make(c, pool, &seating, err));
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    if (rc_kind_is_probe(kind)) {
        const rc_probe probe = rc_probe_make(c, &seating);
        rc_probe_fill(&probe, kind, layout, whole);
        return RC_OK;
    }
    rc_inputs_fill(c, whole);
    if (kind == RC_PEAKED)
        return rc_scores_peak(c, layout, &seating, whole, err);
    rc_scores_calm(c, whole);
    return RC_OK;
}

static void fill_padding(const rc_case *c, const rc_tensors *shard, rc_tensor tensor, int64_t row) {
    double values[RC_MAX_HEAD_DIM];
    for (int64_t channel = 0; channel < c->head_dim; channel++)
        values[channel] = rc_inputs_padding[tensor];
    for (int64_t head = 0; head < rc_tensor_heads(c, tensor); head++)
        rc_dtype_convert(rc_tensor_at(c, shard, tensor, row, head), c->dtype, values, RC_FP64,
                         c->head_dim);
}

static void fill_shard(const rc_case *c, const rc_shard *rows, const rc_tensors *whole,
                       const rc_tensors *shard) {
    for (int64_t row = 0; row < rows->rows; row++)
        for (rc_tensor tensor = RC_Q; tensor < RC_OUT; tensor++)
            if (rows->token[row] == RC_PADDING)
                fill_padding(c, shard, tensor, row);
            else
                rc_dtype_convert(rc_tensor_at(c, shard, tensor, row, 0), c->dtype,
                                 rc_tensor_at(c, whole, tensor, rows->token[row], 0), whole->dtype,
                                 rc_tensor_heads(c, tensor) * c->head_dim);
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        memset(shard->data[tensor], 0xFF, rc_tensor_bytes(c, shard, tensor));
}

rc_tensors *rc_inputs_shard(const rc_case *c, const rc_layout *layout, const rc_tensors *whole,
                            rc_pool *pool) {
    rc_tensors *shards = rc_pool_alloc(pool, layout->ranks, sizeof *shards);
    for (int64_t rank = 0; shards && rank < layout->ranks; rank++)
        shards[rank] = rc_tensors_alloc(c, layout->shards[rank].rows, c->dtype, pool);
    if (!shards || pool->exhausted)
        return NULL;
#pragma omp parallel for if (whole->rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t rank = 0; rank < layout->ranks; rank++)
        fill_shard(c, &layout->shards[rank], whole, &shards[rank]);
    return shards;
}
