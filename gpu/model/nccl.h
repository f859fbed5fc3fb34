/* The part of NCCL that the transport uses, on the modelled machine. Ranks that are initialised in
 * one group count as one process. Nothing is buffered: a send holds its stream until it is met. */
#ifndef RC_GPU_MODEL_NCCL_H
#define RC_GPU_MODEL_NCCL_H

#include "gpu/model/runtime.h"

#define NCCL_CONFIG_INITIALIZER                                                                    \
    { 1, 0 }

namespace rc_model {

enum ncclResult_t { ncclSuccess, ncclInvalidUsage, ncclRemoteError, ncclInProgress };
enum ncclDataType_t { ncclUint8 };

struct ncclUniqueId {
    char internal[128];
};

struct ncclConfig_t {
    int blocking, maxCTAs;
};

using ncclComm_t = struct Comm *;

const char *ncclGetErrorString(ncclResult_t result);
const char *ncclGetLastError(ncclComm_t comm);
ncclResult_t ncclGetUniqueId(ncclUniqueId *id);

/* These belong in a group, which takes effect only after its communicators have been polled. */
ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config);
ncclResult_t ncclCommFinalize(ncclComm_t comm);
ncclResult_t ncclSend(const void *data, size_t bytes, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclRecv(void *data, size_t bytes, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream);

/* In place only. */
ncclResult_t ncclAllGather(const void *own, void *all, size_t bytes, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream);

ncclResult_t ncclCommCount(ncclComm_t comm, int *ranks);
ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank);
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *gpu);

ncclResult_t ncclGroupStart();
ncclResult_t ncclGroupEnd();

/* ncclRemoteError once a transfer has waited for a rank that is gone. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state);
ncclResult_t ncclCommDestroy(ncclComm_t comm);
ncclResult_t ncclCommAbort(ncclComm_t comm);

} // namespace rc_model

#endif
