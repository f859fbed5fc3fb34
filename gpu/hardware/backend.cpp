#include "gpu/host/cluster.h"
#include "gpu/host/nccl_transport.h"

using namespace rc_cuda;

template <rc_family FAMILY>
static constexpr rc_backend backend(const char *name) noexcept {
    return {name, [](rc_error *err) { return cluster_check_available(FAMILY, err); },
            [](const rc_case *c, rc_error *err) { return cluster_takes(FAMILY, c, err); },
            [](const rc_case *c, rc_cluster **cluster, rc_error *err) {
                return cluster_open(FAMILY, c, cluster, err);
            },
            FAMILY == RC_DETERMINISTIC};
}

const rc_backend rc_backend_cuda = backend<FASTEST>("cuda");
const rc_backend rc_families_cuda[] = {backend<RC_MMA>("cuda/mma"),
                                       backend<RC_HOPPER>("cuda/hopper"),
                                       backend<RC_DETERMINISTIC>("cuda/deterministic")};
const rc_rendezvous rc_rendezvous_cuda = {count_gpus, nccl_make_id, cluster_join, cluster_borrow,
                                          cluster_measure};

void rc_gpu_describe_cuda(rc_error *text) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    rc_error_set(text, "runtime %d.%d, ", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    if (driver == 0)
        rc_error_set(text, "%sno driver", text->message);
    else
        rc_error_set(text, "%sdriver for %d.%d", text->message, driver / 1000, driver % 1000 / 10);
}
