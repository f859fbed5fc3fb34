#include "gpu/model/nccl.h"

#include "gpu/host/nccl_api.h"
#include "gpu/model/text.h"
#include "gpu/model/transfers.h"

#include <cstring>

namespace rc_model {
namespace {

/* NCCL's state in the process, guarded by Call. */
struct Library {
    uint64_t serial = 0; /* for ids and groups */
    std::map<uint64_t, std::weak_ptr<Clique>> cliques;
    std::map<Comm *, std::shared_ptr<Comm>> live;
};

Library &library() {
    static Library the_library;
    return the_library;
}

/* The calling thread's. */
struct Group {
    int depth = 0;
    uint64_t serial = 0;
    std::vector<Comm *> comms;
};

Group &group() {
    thread_local Group the_group;
    return the_group;
}

ncclResult_t refuse(Machine &m, const std::string &why) {
    return m.refuse(why) ? ncclInvalidUsage : ncclSuccess;
}

ncclResult_t check_live(Machine &m, Comm *comm) {
    return refuse(m, library().live.count(comm) ? "" : "a communicator that is not alive");
}

/* Adds a call on this communicator to the group. */
ncclResult_t enlist(Machine &m, Comm *comm) {
    if (check_live(m, comm))
        return ncclInvalidUsage;
    if (group().depth == 0)
        return refuse(m, "an NCCL call outside a group");
    if (comm->busy)
        return refuse(m, "a call on a communicator whose last call is still in progress");
    if (comm->finalized || comm->lost_peer)
        return refuse(m, "a call on a communicator that is finalized or has failed");
    group().comms.push_back(comm);
    return ncclSuccess;
}

ncclResult_t post(Machine &m, Comm *comm, Stream *stream, const End &end) {
    if (enlist(m, comm) || m.check(stream, comm->gpu))
        return ncclInvalidUsage;
    if (end.peer < 0 || end.peer >= (int)comm->clique->members.size())
        return refuse(m, text("a transfer with rank ", end.peer, ", which does not exist"));
    if (!comm->posted.empty() && comm->stream != stream)
        return refuse(m, "a group with two streams for one communicator");
    comm->stream = stream;
    comm->posted.push_back(end);
    return ncclSuccess;
}

ncclResult_t release(Machine &m, Comm *comm) {
    if (!library().live.count(comm))
        return check_live(m, comm);
    comm->gone = true;
    library().live.erase(comm);
    return ncclSuccess;
}

} // namespace

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclRemoteError ? "a remote rank has gone" : "invalid usage";
}

const char *ncclGetLastError(ncclComm_t) {
    return cudaGetErrorString(cudaErrorRefused);
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    Call call;
    uint64_t serial = ++library().serial;
    *id = {};
    memcpy(id, &serial, sizeof serial);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
    Call call;
    if (config->blocking || group().depth == 0)
        return refuse(call.machine, "a communicator that blocks, or that is made outside a group");
    uint64_t serial;
    memcpy(&serial, &id, sizeof serial);
    std::shared_ptr<Clique> clique = library().cliques[serial].lock();
    if (!clique) {
        library().cliques[serial] = clique = std::make_shared<Clique>();
        clique->members.resize(ranks);
    }
    if (ranks != (int)clique->members.size() || rank < 0 || rank >= ranks)
        return refuse(call.machine, text("rank ", rank, " of ", ranks, " joins a ring of ",
                                         clique->members.size()));
    for (const std::weak_ptr<Comm> &member : clique->members)
        if (auto other = member.lock(); other && (other->rank == rank || other->gpu == call.gpu))
            return refuse(call.machine, text("ranks ", other->rank, " and ", rank,
                                             " have the same number or the same GPU"));
    auto made = std::make_shared<Comm>();
    made->clique = clique;
    made->rank = rank;
    made->gpu = call.gpu;
    made->process = group().serial;
    clique->members[rank] = library().live[made.get()] = made;
    clique->joined++;
    *comm = made.get();
    return ncclInProgress;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    Call call;
    if (enlist(call.machine, comm))
        return ncclInvalidUsage;
    comm->finalized = true;
    return ncclInProgress;
}

ncclResult_t ncclSend(const void *data, size_t bytes, ncclDataType_t, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return post(Call().machine, comm, stream, {true, false, peer, data, bytes});
}

ncclResult_t ncclRecv(void *data, size_t bytes, ncclDataType_t, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return post(Call().machine, comm, stream, {false, false, peer, data, bytes});
}

ncclResult_t ncclAllGather(const void *own, void *all, size_t bytes, ncclDataType_t,
                           ncclComm_t comm, cudaStream_t stream) {
    Call call;
    Machine &m = call.machine;
    if (enlist(m, comm))
        return ncclInvalidUsage;
    if (own != (char *)all + comm->rank * bytes)
        return refuse(m, "an all-gather that is not in place");
    for (int peer = 0; peer < (int)comm->clique->members.size(); peer++)
        if (peer != comm->rank &&
            (post(m, comm, stream, {true, true, peer, own, bytes}) ||
             post(m, comm, stream, {false, true, peer, (char *)all + peer * bytes, bytes})))
            return ncclInvalidUsage;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *ranks) {
    Call call;
    if (check_live(call.machine, comm))
        return ncclInvalidUsage;
    *ranks = (int)comm->clique->members.size();
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank) {
    Call call;
    if (check_live(call.machine, comm))
        return ncclInvalidUsage;
    *rank = comm->rank;
    return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *gpu) {
    Call call;
    if (check_live(call.machine, comm))
        return ncclInvalidUsage;
    *gpu = comm->gpu;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
    Call call;
    if (group().depth++ == 0)
        group().serial = ++library().serial;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    Call call;
    if (group().depth == 0)
        return refuse(call.machine, "ncclGroupEnd without ncclGroupStart");
    if (--group().depth > 0)
        return ncclSuccess;
    for (Comm *comm : std::exchange(group().comms, {}))
        comm->busy = true;
    return call.machine.status() ? ncclInvalidUsage : ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    Call call;
    Machine &m = call.machine;
    if (check_live(m, comm))
        return ncclInvalidUsage;
    bool all_joined = comm->clique->joined >= comm->clique->members.size();
    if (comm->busy && all_joined && m.random.below(2) == 0) {
        comm->busy = false;
        if (!comm->posted.empty())
            enqueue_transfers(m, library().live[comm]);
    }
    *state = comm->lost_peer ? ncclRemoteError : comm->busy ? ncclInProgress : ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    Call call;
    if (library().live.count(comm) && (comm->busy || !comm->finalized))
        call.machine.refuse("ncclCommDestroy before ncclCommFinalize has ended, which could block");
    return release(call.machine, comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    return release(Call().machine, comm);
}

rc_status nccl_load(NcclApi *api, rc_error *) {
    *api = {ncclGetUniqueId,
            ncclCommInitRankConfig,
            ncclCommGetAsyncError,
            ncclCommFinalize,
            ncclCommDestroy,
            ncclCommAbort,
            ncclGetErrorString,
            ncclGetLastError,
            ncclGroupStart,
            ncclGroupEnd,
            ncclSend,
            ncclRecv,
            ncclAllGather,
            ncclCommCount,
            ncclCommUserRank,
            ncclCommCuDevice,
            nullptr};
    return RC_OK;
}

} // namespace rc_model
