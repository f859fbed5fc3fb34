#include "conformance/faults/seams.h"

#include "conformance/faults/forwarding.h"
#include "reference/integer.h"
#include "reference/ring/in_process.h"
#include "reference/ring/job.h"

#include <string.h>

rc_status rc_fault_other_mask(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    rc_pool pool = {0};
    rc_plan faulty = *plan;
    faulty.mask = *(const rc_mask *)self->context;
    rc_implementation ring = rc_implementation_ring(self->backend);
    rc_status status = rc_plan_route(&faulty, &pool, err);
    if (status == RC_OK)
        status = ring.run(&ring, &faulty, shards, err);
    rc_pool_free(&pool);
    return status;
}

typedef struct {
    rc_in_process outer; /* a copy of `inner` with another `start` */
    rc_transport *inner;
    const rc_plan *plan;
} own_size_transport;

static rc_status start_with_own_sizes(rc_transport *transport, const rc_message *messages,
                                      int64_t count, rc_error *err) {
    const own_size_transport *self = (own_size_transport *)transport;
    const rc_case *c = &self->plan->c;
    size_t row_bytes = c->kv_heads * c->head_dim * rc_dtype_size(c->dtype);
    rc_pool pool = {0};
    rc_message *resized = rc_pool_alloc(&pool, count, sizeof *resized);
    for (int64_t i = 0; resized && i < count; i++) {
        resized[i] = messages[i];
        if (!messages[i].sends)
            resized[i].bytes = self->plan->layout.shards[messages[i].rank].rows * row_bytes;
    }
    rc_status status =
        resized ? self->inner->start(self->inner, resized, count, err) : RC_OUT_OF_MEMORY(err);
    rc_pool_free(&pool);
    /* Our transport refuses such a pair at once. NCCL does not compare them, and would block. */
    return status == RC_FAILED ? RC_TIMEOUT : status;
}

rc_status rc_fault_receive_own_size(const rc_implementation *self, const rc_plan *plan,
                                    const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    own_size_transport faulty = {*(rc_in_process *)cluster->transport, cluster->transport, plan};
    faulty.outer.transport.start = start_with_own_sizes;
    cluster->transport = &faulty.outer.transport;
    rc_status status = rc_job_once(cluster, plan, shards, err);
    cluster->close(cluster);
    return status;
}

rc_status rc_fault_local_batch(const rc_plan *plan, int32_t rank, rc_pool *pool, rc_batch *batch,
                               rc_error *err) {
    int64_t *lengths = rc_pool_alloc(pool, plan->c.sequences + 1, sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    rc_layout_offsets(&plan->c, rank, lengths);
    *batch = (rc_batch){.samples = plan->c.sequences, .lengths = lengths};
    for (int64_t s = 0; s < batch->samples; s++) {
        lengths[s] = lengths[s + 1] - lengths[s];
        batch->length = rc_max(batch->length, lengths[s]);
    }
    return RC_OK;
}

/* The CPU device of one rank, with another `forward`. */
typedef struct {
    rc_forwarding_device outer;
    rc_batch batch;
} misreading_device;

static rc_status forward_and_misread(rc_device *device, const rc_block *block, rc_error *err) {
    const misreading_device *self = (misreading_device *)device;
    RC_TRY(self->outer.inner->forward(self->outer.inner, block, err));
    size_t element = rc_dtype_size(rc_dtype_wide(block->dtype));
    rc_pool pool = {0};
    void *padded =
        rc_pool_zeros(&pool, self->batch.samples * block->heads * self->batch.length, element);
    if (!padded)
        return RC_OUT_OF_MEMORY(err);
    memcpy(padded, block->lse, block->heads * block->queries.rows * element);
    rc_batch_copy_lse(&self->batch, RC_PACK, padded, block->lse, block->heads, element);
    rc_pool_free(&pool);
    return RC_OK;
}

static rc_status run_misreading(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                                rc_pool *pool, rc_error *err) {
    misreading_device *devices = rc_pool_alloc(pool, plan->c.ranks, sizeof *devices);
    rc_device **pointers = rc_pool_alloc(pool, plan->c.ranks, sizeof(void *));
    if (!devices || !pointers)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < plan->c.ranks; rank++) {
        devices[rank].outer = rc_forwarding_device_make(cluster->device(cluster, rank));
        devices[rank].outer.device.forward = forward_and_misread;
        pointers[rank] = &devices[rank].outer.device;
        RC_TRY(rc_fault_local_batch(plan, rank, pool, &devices[rank].batch, err));
    }
    rc_forwarding_cluster faulty = rc_forwarding_cluster_make(cluster, pointers);
    return rc_job_once(&faulty.cluster, plan, shards, err);
}

rc_status rc_fault_padded_lse(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    rc_pool pool = {0};
    rc_status status = run_misreading(cluster, plan, shards, &pool, err);
    rc_pool_free(&pool);
    cluster->close(cluster);
    return status;
}
