#include "conformance/faults/peer_rules.h"

#include "conformance/faults/plain.h"
#include "conformance/inputs/inputs.h"

#include <math.h>

typedef struct {
    const rc_case *c;
    rc_problem problem;
    rc_truth truth;
    rc_tensors plain;
    const rc_tensors *one_device, *shards;
} results;

static rc_status run_ring(const rc_problem *problem, const rc_implementation *implementation,
                          const rc_tensors *whole, rc_pool *pool, const rc_tensors **judged,
                          rc_error *err) {
    rc_plan plan;
    RC_TRY(rc_plan_of(problem, pool, &plan, err));
    rc_tensors *shards = rc_inputs_shard(&plan.c, &plan.layout, whole, pool);
    if (!shards)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(implementation->run(implementation, &plan, shards, err));
    if (implementation->amend)
        implementation->amend(implementation, &(rc_run){problem, RC_NORMAL, 0, whole, pool},
                              shards);
    *judged = shards;
    return RC_OK;
}

static rc_status compute(results *r, const rc_implementation *implementation, rc_pool *pool,
                         rc_error *err) {
    const rc_implementation right = rc_implementation_ring(implementation->backend);
    rc_case alone = *r->c;
    alone.ranks = 1;
    alone.uneven = RC_SPLIT;
    rc_problem on_one_rank;
    rc_tensors whole;
    RC_TRY(rc_problem_compile(r->c, pool, &r->problem, err));
    RC_TRY(rc_problem_compile(&alone, pool, &on_one_rank, err));
    RC_TRY(rc_inputs_make(&r->problem, RC_NORMAL, pool, &whole, err));
    RC_TRY(rc_truth_make(&r->problem, RC_NORMAL, &(rc_rules){0}, &whole, pool, &r->truth, err));
    RC_TRY(rc_plain_attention(&r->problem, &r->truth, pool, &r->plain, err));
    RC_TRY(run_ring(&on_one_rank, &right, &whole, pool, &r->one_device, err));
    return run_ring(&r->problem, implementation, &whole, pool, &r->shards, err);
}

/* Rounded to the input type. */
static void read_row(const rc_case *c, const rc_tensors *from, rc_tensor tensor, int64_t row,
                     int64_t head, double *values) {
    rc_dtype_convert(values, RC_FP64, rc_tensor_at(c, from, tensor, row, head), from->dtype,
                     c->head_dim);
    rc_dtype_round(c->dtype, values, c->head_dim);
}

typedef struct {
    bool far;
    double error, plain_error; /* the largest */
} tally;

static void add_row(const results *r, rc_tensor tensor, int64_t rank, int64_t row, int64_t head,
                    tally *t) {
    const rc_case *c = r->c;
    double tolerance = c->dtype == RC_FP16 ? 0.005 : c->kv_heads < c->heads ? 0.035 : 0.025;
    double got[RC_MAX_HEAD_DIM], own[RC_MAX_HEAD_DIM], exact[RC_MAX_HEAD_DIM],
        plain[RC_MAX_HEAD_DIM];
    int64_t token = r->problem.layout.shards[rank].token[row];
    read_row(c, &r->shards[rank], tensor, row, head, got);
    if (token == RC_PADDING) {
        for (int64_t i = 0; tensor != RC_OUT && i < c->head_dim; i++)
            t->far |= got[i] != 0;
        return;
    }
    read_row(c, r->one_device, tensor, token, head, own);
    read_row(c, &r->truth.exact, tensor, token, head, exact);
    read_row(c, &r->plain, tensor, token, head, plain);
    for (int64_t i = 0; i < c->head_dim; i++) {
        t->far |= !(fabs(got[i] - own[i]) <= tolerance * (1 + fabs(own[i])));
        t->error = isnan(got[i]) ? INFINITY : fmax(t->error, fabs(got[i] - exact[i]));
        t->plain_error = fmax(t->plain_error, fabs(plain[i] - exact[i]));
    }
}

static void apply_to(const results *r, rc_tensor tensor, rc_peer_catches *catches) {
    tally t = {0};
    for (int64_t rank = 0; rank < r->c->ranks; rank++) {
        if (r->shards[rank].rows != r->problem.layout.shards[rank].rows) {
            *catches = (rc_peer_catches){true, true};
            return;
        }
        for (int64_t row = 0; row < r->shards[rank].rows; row++)
            for (int64_t head = 0; head < rc_tensor_heads(r->c, tensor); head++)
                add_row(r, tensor, rank, row, head, &t);
    }
    catches->transformer_engine |= t.far;
    catches->flash_attention |= t.error > (tensor == RC_OUT ? 2 : 3) * t.plain_error;
}

rc_status rc_peer_rules_apply(const rc_case *c, const rc_implementation *implementation,
                              bool forward_only, rc_peer_catches *catches, rc_error *err) {
    rc_pool pool = {0};
    results r = {.c = c};
    *catches = (rc_peer_catches){false, false};
    rc_status status = compute(&r, implementation, &pool, err);
    for (rc_tensor t = RC_OUT; status == RC_OK && t < (forward_only ? RC_LSE : RC_ROW_RESULTS_END);
         t++)
        if (t != RC_LSE)
            apply_to(&r, t, catches);
    rc_pool_free(&pool);
    return status;
}
