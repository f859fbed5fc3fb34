#include "tools/library/ring.h"

#include "reference/engine/ring.h"

enum { TENSOR_ALIGNMENT = 16 };

struct ringcheck_ring {
    rc_pool pool;
    rc_cluster *cluster;
    rc_plan plan;
    rc_ring engine;
};

static rc_status measure(const rc_rendezvous *platform, const rc_case *c, int rank, rc_pool *pool,
                         size_t *bytes, rc_error *err) {
    rc_plan plan;
    RC_TRY(rc_plan_make(c, pool, &plan, err));
    return platform->measure(&plan, rank, bytes, err);
}

rc_status rc_api_workspace_bytes(const rc_rendezvous *platform, const ringcheck_case *c, int rank,
                                 size_t *bytes, rc_error *err) {
    RC_API_NEEDS(c);
    RC_API_NEEDS(bytes);
    RC_TRY(rc_api_check_rank(&c->c, rank, err));
    rc_pool pool = {0};
    rc_status status = measure(platform, &c->c, rank, &pool, bytes, err);
    rc_pool_free(&pool);
    return status;
}

ringcheck_status ringcheck_ring_workspace_bytes(const ringcheck_case *c, int rank, size_t *bytes,
                                                ringcheck_error *error) {
    rc_error err;
    return rc_api_return(rc_api_workspace_bytes(&rc_rendezvous_cuda, c, rank, bytes, &err), &err,
                         error);
}

static rc_status set_up(const rc_rendezvous *platform, const rc_case *c, const ringcheck_gpu *gpu,
                        ringcheck_ring *ring, rc_error *err) {
    const rc_loan loan = {gpu->comm, gpu->stream, gpu->workspace, gpu->workspace_bytes};
    RC_TRY(platform->borrow(c, &loan, &ring->cluster, err));
    RC_TRY(rc_plan_make(c, &ring->pool, &ring->plan, err));
    rc_transport *transport = ring->cluster->transport;
    rc_device *device = ring->cluster->device(ring->cluster, transport->first_local);
    const rc_plan *plan = &ring->plan;
    return rc_ring_make(transport, &plan, &device, &ring->pool, &ring->engine, err);
}

rc_status rc_api_ring_create(const rc_rendezvous *platform, const ringcheck_case *c,
                             const ringcheck_gpu *gpu, ringcheck_ring **ring, rc_error *err) {
    RC_API_NEEDS(ring);
    *ring = NULL;
    RC_API_NEEDS(c);
    RC_API_NEEDS(gpu);
    rc_pool pool = {0};
    ringcheck_ring *made = rc_pool_zeros(&pool, 1, sizeof *made);
    if (!made)
        return RC_OUT_OF_MEMORY(err);
    made->pool = pool;
    rc_status status = set_up(platform, &c->c, gpu, made, err);
    if (status == RC_OK)
        *ring = made;
    else
        ringcheck_ring_free(made);
    return status;
}

ringcheck_status ringcheck_ring_create(const ringcheck_case *c, const ringcheck_gpu *gpu,
                                       ringcheck_ring **ring, ringcheck_error *error) {
    rc_error err;
    return rc_api_return(rc_api_ring_create(&rc_rendezvous_cuda, c, gpu, ring, &err), &err, error);
}

static rc_status take_shard(const ringcheck_ring *ring, rc_pass pass,
                            const ringcheck_tensors *shard, rc_tensors *t, rc_error *err) {
    const rc_case *c = &ring->plan.c;
    *t = rc_tensors_of_rank(&ring->plan.layout, ring->engine.ranks->index, c->dtype);
    RC_TRY(rc_api_take_tensors(c, shard, pass == RC_FORWARD ? RC_API_FORWARD : RC_API_ALL, t, err));
    if (t->dtype != c->dtype)
        return RC_FAIL(err, RC_INVALID, "the tensors are %s, and the case is %s",
                       rc_dtype_names[t->dtype], rc_dtype_names[c->dtype]);
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++)
        if (!rc_tensor_is_per_head(tensor) && (uintptr_t)t->data[tensor] % TENSOR_ALIGNMENT != 0)
            return RC_FAIL(err, RC_INVALID, "%s is not aligned to %d bytes",
                           rc_tensor_table[tensor].name, TENSOR_ALIGNMENT);
    return RC_OK;
}

static rc_status take_pass(ringcheck_ring *ring, rc_pass pass, const ringcheck_tensors *shard,
                           rc_error *err) {
    RC_API_NEEDS(ring);
    RC_API_NEEDS(shard);
    rc_tensors t;
    rc_rank *rank = ring->engine.ranks;
    RC_TRY(take_shard(ring, pass, shard, &t, err));
    rc_rank_set_tensors(rank, &t);
    if (t.data[RC_SINKS] && pass == RC_FORWARD)
        RC_TRY(rc_rank_set_sinks(rank, err));
    RC_TRY(rc_ring_pass(&ring->engine, pass, err));
    return t.data[RC_DSINKS] ? rc_rank_get_dsinks(rank, err) : RC_OK;
}

ringcheck_status ringcheck_ring_forward(ringcheck_ring *ring, const ringcheck_tensors *shard,
                                        ringcheck_error *error) {
    rc_error err;
    return rc_api_return(take_pass(ring, RC_FORWARD, shard, &err), &err, error);
}

ringcheck_status ringcheck_ring_backward(ringcheck_ring *ring, const ringcheck_tensors *shard,
                                         ringcheck_error *error) {
    rc_error err;
    return rc_api_return(take_pass(ring, RC_BACKWARD, shard, &err), &err, error);
}

void ringcheck_ring_free(ringcheck_ring *ring) {
    if (!ring)
        return;
    if (ring->cluster)
        ring->cluster->close(ring->cluster);
    rc_pool_free(&ring->pool);
}
