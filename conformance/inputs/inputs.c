#include "conformance/inputs/inputs.h"

#include "conformance/inputs/draw.h"
#include "conformance/inputs/extreme.h"
#include "conformance/inputs/graded.h"
#include "conformance/inputs/probe.h"
#include "conformance/inputs/range.h"
#include "conformance/inputs/sampling.h"
#include "conformance/inputs/scores.h"
#include "reference/base/vector.h"
#include "reference/problem/patterns.h"

#include <math.h>
#include <string.h>

/* A small k scores near 0 against any query, so it weighs as much as a typical key. A larger v
 * would overflow fp16 in a probe's dP, which right code may compute before it masks. */
double rc_inputs_padding(const rc_case *c, rc_kind kind, rc_tensor tensor) {
    static const double values[RC_OUT] = {
        [RC_Q] = 1, [RC_K] = 0x1p-6, [RC_V] = RC_PROBE_V, [RC_DOUT] = 0};
    return values[tensor] * rc_range_factor(c, kind, tensor);
}

static const double most_part_bytes = 1 << 30;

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
    int64_t channels = rc_tensor_channels(c, tensor), number = rc_head_number(c, tensor, head);
    for (int64_t channel = 0; channel < channels; channel += 4) {
        philox4x64_ctr_t bits = rc_draw(c, tensor, token, number, channel);
        for (int i = 0; i < 4; i++)
            values[channel + i] = nearly_normal(bits.v[i]);
    }
    rc_dtype_convert(rounded, c->dtype, values, RC_FP64, channels);
    rc_dtype_convert(rc_tensor_at(c, whole, tensor, token, head), whole->dtype, rounded, c->dtype,
                     channels);
}

/* Near the log of the longest row's keys, so that a sink matters in long rows too. */
static void fill_sinks(const rc_case *c, double *sinks) {
    int64_t most_keys = rc_patterns_look_back(c);
    for (int64_t head = 0; head < c->heads; head++) {
        uint64_t bits = rc_draw(c, RC_STREAM_SINKS, 0, rc_head_number(c, RC_Q, head), 0).v[0];
        sinks[head] = rc_dtype_rounded(c->dtype, 0.625 * ilogb((double)most_keys) +
                                                     0.5 * nearly_normal(bits));
    }
}

static void fill_tensors(const rc_case *c, const rc_tensors *whole, rc_tensor first) {
    int64_t rows = rc_max(whole->rows, whole->key_rows);
#pragma omp parallel for if (rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t token = 0; token < rows; token++)
        for (rc_tensor tensor = first; tensor < RC_ROW_INPUTS_END; tensor++)
            for (int64_t head = 0;
                 token < rc_tensor_rows(whole, tensor) && head < rc_tensor_heads(c, tensor); head++)
                fill_row(c, whole, tensor, token, head);
}

void rc_inputs_fill(const rc_case *c, const rc_tensors *whole) {
    fill_tensors(c, whole, RC_Q);
    if (c->sinks)
        fill_sinks(c, whole->data[RC_SINKS]);
}

static rc_status keep_sampled_dout(const rc_problem *problem, rc_pool *pool,
                                   const rc_tensors *whole, rc_error *err) {
    const rc_case *c = &problem->c;
    const bool *chosen = rc_sampling_choose(problem, pool);
    if (!chosen)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t token = 0; token < whole->rows; token++)
        if (!chosen[token])
            memset(rc_tensor_at(c, whole, RC_DOUT, token, 0), 0,
                   c->heads * rc_case_v_head_dim(c) * sizeof(double));
    return RC_OK;
}

static rc_status fill_kind(const rc_problem *problem, rc_kind kind, rc_pool *scratch,
                           const rc_tensors *whole, rc_error *err) {
    const rc_case *c = &problem->c;
    const rc_layout *layout = &problem->layout;
    const rc_mask *mask = &problem->mask;
    if (rc_kind_is_probe(kind)) {
        const rc_probe probe = rc_probe_make(c, mask);
        rc_probe_fill(&probe, kind, layout, whole);
        return RC_OK;
    }
    if (rc_kind_has_classes(kind)) {
        fill_tensors(c, whole, RC_DOUT);
        if (kind == RC_GRADED)
            rc_graded_fill(c, layout, mask, whole);
        else
            RC_TRY(rc_extreme_fill(c, layout, mask, whole, scratch, err));
        rc_range_spread(c, kind, whole);
        return RC_OK;
    }
    rc_inputs_fill(c, whole);
    if (kind == RC_PEAKED)
        RC_TRY(rc_scores_peak(c, layout, mask, whole, scratch, err));
    else
        rc_scores_calm(c, whole);
    return rc_sampling_applies(c, mask) ? keep_sampled_dout(problem, scratch, whole, err) : RC_OK;
}

