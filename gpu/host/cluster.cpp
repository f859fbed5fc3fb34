#include "gpu/host/cluster.h"

#include "gpu/host/nccl_transport.h"

#include <cinttypes>
#include <cstdio>

namespace RC_PLATFORM {
namespace {

/* A device per local rank and NCCL, or one device for all and the in-process transport. */
struct Cluster : rc_cluster {
    rc_pool pool;
    Watch watch;
    Device *devices;
    int32_t device_count;
    rc_transport *nccl;
    rc_in_process in_process;
};

Cluster *own(rc_cluster *cluster) {
    return static_cast<Cluster *>(cluster);
}

rc_device *device_of(rc_cluster *cluster, int32_t rank) {
    return &own(cluster)->devices[own(cluster)->nccl ? rank - cluster->transport->first_local : 0];
}

rc_status finish(rc_cluster *cluster, rc_error *err) {
    for (int32_t i = 0; i < own(cluster)->device_count; i++)
        RC_TRY(device_finish(&own(cluster)->devices[i], err));
    return RC_OK;
}

void close(rc_cluster *cluster) {
    Cluster *c = own(cluster);
    rc_error ignored;
    if (c->nccl)
        watch_note(&c->watch, finish(c, &ignored));
    nccl_close(c->nccl);
    for (int32_t i = 0; i < c->device_count; i++)
        device_close(&c->devices[i]);
    rc_pool_free(&c->pool);
}

rc_status describe(Cluster *c, int32_t gpus, rc_error *err) {
    cudaDeviceProp gpu;
    RC_TRY_CUDA(cudaGetDeviceProperties(&gpu, c->devices->gpu));
    const rc_transport *t = c->transport;
    char *text = c->description;
    size_t size = sizeof c->description;
    if (t->ranks == 1)
        snprintf(text, size, "1 rank on one %.64s", gpu.name);
    else if (!c->nccl)
        snprintf(text, size, "%d ranks on one %.64s, in-process transport%s", t->ranks, gpu.name,
                 t->ranks <= gpus ? " for lack of NCCL" : "");
    else if (t->local_ranks == t->ranks)
        snprintf(text, size, "%d ranks, each on its own %.64s, NCCL", t->ranks, gpu.name);
    else
        snprintf(text, size, "rank %d of %d on %.64s, NCCL", t->first_local, t->ranks, gpu.name);
    return RC_OK;
}

rc_status set_up(Cluster *c, rc_family family, const rc_ring_id *id, Membership members,
                 int32_t gpus, rc_error *err) {
    RC_TRY(watch_make(&c->watch, err));
    for (int32_t i = 0; i < c->device_count; i++)
        RC_TRY(
            device_open(&c->devices[i], (members.first_local + i) % gpus, family, &c->watch, err));
    if (id)
        RC_TRY(nccl_open(id, members, c->devices, &c->nccl, err));
    else
        c->in_process = rc_in_process_make(c->devices, members.ranks);
    c->transport = id ? c->nccl : &c->in_process.transport;
    return describe(c, gpus, err);
}

rc_status take_loan(Cluster *c, const rc_loan &loan, rc_error *err) {
    RC_TRY(watch_make(&c->watch, err));
    RC_TRY(device_borrow(c->devices, loan, &c->watch, err));
    if (loan.comm)
        RC_TRY(nccl_borrow(loan.comm, c->devices, &c->nccl, err));
    else
        c->in_process = rc_in_process_make(c->devices, 1);
    c->transport = loan.comm ? c->nccl : &c->in_process.transport;
    return describe(c, 1, err);
}

template <typename Fill>
rc_status allocate(int32_t count, Fill fill, rc_cluster **cluster, rc_error *err) {
    rc_pool pool = {};
    auto *c = (Cluster *)rc_pool_alloc(&pool, 1, sizeof(Cluster));
    auto *devices = (Device *)rc_pool_zeros(&pool, count, sizeof(Device));
    if (!c || !devices) {
        rc_pool_free(&pool);
        return RC_OUT_OF_MEMORY(err);
    }
    *c = {{"", nullptr, device_of, finish, close}, pool, {}, devices, count, nullptr, {}};
    rc_status status = fill(c);
    if (status == RC_OK)
        *cluster = c;
    else
        close(c);
    return status;
}

/* With no id, all ranks share the first GPU. */
rc_status create(rc_family family, const rc_ring_id *id, Membership members, int32_t gpus,
                 rc_cluster **cluster, rc_error *err) {
    auto fill = [&](Cluster *c) { return set_up(c, family, id, members, gpus, err); };
    return allocate(id ? members.local_ranks : 1, fill, cluster, err);
}

} // namespace

rc_status count_gpus(int32_t *gpus, rc_error *err) {
    cudaError_t error = cudaGetDeviceCount(gpus);
    if (error == cudaErrorInsufficientDriver)
        return RC_FAIL(err, RC_UNAVAILABLE, "no NVIDIA driver, or one too old for this build");
    if (error != cudaSuccess)
        return RC_FAIL(err, RC_UNAVAILABLE, "no usable GPU: %s", cudaGetErrorString(error));
    if (*gpus == 0)
        return RC_FAIL(err, RC_UNAVAILABLE, "no GPU");
    return RC_OK;
}

rc_status cluster_check_available(rc_family family, rc_error *err) {
    Watch watch;
    RC_TRY(watch_make(&watch, err));
    int32_t gpus;
    RC_TRY(count_gpus(&gpus, err));
    return settle_family(&family, 0, err);
}

rc_status cluster_takes(rc_family family, const rc_case *c, rc_error *err) {
    const KernelKey kernel_key = kernel_key_of(c);
    char sizes[64];
    snprintf(sizes, sizeof sizes,
             kernel_key.v_head_dim == kernel_key.head_dim ? "head_dim %d"
                                                          : "head_dim %d and v_head_dim %d",
             kernel_key.head_dim, kernel_key.v_head_dim);
    if (!mma_takes(kernel_key))
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "the GPU kernels take bf16 or fp16 with head sizes that are multiples of 8, "
                       "not %s with %s",
                       rc_dtype_names[c->dtype], sizes);
    if (family != FASTEST && family != RC_MMA && !hopper_takes(kernel_key))
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "this family's GPU kernels take one head size, 64 or 128; %s needs mma",
                       sizes);
    return RC_OK;
}

