/* Stand-ins that pass every call on. A fault replaces one of their functions. */
#ifndef RC_FAULTS_FORWARDING_H
#define RC_FAULTS_FORWARDING_H

#include "reference/engine/backend.h"

typedef struct {
    rc_device device;
    rc_device *inner;
} rc_forwarding_device;

rc_forwarding_device rc_forwarding_device_make(rc_device *inner);

/* The inner cluster with other devices, one per rank. Close the inner one, not this. */
typedef struct {
    rc_cluster cluster;
    rc_cluster *inner;
    rc_device *const *devices;
} rc_forwarding_cluster;

rc_forwarding_cluster rc_forwarding_cluster_make(rc_cluster *inner, rc_device *const *devices);

#endif
