#include "gpu/host/cluster.h"
#include "gpu/host/nccl_transport.h"

namespace rc_model {
namespace {

/* Pairs times head_dim. docs/gpu.md has the time that this much takes. */
constexpr double MAX_WORK = 4e9;

/* A tile costs as much with one pair in it as with all. */
constexpr double TILE_SIDE = 128;

/* Smaller heads are filled up to this with zeros. */
constexpr int NARROWEST = 64;

/* Visible pairs, or about those of the tiles where short spans or small shards make that more. */
double pairs_computed(const rc_case *c) {
    auto holders = (double)rc_min(c->ranks, rc_case_tokens(c));
    double tiles = fmax((double)rc_case_rows(c) / TILE_SIDE, holders * holders / 2);
    return fmax(rc_mask_pairs(c, true), tiles * TILE_SIDE * TILE_SIDE * (double)c->heads);
}

template <rc_family FAMILY>
rc_status takes(const rc_case *c, rc_error *err) {
    RC_TRY(cluster_takes(FAMILY, c, err));
    double work =
        pairs_computed(c) * (double)rc_max(rc_max(c->head_dim, rc_case_v_head_dim(c)), NARROWEST);
    if (work > MAX_WORK)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "too large for the CPU model: pairs x head_dim is %.1e, and it takes %.0e",
                       work, MAX_WORK);
    return RC_OK;
}

/* Whichever GPU the last case left, `open` can pick one that has the family. */
rc_status check_available(rc_error *err) {
    return cluster_check_available(FASTEST, err);
}

template <rc_family FAMILY>
rc_status open(const rc_case *c, rc_cluster **cluster, rc_error *err) {
    bool needs_hopper = FAMILY != FASTEST && FAMILY != RC_MMA;
    power_on(needs_hopper ? (uint64_t)c->seed * CHIP_KINDS : c->seed);
    return cluster_open(FAMILY, c, cluster, err);
}

} // namespace
} // namespace rc_model

using namespace rc_model;

const rc_backend rc_backend_cuda_model = {"cuda-model", check_available, takes<FASTEST>,
                                          open<FASTEST>, false};
const rc_backend rc_families_cuda_model[] = {
    {"cuda-model/mma", check_available, takes<RC_MMA>, open<RC_MMA>, false},
    {"cuda-model/hopper", check_available, takes<RC_HOPPER>, open<RC_HOPPER>, false},
    {"cuda-model/deterministic", check_available, takes<RC_DETERMINISTIC>, open<RC_DETERMINISTIC>,
     true}};
const rc_rendezvous rc_rendezvous_cuda_model = {count_gpus, nccl_make_id, cluster_join,
                                                cluster_borrow, cluster_measure};
