/* The functions of rc_backend and rc_rendezvous. */
#ifndef RC_GPU_HOST_CLUSTER_H
#define RC_GPU_HOST_CLUSTER_H

#include "gpu/host/device.h"

namespace RC_PLATFORM {

rc_status count_gpus(int32_t *gpus, rc_error *err);
rc_status cluster_check_available(rc_family family, rc_error *err);
rc_status cluster_takes(rc_family family, const rc_case *c, rc_error *err);
rc_status cluster_open(rc_family family, const rc_case *c, rc_cluster **cluster, rc_error *err);
rc_status cluster_join(const rc_ring_id *id, int32_t ranks, int32_t rank, rc_cluster **cluster,
                       rc_error *err);
rc_status cluster_borrow(const rc_case *c, const rc_loan *loan, rc_cluster **cluster,
                         rc_error *err);
rc_status cluster_measure(const rc_plan *plan, int32_t rank, size_t *bytes, rc_error *err);

} // namespace RC_PLATFORM

#endif
