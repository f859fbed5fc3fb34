/* NCCL is large and is installed apart from the toolkit, so the program does not link to it. */
#include "gpu/host/nccl_api.h"

#include <cstdlib>
#include <dlfcn.h>

namespace rc_cuda {

rc_status nccl_load(NcclApi *api, rc_error *err) {
    const char *chosen = getenv("RINGCHECK_NCCL");
    const char *path = chosen && *chosen ? chosen : "libnccl.so.2";
    /* Never closed: NCCL's threads may outlive its communicators. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "NCCL did not load (%s); set RINGCHECK_NCCL to the path of libnccl.so.2",
                       dlerror());
    const char *missing = nullptr;
    auto find = [&](auto &function, const char *name) {
        function = (decltype(+function))dlsym(library, name);
        if (!function)
            missing = name;
    };
    find(api->get_unique_id, "ncclGetUniqueId");
    find(api->init_rank, "ncclCommInitRankConfig");
    find(api->get_async_error, "ncclCommGetAsyncError");
    find(api->finalize, "ncclCommFinalize");
    find(api->destroy, "ncclCommDestroy");
    find(api->abort, "ncclCommAbort");
    find(api->get_error_string, "ncclGetErrorString");
    find(api->get_last_error, "ncclGetLastError");
    find(api->group_start, "ncclGroupStart");
    find(api->group_end, "ncclGroupEnd");
    find(api->send, "ncclSend");
    find(api->receive, "ncclRecv");
    find(api->all_gather, "ncclAllGather");
    find(api->count, "ncclCommCount");
    find(api->user_rank, "ncclCommUserRank");
    find(api->gpu_of, "ncclCommCuDevice");
    find(api->get_version, "ncclGetVersion");
    if (missing)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "%s has no %s; set RINGCHECK_NCCL to the path of a recent libnccl.so.2",
                       path, missing);
    return RC_OK;
}

} // namespace rc_cuda

void rc_gpu_describe_nccl(rc_error *text) {
    rc_cuda::NcclApi api;
    int version = 0;
    if (rc_cuda::nccl_load(&api, text) != RC_OK)
        return;
    api.get_version(&version);
    rc_error_set(text, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}
