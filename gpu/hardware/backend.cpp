#include "gpu/host/cluster.h"
#include "gpu/host/nccl_transport.h"

using namespace rc_cuda;

template <rc_family FAMILY>
static constexpr rc_backend backend(const char *name) noexcept {
    return {name, [](rc_error *err) { return cluster_probe(FAMILY, err); }, cluster_takes,
            [](const rc_case *c, rc_cluster **cluster, rc_error *err) {
                return cluster_open(FAMILY, c, cluster, err);
            },
            FAMILY == RC_DETERMINISTIC};
}

const rc_backend rc_backend_cuda = backend<FASTEST>("cuda");
const rc_backend rc_families_cuda[] = {backend<RC_MMA>("cuda/mma"),
                                       backend<RC_HOPPER>("cuda/hopper"),
                                       backend<RC_DETERMINISTIC>("cuda/deterministic")};
const rc_rendezvous rc_rendezvous_cuda = {count_gpus, nccl_make_id, cluster_join};
