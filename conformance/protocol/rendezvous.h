/* Passes a ring's id from rank 0 to the other processes, through a folder that they share. */
#ifndef RC_PROTOCOL_RENDEZVOUS_H
#define RC_PROTOCOL_RENDEZVOUS_H

#include "gpu/backends.h"

/* Every rank calls this; `id` is rank 0's input and the others' output. A file that an earlier
 * launch left cannot mislead, and none is left after a success. */
rc_status rc_meet(const char *folder, int32_t ranks, int32_t rank, rc_ring_id *id, rc_error *err);

#endif
