/* The ring engine: it takes this process's ranks through each step together. */
#ifndef RC_ENGINE_RING_H
#define RC_ENGINE_RING_H

#include "reference/engine/rank.h"

typedef struct {
    rc_transport *transport;
    rc_rank *ranks; /* the transport's local ranks */
    int32_t steps;
    rc_message *messages;
} rc_ring;

/* `plans` and `devices` have one entry per local rank. Fails on every rank, before any transfer,
 * unless all ranks of the ring have the same case. The ring lives in the pool and on the devices,
 * and borrows the rest. Set each rank's tensors before a pass. */
rc_status rc_ring_make(rc_transport *transport, const rc_plan *const *plans,
                       rc_device *const *devices, rc_pool *pool, rc_ring *ring, rc_error *err);

/* Gives the devices and the transport one pass, and neither allocates nor waits. The backward
 * reads the out and lse of the forward. */
rc_status rc_ring_pass(const rc_ring *ring, rc_pass pass, rc_error *err);

#endif
