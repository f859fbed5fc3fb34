/* The public GPU ring on either platform, so that the tests can run it on the CPU model. */
#ifndef RC_LIBRARY_RING_H
#define RC_LIBRARY_RING_H

#include "gpu/backends.h"
#include "tools/library/boundary.h"

rc_status rc_api_workspace_bytes(const rc_rendezvous *platform, const ringcheck_case *c, int rank,
                                 size_t *bytes, rc_error *err);

rc_status rc_api_ring_create(const rc_rendezvous *platform, const ringcheck_case *c,
                             const ringcheck_gpu *gpu, ringcheck_ring **ring, rc_error *err);

#endif
