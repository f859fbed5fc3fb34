#include "conformance/workload/timing.h"

#include "conformance/inputs/inputs.h"
#include "conformance/suite/trial.h"
#include "reference/engine/job.h"
#include "reference/engine/solo.h"
#include "reference/exact/attention.h"

#include <inttypes.h>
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
    return s->job ? rc_job_run(s->job, err) : rc_exact_attention(s->c, &s->whole, err);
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
    return RC_OK;
}

static double flops_of(const rc_case *c, double pairs) {
    return 3.5 * 2 * pairs * (double)(c->head_dim + rc_case_v_head_dim(c));
}

static rc_status time_job(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                          rc_timing *timing, rc_error *err) {
    subject s = {.c = &plan->c};
    memcpy(timing->where, cluster->description, sizeof timing->where);
    RC_TRY(rc_job_create_shared(cluster, plan, shards, &s.job, err));
    rc_status status = time_passes(&s, timing, err);
    rc_job_free(s.job);
    return status;
}

static rc_status time_ring(const subject *s, const rc_backend *backend, rc_pool *pool,
                           rc_timing *timing, rc_error *err) {
    rc_plan plan;
    RC_TRY(rc_plan_make(s->c, pool, &plan, err));
    rc_tensors *shards = rc_inputs_shard(s->c, &plan.layout, &s->whole, pool);
    if (!shards)
        return RC_OUT_OF_MEMORY(err);
    rc_cluster *cluster;
    RC_TRY(backend->open(s->c, &cluster, err));
    rc_status status = time_job(cluster, &plan, shards, timing, err);
    cluster->close(cluster);
    return status;
}

double rc_timing_reference_bytes(const rc_case *c) {
    return rc_exact_bytes(c, rc_tensors_whole(c, RC_FP64));
}

double rc_timing_ring_bytes(const rc_case *c) {
    return rc_tensors_bytes(c, rc_tensors_whole(c, c->dtype)) + rc_ring_bytes(c);
}

rc_status rc_timing_measure(const rc_case *c, const rc_backend *backend, rc_timing *timing,
                            rc_error *err) {
    *timing = (rc_timing){0};
    const rc_tensors shape = rc_tensors_whole(c, backend ? c->dtype : RC_FP64);
    RC_TRY(rc_memory_check(backend ? rc_timing_ring_bytes(c) : rc_timing_reference_bytes(c), err));
    if (backend)
        RC_TRY(backend->takes(c, err));
    rc_pool pool = {0};
    subject s = {c, rc_tensors_alloc(c, shape, &pool), NULL};
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
    if (status == RC_OK) {
        rc_inputs_fill(c, &s.whole);
        timing->flops = flops_of(c, rc_mask_pairs(c, false));
        status =
            backend ? time_ring(&s, backend, &pool, timing, err) : time_passes(&s, timing, err);
    }
    rc_pool_free(&pool);
    return status;
}

/* Visible pairs over all heads, of one rank's queries. */
static double pairs_of(const rc_plan *plan, const rc_shard *queries) {
    double pairs = 0;
    for (const rc_mask_group *g = plan->mask.groups; g < plan->mask.groups + plan->mask.group_count;
         g++)
        for (int64_t row = 0; row < queries->rows; row++)
            if (queries->token[row] != RC_PADDING)
                pairs +=
                    (double)g->of_query[queries->token[row]].count * (g->heads.hi - g->heads.lo);
    return pairs;
}

static rc_status time_rank(const rc_case *c, const rc_backend *backend, int32_t rank, rc_pool *pool,
                           rc_timing *timing, rc_error *err) {
    rc_plan plan;
    RC_TRY(rc_plan_make(c, pool, &plan, err));
    const rc_shard *own = &plan.layout.shards[rank];
    if (own->rows == 0)
        return RC_FAIL(err, RC_UNAVAILABLE, "rank %d holds no rows", rank);
    timing->flops = flops_of(c, pairs_of(&plan, own));

    rc_tensors shard = rc_tensors_alloc(c, rc_tensors_of_rank(&plan.layout, rank, c->dtype), pool);
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    rc_inputs_fill(c, &shard);
    rc_case alone = *c;
    alone.ranks = 1;
    rc_cluster *host;
    RC_TRY(backend->open(&alone, &host, err));
    rc_solo solo;
    rc_status status = rc_solo_make(host, (int32_t)c->ranks, rank, shard.data[RC_Q],
                                    rc_tensor_bytes(c, &shard, RC_Q), &solo, err);
    if (status == RC_OK)
        status = time_job(&solo.cluster, &plan, &shard, timing, err);
    host->close(host);
    return status;
}

rc_status rc_timing_measure_rank(const rc_case *c, const rc_backend *backend, int64_t rank,
                                 rc_timing *timing, rc_error *err) {
    *timing = (rc_timing){0};
    if (rank >= c->ranks)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "no rank %" PRId64 " among %" PRId64 ", which count from 0", rank, c->ranks);
    RC_TRY(rc_memory_check(rc_ring_bytes(c), err));
    RC_TRY(backend->takes(c, err));
    rc_pool pool = {0};
    rc_status status = time_rank(c, backend, (int32_t)rank, &pool, timing, err);
    rc_pool_free(&pool);
    return status;
}
