/* Takes the place of the NCCL transport in a build that had no nccl.h. */
#include "gpu/host/nccl_transport.h"

namespace rc_cuda {

rc_status nccl_check_available(rc_error *err) {
    return RC_FAIL(err, RC_UNAVAILABLE, "built without NCCL, as nccl.h was not found");
}

rc_status nccl_make_id(rc_ring_id *, rc_error *err) {
    return nccl_check_available(err);
}

rc_status nccl_open(const rc_ring_id *, Membership, Device *, rc_transport **transport,
                    rc_error *err) {
    *transport = nullptr;
    return nccl_check_available(err);
}

rc_status nccl_borrow(void *, Device *device, rc_transport **transport, rc_error *err) {
    return nccl_open(nullptr, {}, device, transport, err);
}

void nccl_close(rc_transport *) {}

} // namespace rc_cuda

void rc_gpu_describe_nccl(rc_error *text) {
    rc_cuda::nccl_check_available(text);
}
