/* The CPU ring with one fault planted in it. */
#ifndef RC_FAULTS_PLANTED_H
#define RC_FAULTS_PLANTED_H

#include "conformance/faults/results.h"

typedef struct {
    rc_fault *run; /* NULL is the right ring */
    const void *context;
    rc_damage *damage; /* may be NULL */
    bool forward_only;
} rc_planted;

/* The `run` and `context` of an rc_plan_change, and of an rc_stepwise. */
#define RC_AT_PLAN(change) .run = rc_fault_changed_plan, .context = &(change)
#define RC_AT_MERGE(stepwise) .run = rc_fault_stepwise, .context = &(stepwise)

/* Like most runners, it returns no lse. */
rc_implementation rc_planted_implementation(const rc_planted *fault);

/* Under the rules of `verify`, with or without `--accumulate fp32`. */
void rc_planted_judge_with_sums(const rc_planted *fault, const rc_case *c, bool wide_sums,
                                rc_result *result);

static inline void rc_planted_judge(const rc_planted *fault, const rc_case *c, rc_result *result) {
    rc_planted_judge_with_sums(fault, c, false, result);
}

#endif
