/* What is fuzzed: a ring in this process, or a runner. */
#ifndef RC_FUZZ_TARGET_H
#define RC_FUZZ_TARGET_H

#include "conformance/protocol/attempt.h"
#include "conformance/suite/trial.h"

typedef struct {
    rc_rules rules;
    const rc_implementation *ring; /* NULL for the runner */
    rc_runner runner;
    bool gave_up; /* on the runner, in the last call: see rc_verify */
} rc_target;

/* Gives each case one result. A runner is started once per number of ranks, and again if it dies.
 */
rc_status rc_target_judge(rc_target *target, const rc_suite *cases, const rc_observer *observer,
                          rc_error *err);

#endif
