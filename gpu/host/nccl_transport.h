/* The ring's transport seam over NCCL. Each rank's transfers run on a stream of their own, under
 * its kernels. */
#ifndef RC_GPU_HOST_NCCL_TRANSPORT_H
#define RC_GPU_HOST_NCCL_TRANSPORT_H

#include "gpu/host/device.h"

namespace RC_PLATFORM {

/* This process's part of a ring. */
struct Membership {
    int32_t ranks, first_local, local_ranks;
};

/* RC_UNAVAILABLE, with the reason, if this build or machine has no NCCL. */
rc_status nccl_check_available(rc_error *err);

rc_status nccl_make_id(rc_ring_id *id, rc_error *err);

/* Borrows one device per local rank, each on a GPU of its own, and becomes the peers of their
 * watch. Close the transport even if this fails. */
rc_status nccl_open(const rc_ring_id *id, Membership membership, Device *devices,
                    rc_transport **transport, rc_error *err);

/* The same over a caller's communicator, which it never aborts or destroys. */
rc_status nccl_borrow(void *comm, Device *device, rc_transport **transport, rc_error *err);

/* All that the transport takes of a device's memory. */
inline size_t gather_bytes(int32_t ranks) {
    return ranks * sizeof(uint64_t);
}

/* After the devices have finished or failed, and before they are closed. Takes NULL. */
void nccl_close(rc_transport *transport);

} // namespace RC_PLATFORM

#endif