rc_status cluster_open(rc_family family, const rc_case *c, rc_cluster **cluster, rc_error *err) {
    int32_t gpus, ranks = (int32_t)c->ranks;
    rc_ring_id id;
    *cluster = nullptr;
    RC_TRY(cluster_takes(family, c, err));
    RC_TRY(count_gpus(&gpus, err));
    bool spreads = ranks > 1 && ranks <= gpus && nccl_check_available(err) == RC_OK;
    if (spreads)
        RC_TRY(nccl_make_id(&id, err));
    return create(family, spreads ? &id : nullptr, {ranks, 0, ranks}, gpus, cluster, err);
}

rc_status cluster_join(const rc_ring_id *id, int32_t ranks, int32_t rank, rc_cluster **cluster,
                       rc_error *err) {
    int32_t gpus;
    *cluster = nullptr;
    if (rank < 0 || rank >= ranks || ranks > RC_MAX_RANKS)
        return RC_FAIL(err, RC_INVALID,
                       "no rank %d in a ring of %d; ranks count from 0, and a ring has %d at most",
                       rank, ranks, RC_MAX_RANKS);
    RC_TRY(count_gpus(&gpus, err));
    return create(FASTEST, id, {ranks, rank, 1}, gpus, cluster, err);
}

rc_status cluster_borrow(const rc_case *c, const rc_loan *loan, rc_cluster **cluster,
                         rc_error *err) {
    int32_t gpus;
    *cluster = nullptr;
    RC_TRY(cluster_takes(FASTEST, c, err));
    RC_TRY(count_gpus(&gpus, err));
    if (!loan->comm && c->ranks > 1)
        return RC_FAIL(err, RC_INVALID, "comm is NULL, and the case has %" PRId64 " ranks",
                       c->ranks);
    return allocate(
        1, [&](Cluster *made) { return take_loan(made, *loan, err); }, cluster, err);
}

rc_status cluster_measure(const rc_plan *plan, int32_t rank, size_t *bytes, rc_error *err) {
    int32_t gpus;
    Device device;
    void *words;
    RC_TRY(cluster_takes(FASTEST, &plan->c, err));
    RC_TRY(count_gpus(&gpus, err));
    RC_TRY(device_for_measuring(&device, err));
    RC_TRY(device.alloc(&device, gather_bytes((int32_t)plan->c.ranks), &words, err));
    rc_pool pool = {};
    rc_rank unused;
    rc_status status = rc_rank_make(plan, rank, &device, &pool, &unused, err);
    rc_pool_free(&pool);
    *bytes = device.bytes_taken;
    return status;
}

} // namespace RC_PLATFORM