rc_status rc_inputs_make(const rc_problem *problem, rc_kind kind, rc_pool *pool, rc_tensors *whole,
                         rc_error *err) {
    const rc_case *c = &problem->c;
    *whole = rc_tensors_whole(c, RC_FP64);
    rc_tensors_alloc_some(c, whole, RC_Q, RC_OUT,
                          rc_kind_is_dense(kind) ? rc_pool_alloc : rc_pool_zeros, pool);
    rc_pool scratch = {0};
    rc_status status =
        pool->exhausted ? RC_OUT_OF_MEMORY(err) : fill_kind(problem, kind, &scratch, whole, err);
    rc_pool_free(&scratch);
    return status;
}

rc_case rc_inputs_part(const rc_case *c, int64_t first_kv_head) {
    double per_kv_head = rc_tensors_bytes(c, rc_tensors_whole(c, RC_FP64)) / (double)c->kv_heads;
    return rc_case_part(c, first_kv_head,
                        (int64_t)fmin(fmax(most_part_bytes / per_kv_head, 1), RC_MAX_HEADS));
}

static void deal_rows(const rc_case *c, const rc_case *part, rc_kind kind, rc_tensor tensor,
                      const rc_shard *rows, const rc_tensors *whole, const rc_tensors *shard) {
    double padding[RC_MAX_HEAD_DIM];
    int64_t channels = rc_tensor_channels(c, tensor), heads = rc_tensor_heads(part, tensor);
    int64_t first = rc_head_number(part, tensor, 0);
    for (int64_t channel = 0; channel < channels; channel++)
        padding[channel] = rc_inputs_padding(c, kind, tensor);
    rc_dtype dtype = rc_tensor_dtype(shard, tensor);
    for (int64_t row = 0; shard->data[tensor] && row < rows->rows; row++)
        if (rows->token[row] != RC_PADDING)
            rc_dtype_convert(rc_tensor_at(c, shard, tensor, row, first), dtype,
                             rc_tensor_at(part, whole, tensor, rows->token[row], 0),
                             rc_tensor_dtype(whole, tensor), heads * channels);
        else
            for (int64_t head = first; head < first + heads; head++)
                rc_dtype_convert(rc_tensor_at(c, shard, tensor, row, head), dtype, padding, RC_FP64,
                                 channels);
}

static void deal_part(const rc_case *c, const rc_case *part, rc_kind kind, const rc_layout *layout,
                      const rc_tensors *whole, const rc_tensors *shards) {
#pragma omp parallel for collapse(2) if (whole->rows * part->heads * c->head_dim >                 \
                                         RC_PARALLEL_ELEMENTS)
    for (int64_t rank = 0; rank < layout->ranks; rank++)
        for (int tensor = RC_Q; tensor < RC_OUT; tensor++)
            deal_rows(c, part, kind, tensor, rc_tensor_shard(layout, tensor, rank), whole,
                      &shards[rank]);
}

static void *not_a_number(rc_pool *pool, int64_t count, size_t size) {
    void *memory = rc_pool_alloc(pool, count, size);
    return memory ? memset(memory, 0xFF, count * size) : NULL;
}

static rc_tensors *alloc_shards(const rc_case *c, const rc_layout *layout, bool with_results,
                                rc_pool *pool) {
    rc_tensors *shards = rc_pool_alloc(pool, layout->ranks, sizeof *shards);
    for (int64_t rank = 0; shards && rank < layout->ranks; rank++) {
        rc_tensors *shard = &shards[rank];
        *shard = rc_tensors_of_rank(layout, rank, c->dtype);
        rc_tensors_alloc_some(c, shard, RC_Q, RC_OUT, rc_pool_alloc, pool);
        if (with_results)
            rc_tensors_alloc_some(c, shard, RC_OUT, RC_TENSORS, not_a_number, pool);
    }
    return pool->exhausted ? NULL : shards;
}

rc_tensors *rc_inputs_shard(const rc_case *c, const rc_layout *layout, const rc_tensors *whole,
                            rc_pool *pool) {
    rc_tensors *shards = alloc_shards(c, layout, true, pool);
    if (shards)
        deal_part(c, c, RC_NORMAL, layout, whole, shards);
    return shards;
}

rc_tensors *rc_inputs_of_run(const rc_run *run, const rc_layout *dealt, bool with_results) {
    const rc_case *c = &run->problem->c;
    rc_tensors *shards = alloc_shards(c, dealt, with_results, run->pool);
    for (int64_t first = 0; shards && first < c->kv_heads;) {
        const rc_problem part = rc_inputs_problem_part(run->problem, first);
        rc_tensors whole = *run->first_part;
        rc_pool pool = {0};
        rc_error err;
        if (first == 0 || rc_inputs_make(&part, run->kind, &pool, &whole, &err) == RC_OK)
            deal_part(c, &part.c, run->kind, dealt, &whole, shards);
        else
            shards = NULL;
        rc_pool_free(&pool);
        first += part.c.kv_heads;
    }
    return shards;
}
