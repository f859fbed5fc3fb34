#include "conformance/faults/stepwise.h"

#include "conformance/faults/interception.h"
#include "reference/base/integer.h"

#include <math.h>
#include <string.h>

static const rc_stepwise *fault_of(const rc_intercepted_device *d) {
    return d->interception->context;
}

void rc_partial_mix(rc_partial *running, float kept, const rc_partial *own, float added,
                    int64_t dim) {
    for (int64_t c = 0; c < dim; c++)
        running->out[c] = kept * running->out[c] + added * own->out[c];
}

void rc_partial_merge(rc_partial *running, const rc_partial *own, int64_t dim) {
    float lse = fmaxf(running->lse, own->lse) + log1pf(expf(-fabsf(running->lse - own->lse)));
    rc_partial_mix(running, expf(running->lse - lse), own, expf(own->lse - lse), dim);
    running->lse = lse;
}

static rc_step step_of(const rc_intercepted_device *d, const rc_block *block,
                       const rc_block *alone) {
    const rc_plan *plan = d->interception->plan;
    return (rc_step){block, alone, &plan->layout.shards[d->rank],
                     &plan->layout.key_shards[rc_plan_source(plan, d->rank, d->interception->step)],
                     fault_of(d)->context};
}

/* The kernel finds a head's keys by division, so moving the tensors gives it another head's. */
static rc_status call_kernel(const rc_intercepted_device *d, const rc_block *block, bool backward,
                             rc_error *err) {
    rc_device *inner = d->outer.inner;
    if (!fault_of(d)->kv_heads_by_modulo)
        return (backward ? inner->backward : inner->forward)(inner, block, err);
    for (int32_t head = block->active_heads.lo; head < block->active_heads.hi; head++) {
        int64_t moved =
            (int64_t)(head % block->kv_heads - head / (block->heads / block->kv_heads)) *
            block->head_dim;
        rc_block one = *block;
        one.active_heads = (rc_span){head, head + 1};
        one.k = (const char *)block->k + moved * (int64_t)rc_dtype_size(block->dtype);
        one.v = (const char *)block->v + moved * (int64_t)rc_dtype_size(block->dtype);
        one.dk_sum = backward ? (float *)block->dk_sum + moved : NULL;
        one.dv_sum = backward ? (float *)block->dv_sum + moved : NULL;
        RC_TRY((backward ? inner->backward : inner->forward)(inner, &one, err));
    }
    return RC_OK;
}

/* The forward of this block by itself, left in out_sum and lse of `alone`. */
static rc_status run_alone(const rc_intercepted_device *d, const rc_block *block, rc_pool *pool,
                           rc_block *alone, rc_error *err) {
    int64_t vectors = block->queries.rows * block->heads;
    rc_tile *tiles = rc_pool_alloc(pool, block->queries.tile_count, sizeof *tiles);
    *alone = *block;
    alone->queries.tiles = tiles;
    alone->out_sum = rc_pool_zeros(pool, vectors * block->head_dim, sizeof(float));
    alone->lse = rc_pool_zeros(pool, vectors, sizeof(float));
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < block->queries.tile_count; i++) {
        tiles[i] = block->queries.tiles[i];
        tiles[i].flags = RC_TILE_FIRST;
    }
    return call_kernel(d, alone, false, err);
}

static rc_partial partial_at(const rc_block *b, int64_t row, int64_t head) {
    rc_partial p = {.lse = ((float *)b->lse)[head * b->queries.rows + row]};
    memcpy(p.out, (float *)b->out_sum + (row * b->heads + head) * b->head_dim,
           b->head_dim * sizeof(float));
    return p;
}

static void merge_row(const rc_intercepted_device *d, const rc_step *step, int32_t flags,
                      int64_t row, int64_t head) {
    const rc_block *b = step->block;
    rc_partial own = partial_at(step->alone, row, head), running = partial_at(b, row, head);
    if (fault_of(d)->edit)
        fault_of(d)->edit(step, row, head, &own);
    bool guarded = !fault_of(d)->merges_empty_rows;
    if (flags & RC_TILE_FIRST || (guarded && running.lse == -INFINITY))
        running = own;
    else if (!guarded || own.lse != -INFINITY)
        (fault_of(d)->merge ? fault_of(d)->merge : rc_partial_merge)(&running, &own, b->head_dim);
    rc_dtype dtype = flags & RC_TILE_LAST ? b->dtype : RC_FP32;
    char *to = flags & RC_TILE_LAST ? b->out : b->out_sum;
    rc_dtype_convert(to + (row * b->heads + head) * b->head_dim * rc_dtype_size(dtype), dtype,
                     running.out, RC_FP32, b->head_dim);
    ((float *)b->lse)[head * b->queries.rows + row] = running.lse;
}

static rc_status forward(rc_device *device, const rc_block *block, rc_error *err) {
    const rc_intercepted_device *d = rc_intercepted(device);
    const rc_plan *plan = d->interception->plan;
    int64_t tile_rows = device->tiling(device, &plan->c, plan->listed).queries;
    rc_pool pool = {0};
    rc_block alone;
    const rc_step step = step_of(d, block, &alone);
    rc_status status = run_alone(d, block, &pool, &alone, err);
    for (int64_t i = 0; status == RC_OK && i < block->queries.tile_count; i++) {
        const rc_tile *tile = &block->queries.tiles[i];
        for (int64_t row = tile->first; row < rc_min(tile->first + tile_rows, block->queries.rows);
             row++)
            for (int64_t head = block->active_heads.lo; head < block->active_heads.hi; head++)
                merge_row(d, &step, tile->flags, row, head);
    }
    rc_pool_free(&pool);
    return status;
}

static rc_status take_delta_from_block(const rc_intercepted_device *d, const rc_block *b,
                                       rc_error *err) {
    rc_pool pool = {0};
    rc_block alone;
    rc_status status = run_alone(d, b, &pool, &alone, err);
    for (int64_t row = 0; status == RC_OK && row < b->queries.rows; row++)
        for (int64_t head = 0; head < b->heads; head++) {
            const rc_partial own = partial_at(&alone, row, head);
            float dout[RC_MAX_HEAD_DIM], delta = 0;
            rc_block_read(b, b->dout, row * b->heads + head, dout);
            for (int64_t c = 0; c < b->head_dim; c++)
                delta += dout[c] * own.out[c];
            ((float *)b->delta)[head * b->queries.rows + row] = delta;
        }
    rc_pool_free(&pool);
    return status;
}

static rc_status backward(rc_device *device, const rc_block *block, rc_error *err) {
    const rc_intercepted_device *d = rc_intercepted(device);
    const rc_step step = step_of(d, block, NULL);
    if (fault_of(d)->delta_per_block)
        RC_TRY(take_delta_from_block(d, block, err));
    RC_TRY(call_kernel(d, block, true, err));
    if (fault_of(d)->after_backward)
        fault_of(d)->after_backward(&step);
    return RC_OK;
}

rc_status rc_fault_stepwise(const rc_implementation *self, const rc_plan *plan,
                            const rc_tensors *shards, rc_error *err) {
    static const rc_overrides overrides = {.device = {.forward = forward, .backward = backward}};
    return rc_interception_run(&overrides, self, plan, shards, err);
}
