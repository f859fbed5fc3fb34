/* The faults that the judge must catch, each planted in the CPU ring on a case of its own. */
#ifndef RC_FAULTS_PLANTED_H
#define RC_FAULTS_PLANTED_H

#include "conformance/faults/results.h"

typedef struct {
    const char *name;
    const char *keys; /* of its case, as JSON, where they differ from 3000 tokens and 2 heads */
    rc_fault *run;    /* NULL is the right ring */
    const void *context;
    rc_damage *damage; /* may be NULL */
    bool forward_only;
} rc_planted;

/* The `run` and `context` of an rc_plan_change, and of an rc_stepwise. */
#define RC_AT_PLAN(change) .run = rc_fault_changed_plan, .context = &(change)
#define RC_AT_MERGE(stepwise) .run = rc_fault_stepwise, .context = &(stepwise)

/* Ends with an entry that has no name. */
extern const rc_planted rc_planted_faults[];

/* The lengths live in the pool. */
rc_status rc_planted_case(const rc_planted *fault, rc_pool *pool, rc_case *c, rc_error *err);

/* Like most runners, it returns no lse. */
rc_implementation rc_planted_implementation(const rc_planted *fault);

/* Under the most lenient rules, which are those of `verify`. */
void rc_planted_judge(const rc_planted *fault, const rc_case *c, rc_result *result);

#endif
