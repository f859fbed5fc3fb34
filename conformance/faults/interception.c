#include "conformance/faults/interception.h"

#include "reference/engine/job.h"

#include <string.h>

static rc_status start(rc_transport *transport, const rc_message *messages, int64_t count,
                       rc_error *err) {
    rc_interception *interception = (rc_interception *)transport;
    if (!interception->overrides->exchange)
        return interception->inner->start(interception->inner, messages, count, err);
    rc_message *changed = rc_pool_alloc(&interception->pool, count, sizeof *changed);
    if (!changed)
        return RC_OUT_OF_MEMORY(err);
    memcpy(changed, messages, count * sizeof *changed);
    RC_TRY(interception->overrides->exchange(interception, changed, &count, err));
    rc_status status =
        count > 0 ? interception->inner->start(interception->inner, changed, count, err) : RC_OK;
    /* Our transport refuses a message without a match at once. NCCL would block. */
    return status == RC_FAILED ? RC_TIMEOUT : status;
}

static rc_status count_step(rc_transport *transport, rc_error *err) {
    rc_interception *interception = (rc_interception *)transport;
    interception->step++;
    return interception->inner->wait(interception->inner, err);
}

static rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    rc_interception *interception = rc_intercepted(device)->interception;
    interception->backward = true;
    interception->step = 0;
    return rc_inner_device(device)->begin_backward(rc_inner_device(device), block, err);
}

static void replace_calls(rc_device *device, const rc_device *with) {
    device->copy_rows = with->copy_rows ? with->copy_rows : device->copy_rows;
    device->add = with->add ? with->add : device->add;
    device->forward = with->forward ? with->forward : device->forward;
    device->backward = with->backward ? with->backward : device->backward;
    device->begin_backward = begin_backward;
}

static rc_status run_on(rc_cluster *cluster, rc_interception *interception, rc_error *err) {
    int64_t ranks = interception->plan->c.ranks;
    interception->devices =
        rc_pool_alloc(&interception->pool, ranks, sizeof *interception->devices);
    rc_device **pointers = rc_pool_alloc(&interception->pool, ranks, sizeof(void *));
    if (!interception->devices || !pointers)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < ranks; rank++) {
        interception->devices[rank] = (rc_intercepted_device){
            rc_forwarding_device_make(cluster->device(cluster, rank)), interception, rank, NULL};
        pointers[rank] = &interception->devices[rank].outer.device;
        replace_calls(pointers[rank], &interception->overrides->device);
    }
    interception->transport.transport.start = start;
    interception->transport.transport.wait = count_step;
    rc_forwarding_cluster faulty = rc_forwarding_cluster_make(cluster, pointers);
    faulty.cluster.transport = &interception->transport.transport;
    return rc_job_once(&faulty.cluster, interception->plan, interception->shards, err);
}

rc_status rc_interception_run(const rc_overrides *overrides, const rc_implementation *self,
                              const rc_plan *plan, const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    rc_interception interception = {.transport = *(rc_in_process *)cluster->transport,
                                    .inner = cluster->transport,
                                    .overrides = overrides,
                                    .context = self->context,
                                    .plan = plan,
                                    .shards = shards};
    rc_status status = run_on(cluster, &interception, err);
    rc_pool_free(&interception.pool);
    cluster->close(cluster);
    return status;
}
