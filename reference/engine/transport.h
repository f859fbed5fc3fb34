/* The ring's second seam: how ranks exchange buffers. One transport serves all the ranks that this
 * process holds, its local ranks, which are consecutive. */
#ifndef RC_ENGINE_TRANSPORT_H
#define RC_ENGINE_TRANSPORT_H

#include "reference/engine/device.h"

/* One end of a transfer. There are no tags: within an exchange, the nth send from a to b meets b's
 * nth receive from a. */
typedef struct {
    bool sends;
    int32_t rank; /* local */
    int32_t peer; /* never `rank` */
    void *data;   /* on the rank's device */
    size_t bytes; /* never 0 */
} rc_message;

/* An implementation makes this the first member of its own struct. */
typedef struct rc_transport rc_transport;
struct rc_transport {
    int32_t ranks; /* in the whole ring */
    int32_t first_local, local_ranks;

    /* Fills in the other ranks' entries of words[ranks], given the local ones. Blocks. */
    rc_status (*gather)(rc_transport *transport, uint64_t *words, rc_error *err);

    /* Starts an exchange of count > 0 messages, sorted by rank, behind the work that their devices
     * have been given so far. Later work may overlap it. */
    rc_status (*start)(rc_transport *transport, const rc_message *messages, int64_t count,
                       rc_error *err);

    /* Puts the devices' later work behind the exchange that was started last. */
    rc_status (*wait)(rc_transport *transport, rc_error *err);
};

#endif
