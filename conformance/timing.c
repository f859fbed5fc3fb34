#include "conformance/timing.h"

#include "conformance/inputs.h"
#include "conformance/trial.h"
#include "reference/exact/attention.h"
#include "reference/ring/job.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* Passes go on for this long, within these counts. */
static const double enough_seconds = 1;
enum { FEWEST_PASSES = 3, MOST_PASSES = 101 };

typedef struct {
    const rc_case *c;
    rc_tensors whole;
    rc_job *job; /* NULL for the reference */
} subject;

static rc_status run_pass(const subject *s, rc_error *err) {
    return s->job ? rc_job_run(s->job, err) : rc_exact_attention(s->c, &s->whole, NULL, err);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static rc_status time_passes(const subject *s, rc_timing *timing, rc_error *err) {
    double seconds[MOST_PASSES], total = 0;
    int count = 0;
    RC_TRY(run_pass(s, err));
    while (count < FEWEST_PASSES || count % 2 == 0 ||
           (count < MOST_PASSES && total < enough_seconds)) {
        double start = omp_get_wtime();
        RC_TRY(run_pass(s, err));
        total += seconds[count++] = omp_get_wtime() - start;
    }
    qsort(seconds, count, sizeof *seconds, ascending);
    timing->seconds = seconds[count / 2];
    timing->passes = count;
    timing->flops =
        3.5 * 2 * rc_mask_pairs(s->c) * (double)(s->c->head_dim + rc_case_v_head_dim(s->c));
    return RC_OK;
}

static rc_status time_ring(subject *s, const rc_backend *backend, rc_pool *pool, rc_timing *timing,
                           rc_error *err) {
    rc_plan plan;
    RC_TRY(rc_plan_make(s->c, pool, &plan, err));
    rc_tensors *shards = rc_inputs_shard(s->c, &plan.layout, &s->whole, pool);
    if (!shards)
        return RC_OUT_OF_MEMORY(err);
    rc_cluster *cluster;
    RC_TRY(backend->open(s->c, &cluster, err));
    memcpy(timing->where, cluster->description, sizeof timing->where);
    rc_status status = rc_job_create_shared(cluster, &plan, shards, &s->job, err);
    if (status == RC_OK)
        status = time_passes(s, timing, err);
    rc_job_free(s->job);
    cluster->close(cluster);
    return status;
}

rc_status rc_timing_measure(const rc_case *c, const rc_backend *backend, rc_timing *timing,
                            rc_error *err) {
    *timing = (rc_timing){0};
    rc_dtype dtype = backend ? c->dtype : RC_FP64;
    const rc_tensors shape = rc_tensors_whole(c, dtype);
    double bytes =
        backend ? rc_tensors_bytes(c, shape) + rc_ring_bytes(c) : rc_exact_bytes(c, shape);
    RC_TRY(rc_memory_check(bytes, err));
    if (backend)
        RC_TRY(backend->takes(c, err));
    rc_pool pool = {0};
    subject s = {c, rc_tensors_alloc(c, shape, &pool), NULL};
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
    if (status == RC_OK) {
        rc_inputs_fill(c, &s.whole);
        status =
            backend ? time_ring(&s, backend, &pool, timing, err) : time_passes(&s, timing, err);
    }
    rc_pool_free(&pool);
    return status;
}
