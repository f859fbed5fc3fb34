/* The NCCL functions that the transport calls, found at run time. */
#ifndef RC_GPU_HOST_NCCL_API_H
#define RC_GPU_HOST_NCCL_API_H

#include "gpu/platform.h"

#ifdef RC_GPU_MODEL
#include "gpu/model/nccl.h"
#else
#include <nccl.h>
#endif

namespace RC_PLATFORM {

struct NcclApi {
    decltype(&ncclGetUniqueId) get_unique_id;
    decltype(&ncclCommInitRankConfig) init_rank;
    decltype(&ncclCommGetAsyncError) get_async_error;
    decltype(&ncclCommFinalize) finalize;
    decltype(&ncclCommDestroy) destroy;
    decltype(&ncclCommAbort) abort;
    decltype(&ncclGetErrorString) get_error_string;
    decltype(&ncclGetLastError) get_last_error;
    decltype(&ncclGroupStart) group_start;
    decltype(&ncclGroupEnd) group_end;
    decltype(&ncclSend) send;
    decltype(&ncclRecv) receive;
    decltype(&ncclAllGather) all_gather;
    decltype(&ncclCommCount) count;
    decltype(&ncclCommUserRank) user_rank;
    decltype(&ncclCommCuDevice) gpu_of;
    ncclResult_t (*get_version)(int *version); /* the model has none */
};

/* RC_UNAVAILABLE, with the reason, if there is no usable NCCL. */
rc_status nccl_load(NcclApi *api, rc_error *err);

} // namespace RC_PLATFORM

#endif
