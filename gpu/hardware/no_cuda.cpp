/* Takes the place of the cuda backend in a build that had no CUDA toolkit. */
#include "gpu/contract.h"

namespace {

rc_status check_available(rc_error *err) {
    return RC_FAIL(err, RC_UNAVAILABLE,
                   "built without CUDA, which needs a toolkit of 12.4 or later");
}

rc_status takes(const rc_case *, rc_error *err) {
    return check_available(err);
}

rc_status open(const rc_case *, rc_cluster **cluster, rc_error *err) {
    *cluster = nullptr;
    return check_available(err);
}

rc_status count_gpus(int32_t *, rc_error *err) {
    return check_available(err);
}

rc_status make_id(rc_ring_id *, rc_error *err) {
    return check_available(err);
}

rc_status join(const rc_ring_id *, int32_t, int32_t, rc_cluster **cluster, rc_error *err) {
    return open(nullptr, cluster, err);
}

rc_status borrow(const rc_case *c, const rc_loan *, rc_cluster **cluster, rc_error *err) {
    return open(c, cluster, err);
}

rc_status measure(const rc_plan *, int32_t, size_t *, rc_error *err) {
    return check_available(err);
}

} // namespace

const rc_backend rc_backend_cuda = {"cuda", check_available, takes, open, false};
const rc_backend rc_families_cuda[] = {{"cuda/mma", check_available, takes, open, false},
                                       {"cuda/hopper", check_available, takes, open, false},
                                       {"cuda/deterministic", check_available, takes, open, true}};
const rc_rendezvous rc_rendezvous_cuda = {count_gpus, make_id, join, borrow, measure};

void rc_gpu_describe_cuda(rc_error *text) {
    check_available(text);
}

void rc_gpu_describe_nccl(rc_error *text) {
    rc_error_set(text, "none, for lack of CUDA");
}
