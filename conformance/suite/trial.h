/* One case's way from inputs, through an implementation, to a verdict. */
#ifndef RC_SUITE_TRIAL_H
#define RC_SUITE_TRIAL_H

#include "conformance/inputs/inputs.h"
#include "conformance/judge/judge.h"
#include "reference/engine/backend.h"
#include "reference/engine/plan.h"

/* What a subject gives for one run. */
typedef struct {
    /* One entry per rank, with that rank's rows, in any dtype. lse may be NULL, and so may
     * gradients if only the forward is judged. */
    const rc_tensors *results;
    const rc_layout *layout; /* starts as the run's; one that shards for itself replaces it */
} rc_answer;

/* Where results come from: a ring in this process, or a runner's files. */
typedef struct rc_subject rc_subject;
struct rc_subject {
    /* Returns RC_VERDICT_PASS with an answer to be judged, or else the run's verdict, with the
     * reason in `why`. */
    rc_verdict (*answer)(const rc_subject *self, const rc_run *run, rc_answer *answer,
                         rc_error *why);
    void *context;
};

/* Start from `rc_trials trials = {.rules = ...}`. It keeps the last truth for normal inputs, which
 * serves the next case too if only the layout differs. */
typedef struct {
    rc_rules rules;
    rc_pool pool;
    bool has_truth;
    uint64_t problem_hash;
    int64_t seed;
    rc_truth truth;
} rc_trials;

/* About how much memory the truths of a case need. */
double rc_trials_bytes(const rc_case *c);

/* The same with a subject's tensors. */
double rc_judging_bytes(const rc_case *c);

/* RC_UNAVAILABLE, with the reason, if the case has no tokens or its truth would not fit in
 * memory. */
rc_status rc_trials_take(const rc_case *c, rc_error *err);

/* Judges every run that the rules have, and gives the worst verdict. A run's truth is computed only
 * if it has results. The case passes only if every run does. */
void rc_trials_judge(rc_trials *trials, const rc_case *c, const rc_subject *subject,
                     rc_result *result);

void rc_trials_free(rc_trials *trials);

/* A ring in this process: ours, or ours with a fault planted in it. */
typedef struct rc_implementation rc_implementation;
struct rc_implementation {
    /* Reads each rank's inputs and writes its results. */
    rc_status (*run)(const rc_implementation *self, const rc_plan *plan, const rc_tensors *shards,
                     rc_error *err);
    const rc_backend *backend;
    const void *context;
    rc_description *where; /* if not NULL, the ring says here what it ran on */

    /* If not NULL, may change each run's results before they are judged. */
    void (*amend)(const rc_implementation *self, const rc_run *run, rc_tensors *shards);
};

rc_implementation rc_implementation_ring(const rc_backend *backend);

/* rc_trials_judge for such a ring. A case that its backend lacks is skipped. */
void rc_trials_run(rc_trials *trials, const rc_case *c, const rc_implementation *implementation,
                   rc_result *result);

/* About how much host memory the ring needs for a case, with its shards. */
double rc_ring_bytes(const rc_case *c);

/* The same with the truths, as rc_trials_run needs. */
double rc_ring_trials_bytes(const rc_case *c);

#endif
