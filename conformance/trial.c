#include "conformance/trial.h"

#include "conformance/inputs.h"
#include "reference/exact/attention.h"
#include "reference/integer.h"
#include "reference/ring/job.h"

#include <string.h>

static rc_status run_ring(const rc_implementation *self, const rc_plan *plan,
                          const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    if (self->where)
        memcpy(*self->where, cluster->description, sizeof *self->where);
    rc_status status = rc_job_once(cluster, plan, shards, err);
    cluster->close(cluster);
    return status;
}

rc_implementation rc_implementation_ring(const rc_backend *backend) {
    return (rc_implementation){.run = run_ring, .backend = backend};
}

double rc_ring_bytes(const rc_case *c) {
    int64_t rows = rc_case_rows(c);
    double tensors = 2 * rc_tensors_bytes(c, rows, c->dtype);
    double workspace = 2 * rc_tensors_bytes(c, rows, rc_dtype_wide(c->dtype));
    double tables = 2 * sizeof(rc_span) * (double)rows * (double)rc_min(c->ranks, rows);
    return tensors + workspace + tables;
}

static rc_status find_truth(rc_trials *trials, const rc_case *c, rc_error *err) {
    rc_case problem = *c;
    problem.layout = RC_CONTIGUOUS;
    problem.scope = RC_PER_STREAM;
    problem.uneven = RC_SPLIT;
    uint64_t hash = rc_case_hash(&problem);
    if (trials->has_truth && trials->problem_hash == hash && trials->seed == c->seed)
        return RC_OK;
    rc_trials_free(trials);
    RC_TRY(rc_truth_make(c, &trials->pool, &trials->truth, err));
    trials->has_truth = true;
    trials->problem_hash = hash;
    trials->seed = c->seed;
    return RC_OK;
}

static rc_status run_and_judge(rc_trials *trials, const rc_case *c,
                               const rc_implementation *implementation, rc_pool *pool,
                               rc_result *result, rc_error *err) {
    /* The rounding model keeps some 200 bytes per token and head. */
    int64_t tokens = rc_case_tokens(c);
    double truth_bytes = rc_exact_bytes(c, tokens) + 200.0 * (double)(tokens * c->heads);
    RC_TRY(rc_memory_check(truth_bytes + rc_ring_bytes(c), err));
    RC_TRY(implementation->backend->takes(c, err));
    RC_TRY(find_truth(trials, c, err));
    rc_plan plan;
    RC_TRY(rc_plan_make(c, pool, &plan, err));
    rc_tensors *shards = rc_inputs_shard(c, &plan.layout, &trials->truth.exact, pool);
    if (!shards)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(implementation->run(implementation, &plan, shards, err));
    rc_judge(c, &trials->truth, &plan.layout, shards, result);
    return RC_OK;
}

void rc_trials_run(rc_trials *trials, const rc_case *c, const rc_implementation *implementation,
                   rc_result *result) {
    rc_pool pool = {0};
    rc_error err;
    rc_status status = run_and_judge(trials, c, implementation, &pool, result, &err);
    rc_pool_free(&pool);
    if (status != RC_OK)
        rc_result_unjudged(result, status, err.message);
}

void rc_trials_free(rc_trials *trials) {
    rc_pool_free(&trials->pool);
    trials->has_truth = false;
}
