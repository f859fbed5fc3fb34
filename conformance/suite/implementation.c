/* A ring in this process, as the subject of a trial. */
#include "conformance/inputs/inputs.h"
#include "conformance/suite/trial.h"
#include "reference/cpu/nans.h"
#include "reference/engine/job.h"

#include <math.h>
#include <string.h>

static rc_status run_ring(const rc_implementation *self, const rc_plan *plan,
                          const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    if (self->where)
        memcpy(*self->where, cluster->description, sizeof *self->where);
    rc_status status =
        (self->backend->deterministic ? rc_job_twice : rc_job_once)(cluster, plan, shards, err);
    cluster->close(cluster);
    return status;
}

rc_implementation rc_implementation_ring(const rc_backend *backend) {
    return (rc_implementation){.run = run_ring, .backend = backend};
}

double rc_ring_bytes(const rc_case *c) {
    const rc_tensors shape = rc_tensors_padded(c, c->dtype);
    double rows = (double)(shape.rows + shape.key_rows);
    double tensors = 2 * rc_tensors_bytes(c, shape);
    double workspace = 2 * rc_tensors_bytes(c, rc_tensors_padded(c, rc_dtype_wide(c->dtype)));
    double tables = sizeof(rc_span) * rows * fmin((double)c->ranks, rows);
    double views = 2 * rows * (double)(c->row_stride * (int64_t)rc_dtype_size(c->dtype));
    /* A row of a large view also takes a page, of up to 64 KiB, at each end. */
    double lazy_views = 3.0 * (double)c->ranks * RC_NANS_LAZY_BYTES + tensors + rows * 0x1p17;
    /* `ulimit` counts pages that are never touched too. */
    return tensors + workspace + tables +
           (isinf(rc_memory_ulimit()) ? fmin(views, lazy_views) : views);
}

double rc_ring_trials_bytes(const rc_case *c) {
    return rc_trials_bytes(c) + rc_ring_bytes(c);
}

typedef struct {
    const rc_implementation *implementation;
    rc_pool pool;
    rc_plan plan;     /* made at the first run */
    rc_status status; /* of the last run: after a crash or a hang, no more are tried */
    rc_error err;
} ring_subject;

static rc_verdict answer(const rc_subject *self, const rc_run *run, rc_answer *given,
                         rc_error *why) {
    ring_subject *ring = self->context;
    if (ring->status == RC_OK && !ring->plan.routes)
        ring->status = rc_plan_of(run->problem, &ring->pool, &ring->plan, &ring->err);
    if (ring->status == RC_OK) {
        rc_tensors *shards = rc_inputs_of_run(run, &run->problem->layout, true);
        const rc_implementation *subject = ring->implementation;
        ring->status = shards ? subject->run(subject, &ring->plan, shards, &ring->err)
                              : RC_OUT_OF_MEMORY(&ring->err);
        if (ring->status == RC_OK && subject->amend)
            subject->amend(subject, run, shards);
        given->results = shards;
    }
    *why = ring->err;
    return rc_verdict_of(ring->status);
}

static rc_status check_takes(const rc_backend *backend, const rc_case *c, rc_error *err) {
    RC_TRY(rc_trials_take(c, err));
    RC_TRY(rc_memory_check(rc_ring_trials_bytes(c), err));
    return backend->takes(c, err);
}

void rc_trials_run(rc_trials *trials, const rc_case *c, const rc_implementation *implementation,
                   rc_result *result) {
    ring_subject ring = {.implementation = implementation};
    rc_status status = check_takes(implementation->backend, c, &ring.err);
    if (status == RC_OK)
        rc_trials_judge(trials, c, &(rc_subject){answer, &ring}, result);
    else
        rc_result_unjudged(result, status, ring.err.message);
    rc_pool_free(&ring.pool);
}
