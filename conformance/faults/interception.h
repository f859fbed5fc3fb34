/* The CPU ring with some calls to its devices or its transport replaced. */
#ifndef RC_FAULTS_INTERCEPTION_H
#define RC_FAULTS_INTERCEPTION_H

#include "conformance/faults/forwarding.h"
#include "conformance/suite/trial.h"
#include "reference/engine/in_process.h"

typedef struct rc_interception rc_interception;

/* The replacements. Each may be NULL, which leaves that call alone. */
typedef struct {
    rc_device device; /* copy_rows, add, forward and backward; each gets an rc_intercepted_device */

    /* Changes or removes messages of an exchange that is about to start. */
    rc_status (*exchange)(rc_interception *interception, rc_message *messages, int64_t *count,
                          rc_error *err);
} rc_overrides;

typedef struct {
    rc_forwarding_device outer;
    rc_interception *interception;
    int32_t rank;
    void *kept; /* the fault's own; starts as NULL */
} rc_intercepted_device;

struct rc_interception {
    rc_in_process transport; /* a copy of the cluster's own, with another `start` and `wait` */
    rc_transport *inner;
    const rc_overrides *overrides;
    const void *context; /* the implementation's */
    const rc_plan *plan;
    const rc_tensors *shards;
    rc_intercepted_device *devices; /* by rank */
    rc_pool pool;                   /* lives as long as the run */
    bool backward;
    int32_t step; /* of a block or of keys in transit, counted by the exchanges of this pass */
};

static inline rc_intercepted_device *rc_intercepted(rc_device *device) {
    return (rc_intercepted_device *)device;
}

/* The device that does the work. */
static inline rc_device *rc_inner_device(rc_device *device) {
    return rc_intercepted(device)->outer.inner;
}

/* One forward and backward. An exchange in which some message has no match ends in RC_TIMEOUT. */
rc_status rc_interception_run(const rc_overrides *overrides, const rc_implementation *self,
                              const rc_plan *plan, const rc_tensors *shards, rc_error *err);

#endif
