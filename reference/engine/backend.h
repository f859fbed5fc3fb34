/* A backend: a way to get devices and a transport for a case's ranks. */
#ifndef RC_ENGINE_BACKEND_H
#define RC_ENGINE_BACKEND_H

#include "reference/engine/transport.h"

/* For people: "4 ranks on one NVIDIA H100, in-process transport". */
typedef char rc_description[128];

/* The local ranks' devices and their transport. An implementation makes this the first member of
 * its own struct. */
typedef struct rc_cluster rc_cluster;
struct rc_cluster {
    rc_description description;
    rc_transport *transport;
    rc_device *(*device)(rc_cluster *cluster, int32_t rank);

    /* Waits for all work and transfers. An error or a missed deadline ends in a message. */
    rc_status (*finish)(rc_cluster *cluster, rc_error *err);

    /* Frees everything, the devices' memory too. Never hangs, even after a failure. */
    void (*close)(rc_cluster *cluster);
};

typedef struct {
    const char *name;

    /* RC_UNAVAILABLE, with the reason, if this machine or build cannot run the backend at all. */
    rc_status (*check_available)(rc_error *err);

    /* RC_UNAVAILABLE, with the reason, if the backend lacks this case. */
    rc_status (*takes)(const rc_case *c, rc_error *err);

    /* A cluster that holds all the ranks of a case that it takes. */
    rc_status (*open)(const rc_case *c, rc_cluster **cluster, rc_error *err);

    /* Whether it promises the same bits from every pass over the same inputs. */
    bool deterministic;
} rc_backend;

#endif
