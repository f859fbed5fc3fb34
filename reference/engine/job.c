#include "reference/engine/job.h"

#include "reference/engine/ring.h"

#include <string.h>

struct rc_job {
    rc_pool pool;
    rc_cluster *cluster;
    const rc_tensors *shards;
    rc_ring ring;
};

/* Replaces a dense tensor by a view of the same rows. The gaps between them are never written. */
static rc_status spread_into_view(const rc_rank *rank, rc_tensors *tensors, rc_tensor t,
                                  rc_error *err) {
    const rc_case *c = &rank->plan->c;
    int64_t rows = rc_tensor_rows(tensors, t);
    size_t row_bytes = rc_tensor_bytes(c, tensors, t) / rows;
    rc_row_copy copy = {.from = tensors->data[t],
                        .to_stride = c->row_stride * rc_dtype_size(c->dtype),
                        .from_stride = row_bytes,
                        .row_bytes = row_bytes,
                        .rows = rows};
    RC_TRY(
        rank->device->alloc(rank->device, (rows - 1) * copy.to_stride + row_bytes, &copy.to, err));
    tensors->data[t] = copy.to;
    return rank->device->copy_rows(rank->device, &copy, err);
}

static rc_status upload(rc_rank *rank, const rc_tensors *shard, rc_error *err) {
    const rc_case *c = &rank->plan->c;
    rc_device *device = rank->device;
    rc_tensors uploaded = {.rows = shard->rows, .key_rows = shard->key_rows, .dtype = shard->dtype};
    for (rc_tensor t = 0; t < RC_TENSORS; t++) {
        size_t bytes = rc_tensor_bytes(c, shard, t);
        if (rc_tensor_is_per_head(t))
            uploaded.data[t] = shard->data[t];
        if (rc_tensor_is_per_head(t) || bytes == 0)
            continue;
        RC_TRY(device->alloc(device, bytes, &uploaded.data[t], err));
        if (t < RC_OUT)
            RC_TRY(
                device->copy(device, uploaded.data[t], shard->data[t], bytes, RC_TO_DEVICE, err));
        if (t < RC_DOUT && c->row_stride > 0)
            RC_TRY(spread_into_view(rank, &uploaded, t, err));
    }
    rc_rank_set_tensors(rank, &uploaded);
    return c->sinks ? rc_rank_set_sinks(rank, err) : RC_OK;
}

static rc_status set_up(rc_job *job, const rc_plan *const *plans, rc_error *err) {
    rc_transport *transport = job->cluster->transport;
    rc_device **devices = rc_pool_alloc(&job->pool, transport->local_ranks, sizeof(void *));
    if (!devices)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t i = 0; i < transport->local_ranks; i++)
        devices[i] = job->cluster->device(job->cluster, transport->first_local + i);
    RC_TRY(rc_ring_make(transport, plans, devices, &job->pool, &job->ring, err));
    for (int32_t i = 0; i < transport->local_ranks; i++)
        RC_TRY(upload(&job->ring.ranks[i], &job->shards[i], err));
    return RC_OK;
}

rc_status rc_job_create(rc_cluster *cluster, const rc_plan *const *plans, const rc_tensors *shards,
                        rc_job **job, rc_error *err) {
    rc_pool pool = {0};
    *job = rc_pool_alloc(&pool, 1, sizeof **job);
    if (!*job)
        return RC_OUT_OF_MEMORY(err);
    **job = (rc_job){.pool = pool, .cluster = cluster, .shards = shards};
    rc_status status = set_up(*job, plans, err);
    if (status != RC_OK) {
        rc_job_free(*job);
        *job = NULL;
    }
    return status;
}

rc_status rc_job_run(rc_job *job, rc_error *err) {
    RC_TRY(rc_ring_pass(&job->ring, RC_FORWARD, err));
    RC_TRY(rc_ring_pass(&job->ring, RC_BACKWARD, err));
    return job->cluster->finish(job->cluster, err);
}

rc_status rc_job_fetch(rc_job *job, rc_error *err) {
    for (int32_t i = 0; i < job->ring.transport->local_ranks; i++) {
        const rc_rank *rank = &job->ring.ranks[i];
        const rc_tensors *shard = &job->shards[i];
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
            if (rc_tensor_rows(shard, t) > 0)
                RC_TRY(rank->device->copy(rank->device, shard->data[t], rank->tensors.data[t],
                                          rc_tensor_bytes(&rank->plan->c, shard, t), RC_TO_HOST,
                                          err));
        if (rank->plan->c.sinks)
            RC_TRY(rc_rank_get_dsinks(rank, err));
    }
    return RC_OK;
}

void rc_job_free(rc_job *job) {
    if (job)
        rc_pool_free(&job->pool);
}

rc_status rc_job_create_shared(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                               rc_job **job, rc_error *err) {
    const rc_plan *plans[RC_MAX_RANKS];
    for (int i = 0; i < RC_MAX_RANKS; i++)
        plans[i] = plan;
    return rc_job_create(cluster, plans, shards, job, err);
}

/* Compares the results on the devices with those in the shards. */
static rc_status check_repeated(rc_job *job, rc_error *err) {
    for (int32_t i = 0; i < job->ring.transport->local_ranks; i++) {
        const rc_rank *rank = &job->ring.ranks[i];
        const rc_tensors *shard = &job->shards[i];
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
            size_t bytes = rc_tensor_bytes(&rank->plan->c, shard, t);
            if (bytes == 0)
                continue;
            void *again = rc_pool_alloc(&job->pool, 1, bytes);
            if (!again)
                return RC_OUT_OF_MEMORY(err);
            RC_TRY(rank->device->copy(rank->device, again, rank->tensors.data[t], bytes, RC_TO_HOST,
                                      err));
            if (memcmp(again, shard->data[t], bytes) != 0)
                return RC_FAIL(err, RC_WRONG,
                               "not deterministic: %s on rank %d differs between two passes",
                               rc_tensor_table[t].name, rank->index);
        }
    }
    return RC_OK;
}

static rc_status take_passes(rc_job *job, bool repeats, rc_error *err) {
    RC_TRY(rc_job_run(job, err));
    RC_TRY(rc_job_fetch(job, err));
    if (!repeats)
        return RC_OK;
    RC_TRY(rc_job_run(job, err));
    return check_repeated(job, err);
}

static rc_status see_through(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                             bool repeats, rc_error *err) {
    rc_job *job;
    RC_TRY(rc_job_create_shared(cluster, plan, shards, &job, err));
    rc_status status = take_passes(job, repeats, err);
    rc_job_free(job);
    return status;
}

rc_status rc_job_once(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                      rc_error *err) {
    return see_through(cluster, plan, shards, false, err);
}

rc_status rc_job_twice(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                       rc_error *err) {
    return see_through(cluster, plan, shards, true, err);
}
