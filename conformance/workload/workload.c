#include "conformance/workload/workload.h"

#include "conformance/workload/pairs.h"
#include "reference/base/integer.h"

#include <math.h>

double rc_workload_pairs(const rc_workload *w, int32_t rank, int32_t step) {
    const double *of_rank = w->pairs + rank * w->plan.c.ranks;
    if (step != RC_ALL_STEPS)
        return step < w->plan.c.ranks ? of_rank[rc_plan_source(&w->plan, rank, step)] : 0;
    double sum = 0;
    for (int64_t owner = 0; owner < w->plan.c.ranks; owner++)
        sum += of_rank[owner];
    return sum;
}

int64_t rc_workload_bytes(const rc_workload *w, rc_pass pass, int32_t rank, int32_t step) {
    const rc_rank sender = {.plan = &w->plan, .index = rank};
    int32_t last = step == RC_ALL_STEPS ? w->plan.steps - (pass == RC_FORWARD) : step;
    int64_t bytes = 0;
    for (int32_t s = step == RC_ALL_STEPS ? 0 : step; s <= last; s++) {
        rc_message messages[RC_MAX_MESSAGES];
        for (int i = rc_rank_messages(&sender, pass, s, messages); i-- > 0;)
            bytes += messages[i].sends ? (int64_t)messages[i].bytes : 0;
    }
    return bytes;
}

/* The counts already say who sees whom, where rc_plan_route would search in ranks times tokens. */
static void read_off_routes(rc_workload *w) {
    rc_plan *plan = &w->plan;
    int32_t ranks = (int32_t)plan->c.ranks;
    plan->steps = 1;
    for (int32_t step = 1; step < ranks; step++)
        for (int32_t rank = 0; rank < ranks; rank++)
            if (rc_workload_pairs(w, rank, step) > 0) {
                rc_route *route = &plan->routes[rc_plan_source(plan, rank, step)];
                *route = (rc_route){route->first > 0 ? route->first : step, step};
                plan->steps = step + 1;
            }
}

static double busiest(const rc_workload *w, int32_t step) {
    double most = 0;
    for (int32_t rank = 0; rank < w->plan.c.ranks; rank++)
        most = fmax(most, rc_workload_pairs(w, rank, step));
    return most;
}

static void weigh(rc_workload *w) {
    double waited_for = 0;
    for (int32_t rank = 0; rank < w->plan.c.ranks; rank++)
        w->total_pairs += rc_workload_pairs(w, rank, RC_ALL_STEPS);
    for (int32_t step = 0; step < w->plan.steps; step++)
        waited_for += busiest(w, step);
    double mean = w->total_pairs / (double)w->plan.c.ranks;
    w->imbalance = mean > 0 ? busiest(w, RC_ALL_STEPS) / mean : 1;
    w->step_imbalance = mean > 0 ? waited_for / mean : 1;
}

rc_status rc_workload_make(const rc_case *c, rc_pool *pool, rc_workload *w, rc_error *err) {
    /* A row has its token, in up to three layouts at a time; a key has its owner's run. */
    const rc_tensors rows = rc_tensors_padded(c, c->dtype), tokens = rc_tensors_whole(c, c->dtype);
    RC_TRY(rc_memory_check(24.0 * (double)(rows.rows + (c->kv_lengths ? rows.key_rows : 0)) +
                               12.0 * (double)tokens.key_rows + rc_mask_bytes(c) / 2,
                           err));
    *w = (rc_workload){.plan = {.c = *c}};
    RC_TRY(rc_layout_make(c, pool, &w->plan.layout, err));
    RC_TRY(rc_mask_make(c, pool, &w->plan.mask, err));
    w->pairs = rc_pairs_between_ranks(&w->plan, pool);
    w->plan.routes = rc_pool_zeros(pool, c->ranks, sizeof *w->plan.routes);
    if (!w->pairs || !w->plan.routes)
        return RC_OUT_OF_MEMORY(err);
    read_off_routes(w);
    weigh(w);
    return RC_OK;
}

bool rc_workload_is_uneven(const rc_case *c) {
    rc_case least = *c;
    least.uneven = RC_PAD;
    least.padded_lengths = NULL;
    least.pad_to_multiple_of = 1;
    const rc_tensors rows = rc_tensors_padded(&least, c->dtype);
    return rows.rows > rc_case_tokens(c) || rows.key_rows > rc_case_keys(c);
}
