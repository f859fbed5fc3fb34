/* The CPU ring with some calls to its devices or its transport replaced. */
#ifndef RC_FAULTS_RIG_H
#define RC_FAULTS_RIG_H

#include "conformance/faults/forwarding.h"
#include "conformance/suite/trial.h"
#include "reference/engine/in_process.h"

typedef struct rc_rig rc_rig;

/* The replacements. Each may be NULL, which leaves that call alone. */
typedef struct {
    rc_device device; /* copy_rows, add, forward and backward; each gets an rc_rigged_device */

    /* Changes or removes messages of an exchange that is about to start. */
    rc_status (*exchange)(rc_rig *rig, rc_message *messages, int64_t *count, rc_error *err);
} rc_rigging;

typedef struct {
    rc_forwarding_device outer;
    rc_rig *rig;
    int32_t rank;
    void *kept; /* the fault's own; starts as NULL */
} rc_rigged_device;

struct rc_rig {
    rc_in_process transport; /* a copy of the cluster's own, with another `start` and `wait` */
    rc_transport *inner;
    const rc_rigging *rigging;
    const void *context; /* the implementation's */
    const rc_plan *plan;
    const rc_tensors *shards;
    rc_rigged_device *devices; /* by rank */
    rc_pool pool;              /* lives as long as the run */
    bool backward;
    int32_t step; /* of a block or of keys in transit, counted by the exchanges of this pass */
};

static inline rc_rigged_device *rc_rigged(rc_device *device) {
    return (rc_rigged_device *)device;
}

/* The device that does the work. */
static inline rc_device *rc_unrigged(rc_device *device) {
    return rc_rigged(device)->outer.inner;
}

/* One forward and backward. An exchange in which some message has no match ends in RC_TIMEOUT. */
rc_status rc_rig_run(const rc_rigging *rigging, const rc_implementation *self, const rc_plan *plan,
                     const rc_tensors *shards, rc_error *err);

#endif
