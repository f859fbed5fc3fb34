/* One rank of a ring by itself, to time its whole schedule on one device. Each message that it
 * receives is a copy on that device, in line with its blocks; its results mean nothing. */
#ifndef RC_ENGINE_SOLO_H
#define RC_ENGINE_SOLO_H

#include "reference/engine/backend.h"

/* `cluster` is for rc_job_create, and needs no closing. */
typedef struct {
    rc_cluster cluster;
    rc_transport transport;
    rc_cluster *host;
    void *filler; /* on the device */
    size_t filler_bytes;
} rc_solo;

/* Runs on rank 0's device of `host`, which it borrows. Messages repeat the bytes of `filler`, which
 * should look like real inputs: zeros would cost a GPU less power, and so less time. */
rc_status rc_solo_make(rc_cluster *host, int32_t ranks, int32_t rank, const void *filler,
                       size_t filler_bytes, rc_solo *solo, rc_error *err);

#endif
