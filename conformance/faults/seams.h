/* Faults are planted from outside, at the seams of the CPU ring, which has no switch for any of
 * them. These are the seams of its plan; rig.h has those of its devices and transport. */
#ifndef RC_FAULTS_SEAMS_H
#define RC_FAULTS_SEAMS_H

#include "conformance/suite/trial.h"

#include <jansson.h>

/* The `run` of an rc_implementation. */
typedef rc_status rc_fault(const rc_implementation *self, const rc_plan *plan,
                           const rc_tensors *shards, rc_error *err);

/* Changes a copy of the right plan, whose tables it must replace and not write to. A failure is the
 * run's. */
typedef struct {
    rc_status (*apply)(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err);
    const void *context;
} rc_plan_change;

/* The context is an rc_plan_change. */
rc_fault rc_fault_changed_plan;

/* At the mask: the ring runs under the rc_mask that is the context. */
rc_fault rc_fault_other_mask;

/* The ring runs a case that differs by the JSON keys that are the context. */
rc_fault rc_fault_other_case;

/* The case of `base`, which it takes, with some JSON keys replaced. It lives in the pool. */
rc_status rc_fault_case_with(json_t *base, const char *keys, rc_pool *pool, rc_case *c,
                             rc_error *err);

#endif
