/* The other side of the protocol: our own ring as a runner. */
#ifndef RC_PROTOCOL_SERVE_H
#define RC_PROTOCOL_SERVE_H

#include "gpu/backends.h"

typedef struct {
    const rc_backend *backend;
    int32_t processes; /* 1, or the cases' number of ranks */

    /* With one, this process is `rank` alone. With NULL it is all the ranks. */
    const rc_rendezvous *rendezvous;
    int32_t rank;
} rc_server;

typedef struct {
    int64_t answered, refused;
} rc_served;

/* Takes the runs in `folder` in name order, and replaces this process's earlier answers. It stops
 * at a run that goes wrong, with RC_FAILED and an error file. */
rc_status rc_serve(const rc_server *server, const char *folder, rc_served *served, rc_error *err);

#endif
