/* One case's way from inputs, through an implementation, to a verdict. */
#ifndef RC_TRIAL_H
#define RC_TRIAL_H

#include "conformance/judge.h"
#include "reference/ring/backend.h"
#include "reference/ring/plan.h"

/* Whatever is being judged: our ring, or our ring with a fault planted in it. */
typedef struct rc_implementation rc_implementation;
struct rc_implementation {
    /* Reads each rank's inputs and writes its results. */
    rc_status (*run)(const rc_implementation *self, const rc_plan *plan, const rc_tensors *shards,
                     rc_error *err);
    const rc_backend *backend;
    const void *context;
    rc_description *where; /* if not NULL, the ring says here what it ran on */
};

rc_implementation rc_implementation_ring(const rc_backend *backend);

/* Keeps the last truth, which serves the next case too if only the layout differs. Start from
 * `rc_trials trials = {0}`. */
typedef struct {
    rc_pool pool;
    bool has_truth;
    uint64_t problem_hash;
    int64_t seed;
    rc_truth truth;
} rc_trials;

/* Always gives a verdict. A case that the backend lacks, or that does not fit in memory, is
 * skipped. */
void rc_trials_run(rc_trials *trials, const rc_case *c, const rc_implementation *implementation,
                   rc_result *result);

void rc_trials_free(rc_trials *trials);

/* About how much host memory the ring needs for a case, with its shards. */
double rc_ring_bytes(const rc_case *c);

#endif
