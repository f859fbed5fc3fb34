#include "conformance/faults/simulated/kernel.h"

#include <string.h>

/* Results start as 0. */
static rc_tensors *widened(const rc_case *c, const rc_tensors *shards, rc_pool *pool) {
    rc_tensors *ranks = rc_pool_alloc(pool, c->ranks, sizeof *ranks);
    for (int64_t rank = 0; !pool->exhausted && rank < c->ranks; rank++) {
        ranks[rank] = shards[rank];
        ranks[rank].dtype = RC_FP32;
        rc_tensors_alloc_some(c, &ranks[rank], RC_Q, RC_TENSORS, rc_pool_zeros, pool);
        for (rc_tensor t = RC_Q; !pool->exhausted && t < RC_OUT; t++)
            rc_tensor_convert(c, &ranks[rank], &shards[rank], t);
    }
    return pool->exhausted ? NULL : ranks;
}

static bool alloc_scratch(rc_kernel *k, rc_pool *pool) {
    int64_t rows = 0, keys = 0, turns = k->c->ranks * rc_kernel_parts(k);
    for (int64_t rank = 0; rank < k->c->ranks; rank++) {
        rows = rc_max(rows, k->ranks[rank].rows);
        keys = rc_max(keys, k->ranks[rank].key_rows);
    }
    const struct {
        float **list;
        int64_t count;
    } lists[] = {{&k->scores, keys},          {&k->seen, keys},
                 {&k->cap_derivatives, keys}, {&k->p, keys},
                 {&k->rounded_p, keys},       {&k->ds, keys},
                 {&k->k, keys * k->dim},      {&k->v, keys * k->v_dim},
                 {&k->dk, keys * k->dim},     {&k->dv, keys * k->v_dim},
                 {&k->lses, rows * turns},    {&k->outs, rows * turns * k->v_dim}};
    for (int i = 0; i < RC_COUNT(lists); i++)
        *lists[i].list = rc_pool_alloc(pool, lists[i].count, sizeof(float));
    return !pool->exhausted;
}

static bool run_kv_head(rc_kernel kernel, int64_t kv_head, bool backward) {
    const rc_case *c = kernel.c;
    rc_pool pool = {0};
    int64_t group = c->heads / c->kv_heads,
            turns = backward ? c->ranks * rc_kernel_parts(&kernel) : group;
    bool fits = alloc_scratch(&kernel, &pool);
    for (int64_t turn = 0; fits && turn < turns; turn++)
        for (int64_t rank = 0; rank < c->ranks; rank++)
            if (backward)
                rc_kernel_backward(&kernel, rank, kv_head, turn);
            else
                rc_kernel_forward(&kernel, rank, kv_head * group + turn);
    rc_pool_free(&pool);
    return fits;
}

static rc_status run_passes(const rc_kernel *kernel, rc_error *err) {
    const rc_case *c = kernel->c;
    bool fits = true;
    for (int backward = 0; fits && backward < 2; backward++) {
#pragma omp parallel for reduction(& : fits) if (rc_case_tokens(c) > 100)
        for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++)
            fits &= run_kv_head(*kernel, kv_head, backward);
    }
    return fits ? RC_OK : RC_OUT_OF_MEMORY(err);
}

/* The call before had the same shape, and normal inputs of another seed. */
static rc_status run_last_call(rc_kernel *kernel, rc_pool *pool, rc_error *err) {
    rc_problem last = {*kernel->c, *kernel->layout, *kernel->mask};
    const rc_case c = last.c;
    rc_kernel right = *kernel;
    rc_tensors whole;
    last.c.seed ^= 1;
    right.fault = (rc_kernel_fault){0};
    RC_TRY(rc_inputs_make(&last, RC_NORMAL, pool, &whole, err));
    const rc_tensors *shards = rc_inputs_shard(&c, kernel->layout, &whole, pool);
    kernel->last_call = right.ranks = shards ? widened(&c, shards, pool) : NULL;
    if (!right.ranks)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(run_passes(&right, err));
    for (int64_t rank = 0; kernel->fault.quantity == RC_AT_SUMS_NOT_CLEARED && rank < c.ranks;
         rank++)
        for (rc_tensor t = RC_DK; t <= RC_DV; t++)
            if (rc_kernel_fault_strikes(&kernel->fault, RC_AT_SUMS_NOT_CLEARED,
                                        &(rc_site){RC_IN_DK_DV, .rank = rank}, false))
                memcpy(kernel->ranks[rank].data[t], right.ranks[rank].data[t],
                       rc_tensor_bytes(&c, &right.ranks[rank], t));
    return RC_OK;
}

static rc_status simulate(const rc_simulation *simulation, const rc_plan *plan,
                          const rc_tensors *shards, rc_pool *pool, rc_error *err) {
    const rc_case *c = &plan->c;
    rc_kernel kernel = {c,
                        &plan->layout,
                        &plan->mask,
                        simulation->style,
                        simulation->fault,
                        c->head_dim,
                        rc_case_v_head_dim(c),
                        .ranks = widened(c, shards, pool)};
    if (!kernel.ranks)
        return RC_OUT_OF_MEMORY(err);
    if (kernel.fault.change == RC_OF_LAST_CALL || kernel.fault.quantity == RC_AT_SUMS_NOT_CLEARED)
        RC_TRY(run_last_call(&kernel, pool, err));
    RC_TRY(run_passes(&kernel, err));
    for (int64_t rank = 0; rank < c->ranks; rank++) {
        for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
            rc_tensor_convert(c, &shards[rank], &kernel.ranks[rank], t);
        if (c->sinks && kernel.style.rounds_partials)
            rc_dtype_round(c->dtype, shards[rank].data[RC_DSINKS], c->heads);
    }
    return RC_OK;
}

rc_status rc_simulated_ring(const rc_implementation *self, const rc_plan *plan,
                            const rc_tensors *shards, rc_error *err) {
    rc_pool pool = {0};
    rc_status status = simulate(self->context, plan, shards, &pool, err);
    rc_pool_free(&pool);
    return status;
}
