#include "gpu/host/cluster.h"
#include "gpu/host/nccl_transport.h"

namespace rc_model {
namespace {

/* Pairs times head_dim. docs/gpu.md has the time that this much takes. */
constexpr double MAX_WORK = 4e9;

/* A tile costs as much with one pair in it as with all. */
constexpr double TILE_SIDE = 128;

/* Visible pairs, or about those of the tiles where short spans or small shards make that more. */
double pairs_computed(const rc_case *c) {
    auto holders = (double)rc_min(c->ranks, rc_case_tokens(c));
    double tiles = fmax((double)rc_case_rows(c) / TILE_SIDE, holders * holders / 2);
    return fmax(rc_mask_pairs(c), tiles * TILE_SIDE * TILE_SIDE * (double)c->heads);
}

rc_status takes(const rc_case *c, rc_error *err) {
    RC_TRY(cluster_takes(c, err));
    double work = pairs_computed(c) * (double)c->head_dim;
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
const rc_backend rc_families_cuda_model[] = {{"cuda-model/mma", cluster_probe, takes, open}};
const rc_rendezvous rc_rendezvous_cuda_model = {count_gpus, nccl_make_id, cluster_join};
