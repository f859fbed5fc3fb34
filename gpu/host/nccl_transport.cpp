#include "gpu/host/nccl_transport.h"

#include "gpu/host/nccl_api.h"

#include <cstring>
#include <initializer_list>

namespace RC_PLATFORM {
namespace {

static_assert(sizeof(rc_ring_id) == sizeof(ncclUniqueId));

/* CUDA blocks a launch, with no deadline, once a stream has a long backlog. So the host never runs
 * more than this many exchanges ahead, unless the stream is a caller's. */
constexpr int64_t MAX_BACKLOG = 32;

/* One local rank's end of the ring. */
struct Link {
    Device *device;
    ncclComm_t comm;
    cudaStream_t stream;
    cudaEvent_t computed, transferred;
    void *words; /* [ranks], for gather */
    bool exchanging;
};

struct Transport : rc_transport, Peers {
    rc_pool pool;
    NcclApi api;
    Watch *watch;
    Link *links;
    int64_t exchanges;

    Link *begin() const {
        return links;
    }
    Link *end() const {
        return links + local_ranks;
    }
};

rc_status nccl_status(const NcclApi &api, ncclResult_t result, rc_error *err) {
    if (result == ncclSuccess || result == ncclInProgress)
        return RC_OK;
    const char *detail = api.get_last_error(nullptr);
    return RC_FAIL(err, RC_FAILED, "NCCL failed: %s%s%s", api.get_error_string(result),
                   *detail ? ": " : "", detail);
}

/* Done when no communicator has a call in progress. */
rc_status poll_comms(void *transport, bool *done, rc_error *err) {
    const Transport &t = *(Transport *)transport;
    *done = true;
    for (const Link &link : t) {
        ncclResult_t state = ncclSuccess;
        RC_TRY(nccl_status(t.api, t.api.get_async_error(link.comm, &state), err));
        RC_TRY(nccl_status(t.api, state, err));
        *done = *done && state == ncclSuccess;
    }
    return RC_OK;
}

rc_status check_comms(Peers *peers, rc_error *err) {
    bool done;
    return poll_comms(static_cast<Transport *>(peers), &done, err);
}

void abort_comms(Peers *peers) {
    Transport &t = *static_cast<Transport *>(peers);
    for (Link &link : t)
        if (link.comm && !link.device->borrows) {
            t.api.abort(link.comm);
            link.comm = nullptr;
        }
}

/* Makes call(link, rank) for each local rank, in one group, and waits until NCCL has enqueued what
 * they ask for. Nothing may touch a link's stream before then. */
template <typename Call>
rc_status in_group(Transport &t, const char *what, Call call, rc_error *err) {
    RC_TRY(watch_check(t.watch, err));
    RC_TRY(nccl_status(t.api, t.api.group_start(), err));
    rc_status status = RC_OK;
    for (int32_t i = 0; i < t.local_ranks && status == RC_OK; i++) {
        status = device_select(t.links[i].device, err);
        if (status == RC_OK)
            status = nccl_status(t.api, call(t.links[i], t.first_local + i), err);
    }
    ncclResult_t ended = t.api.group_end();
    RC_TRY(watch_note(t.watch, status == RC_OK ? nccl_status(t.api, ended, err) : status));
    return watch_until(t.watch, poll_comms, &t, what, err);
}

/* Puts the calls behind the work that the exchanging links' devices have so far. */
template <typename Call>
rc_status exchange(Transport &t, Call call, rc_error *err) {
    bool catches_up = ++t.exchanges % MAX_BACKLOG == 0;
    for (const Link &link : t) {
        RC_TRY(device_select(link.device, err));
        if (catches_up && !link.device->borrows)
            RC_TRY(watch_stream(t.watch, link.stream, "NCCL's transfers", err));
        if (link.exchanging) {
            RC_TRY_CUDA(cudaEventRecord(link.computed, link.device->stream));
            RC_TRY_CUDA(cudaStreamWaitEvent(link.stream, link.computed, 0));
        }
    }
    return in_group(t, "NCCL to connect to the other ranks", call, err);
}

rc_status start(rc_transport *transport, const rc_message *messages, int64_t count, rc_error *err) {
    Transport &t = *static_cast<Transport *>(transport);
    const rc_message *next = messages, *end = messages + count;
    for (const rc_message *m = messages; m < end; m++)
        t.links[m->rank - t.first_local].exchanging = true;
    auto post = [&](const Link &link, int32_t rank) {
        for (; next < end && next->rank == rank; next++) {
            const rc_message &m = *next;
            ncclResult_t result =
                m.sends ? t.api.send(m.data, m.bytes, ncclUint8, m.peer, link.comm, link.stream)
                        : t.api.receive(m.data, m.bytes, ncclUint8, m.peer, link.comm, link.stream);
            if (result != ncclSuccess && result != ncclInProgress)
                return result;
        }
        return ncclSuccess;
    };
    return exchange(t, post, err);
}

rc_status wait(rc_transport *transport, rc_error *err) {
    for (Link &link : *static_cast<Transport *>(transport))
        if (link.exchanging) {
            link.exchanging = false;
            RC_TRY(device_select(link.device, err));
            RC_TRY_CUDA(cudaEventRecord(link.transferred, link.stream));
            RC_TRY_CUDA(cudaStreamWaitEvent(link.device->stream, link.transferred, 0));
        }
    return RC_OK;
}

rc_status gather(rc_transport *transport, uint64_t *words, rc_error *err) {
    Transport &t = *static_cast<Transport *>(transport);
    size_t bytes = gather_bytes(t.ranks);
    for (Link &link : t) {
        RC_TRY(link.device->copy(link.device, link.words, words, bytes, RC_TO_DEVICE, err));
        link.exchanging = true;
    }
    auto post = [&](const Link &link, int32_t rank) {
        return t.api.all_gather((uint64_t *)link.words + rank, link.words, sizeof *words, ncclUint8,
                                link.comm, link.stream);
    };
    RC_TRY(exchange(t, post, err));
    RC_TRY(wait(transport, err));
    for (const Link &link : t)
        RC_TRY(link.device->copy(link.device, words, link.words, bytes, RC_TO_HOST, err));
    return RC_OK;
}

rc_status link_open(Link &link, int32_t ranks, rc_error *err) {
    RC_TRY(device_select(link.device, err));
    /* First in line for free SMs, so that a transfer does not queue behind a whole grid. */
    int lowest, highest;
    RC_TRY_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    RC_TRY_CUDA(cudaStreamCreateWithPriority(&link.stream, cudaStreamNonBlocking, highest));
    RC_TRY_CUDA(cudaEventCreateWithFlags(&link.computed, cudaEventDisableTiming));
    RC_TRY_CUDA(cudaEventCreateWithFlags(&link.transferred, cudaEventDisableTiming));
    return link.device->alloc(link.device, gather_bytes(ranks), &link.words, err);
}

void link_close(const Link &link) {
    rc_error ignored;
    if (!link.stream || device_select(link.device, &ignored) != RC_OK)
        return;
    comes_to_rest(link.stream);
    cudaStreamDestroy(link.stream);
    for (cudaEvent_t event : {link.computed, link.transferred})
        if (event)
            cudaEventDestroy(event);
}

/* An abort could cut off what a peer has yet to receive, so a sound ring is flushed first. */
void leave_ring(Transport &t) {
    rc_error ignored;
    auto finalize = [&](const Link &link, int32_t) { return t.api.finalize(link.comm); };
    if (in_group(t, "NCCL to finish", finalize, &ignored) != RC_OK)
        return abort_comms(&t);
    for (const Link &link : t)
        t.api.destroy(link.comm);
}

rc_status join_ring(Transport &t, const rc_ring_id *id, rc_error *err) {
    for (Link &link : t)
        RC_TRY(link_open(link, t.ranks, err));
    ncclUniqueId unique_id;
    memcpy(&unique_id, id, sizeof unique_id);
    /* Only a non-blocking communicator can be aborted while it connects. */
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    for (Link &link : t)
        if (int spare = device_spare_sms(link.device))
            config.maxCTAs = spare;
    auto init = [&](Link &link, int32_t rank) {
        return t.api.init_rank(&link.comm, t.ranks, unique_id, rank, &config);
    };
    return in_group(t, "all ranks to join the ring", init, err);
}

rc_status allocate(const NcclApi &api, Membership membership, Device *devices,
                   rc_transport **transport, rc_error *err) {
    rc_pool pool = {};
    auto *t = (Transport *)rc_pool_alloc(&pool, 1, sizeof(Transport));
    auto *links = (Link *)rc_pool_zeros(&pool, membership.local_ranks, sizeof(Link));
    if (!t || !links) {
        rc_pool_free(&pool);
        return RC_OUT_OF_MEMORY(err);
    }
    const rc_transport seam = {
        membership.ranks, membership.first_local, membership.local_ranks, gather, start, wait};
    *t = {seam, {check_comms, abort_comms}, pool, api, devices->watch, links, 0};
    for (int32_t i = 0; i < t->local_ranks; i++)
        links[i].device = &devices[i];
    t->watch->peers = t;
    *transport = t;
    return RC_OK;
}

} // namespace

rc_status nccl_check_available(rc_error *err) {
    NcclApi api;
    return nccl_load(&api, err);
}

rc_status nccl_make_id(rc_ring_id *id, rc_error *err) {
    NcclApi api;
    ncclUniqueId unique_id;
    RC_TRY(nccl_load(&api, err));
    RC_TRY(nccl_status(api, api.get_unique_id(&unique_id), err));
    memcpy(id, &unique_id, sizeof unique_id);
    return RC_OK;
}

rc_status nccl_open(const rc_ring_id *id, Membership membership, Device *devices,
                    rc_transport **transport, rc_error *err) {
    NcclApi api;
    *transport = nullptr;
    RC_TRY(nccl_load(&api, err));
    RC_TRY(allocate(api, membership, devices, transport, err));
    return watch_note(devices->watch, join_ring(*static_cast<Transport *>(*transport), id, err));
}

rc_status nccl_borrow(void *comm, Device *device, rc_transport **transport, rc_error *err) {
    NcclApi api;
    Membership membership = {0, 0, 1};
    int gpu;
    *transport = nullptr;
    RC_TRY(nccl_load(&api, err));
    RC_TRY(nccl_status(api, api.count((ncclComm_t)comm, &membership.ranks), err));
    RC_TRY(nccl_status(api, api.user_rank((ncclComm_t)comm, &membership.first_local), err));
    RC_TRY(nccl_status(api, api.gpu_of((ncclComm_t)comm, &gpu), err));
    if (gpu != device->gpu)
        return RC_FAIL(err, RC_INVALID, "comm is on GPU %d, and GPU %d is current", gpu,
                       device->gpu);
    RC_TRY(allocate(api, membership, device, transport, err));
    Link &link = *static_cast<Transport *>(*transport)->links;
    link.comm = (ncclComm_t)comm;
    if (membership.ranks > 1)
        device_spare_sms(device);
    return link_open(link, membership.ranks, err);
}

void nccl_close(rc_transport *transport) {
    if (!transport)
        return;
    Transport &t = *static_cast<Transport *>(transport);
    if (!t.links->device->borrows)
        leave_ring(t);
    t.watch->peers = nullptr;
    for (const Link &link : t)
        link_close(link);
    rc_pool_free(&t.pool);
}

} // namespace RC_PLATFORM
