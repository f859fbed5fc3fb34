#include "gpu/host/cluster.h"
#include "gpu/host/nccl_transport.h"

namespace rc_model {
namespace {

/* Visible pairs times head_dim. docs/gpu.md has the time that this much takes. */
constexpr double MAX_WORK = 4e9;

/* A tile costs as much with one key per query as with a hundred or so. */
constexpr double LEAST_KEYS_PER_QUERY = 128;

rc_status takes(const rc_case *c, rc_error *err) {
    RC_TRY(cluster_takes(c, err));
    double least_pairs = (double)(rc_case_rows(c) * c->heads) * LEAST_KEYS_PER_QUERY;
    double work = fmax(rc_mask_pairs(c), least_pairs) * (double)c->head_dim;
    if (work > MAX_WORK)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "too large for the CPU model: pairs x head_dim is %.1e, and it takes %.0e",
                       work, MAX_WORK);
    return RC_OK;
}

rc_status open(const rc_case *c, rc_cluster **cluster, rc_error *err) {
    power_on(c->seed);
    return cluster_open(c, cluster, err);
}

} // namespace
} // namespace rc_model

using namespace rc_model;

const rc_backend rc_backend_cuda_model = {"cuda-model", cluster_probe, takes, open};
const rc_rendezvous rc_rendezvous_cuda_model = {count_gpus, nccl_make_id, cluster_join};
