#include "conformance/faults/rig.h"

#include "reference/engine/job.h"

#include <string.h>

static rc_status start(rc_transport *transport, const rc_message *messages, int64_t count,
                       rc_error *err) {
    rc_rig *rig = (rc_rig *)transport;
    if (!rig->rigging->exchange)
        return rig->inner->start(rig->inner, messages, count, err);
    rc_message *changed = rc_pool_alloc(&rig->pool, count, sizeof *changed);
    if (!changed)
        return RC_OUT_OF_MEMORY(err);
    memcpy(changed, messages, count * sizeof *changed);
    RC_TRY(rig->rigging->exchange(rig, changed, &count, err));
    rc_status status = count > 0 ? rig->inner->start(rig->inner, changed, count, err) : RC_OK;
    /* Our transport refuses a message without a match at once. NCCL would block. */
    return status == RC_FAILED ? RC_TIMEOUT : status;
}

static rc_status count_step(rc_transport *transport, rc_error *err) {
    rc_rig *rig = (rc_rig *)transport;
    rig->step++;
    return rig->inner->wait(rig->inner, err);
}

static rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    rc_rig *rig = rc_rigged(device)->rig;
    rig->backward = true;
    rig->step = 0;
    return rc_unrigged(device)->begin_backward(rc_unrigged(device), block, err);
}

static void replace_calls(rc_device *device, const rc_device *with) {
    device->copy_rows = with->copy_rows ? with->copy_rows : device->copy_rows;
    device->add = with->add ? with->add : device->add;
    device->forward = with->forward ? with->forward : device->forward;
    device->backward = with->backward ? with->backward : device->backward;
    device->begin_backward = begin_backward;
}

static rc_status run_on(rc_cluster *cluster, rc_rig *rig, rc_error *err) {
    int64_t ranks = rig->plan->c.ranks;
    rig->devices = rc_pool_alloc(&rig->pool, ranks, sizeof *rig->devices);
    rc_device **pointers = rc_pool_alloc(&rig->pool, ranks, sizeof(void *));
    if (!rig->devices || !pointers)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < ranks; rank++) {
        rig->devices[rank] = (rc_rigged_device){
            rc_forwarding_device_make(cluster->device(cluster, rank)), rig, rank, NULL};
        pointers[rank] = &rig->devices[rank].outer.device;
        replace_calls(pointers[rank], &rig->rigging->device);
    }
    rig->transport.transport.start = start;
    rig->transport.transport.wait = count_step;
    rc_forwarding_cluster faulty = rc_forwarding_cluster_make(cluster, pointers);
    faulty.cluster.transport = &rig->transport.transport;
    return rc_job_once(&faulty.cluster, rig->plan, rig->shards, err);
}

rc_status rc_rig_run(const rc_rigging *rigging, const rc_implementation *self, const rc_plan *plan,
                     const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    rc_rig rig = {.transport = *(rc_in_process *)cluster->transport,
                  .inner = cluster->transport,
                  .rigging = rigging,
                  .context = self->context,
                  .plan = plan,
                  .shards = shards};
    rc_status status = run_on(cluster, &rig, err);
    rc_pool_free(&rig.pool);
    cluster->close(cluster);
    return status;
}
