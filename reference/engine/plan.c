#include "reference/engine/plan.h"

#include "reference/base/integer.h"

int32_t rc_plan_source(const rc_plan *plan, int32_t rank, int32_t step) {
    return (int32_t)((rank - step % plan->c.ranks + plan->c.ranks) % plan->c.ranks);
}

static bool seen_at(const rc_plan *plan, int32_t owner, int32_t step, rc_span *spans) {
    const rc_shard *keys = &plan->layout.key_shards[owner];
    const rc_shard *queries = &plan->layout.shards[(owner + step) % plan->c.ranks];
    for (int t = 0; t < plan->mask.count; t++) {
        plan->mask.localise(&plan->mask.tables[t], queries, keys, spans);
        for (int64_t row = 0; row < queries->rows; row++)
            if (spans[row].lo < spans[row].hi)
                return true;
    }
    return false;
}

static rc_route route_of(const rc_plan *plan, int32_t owner, rc_span *spans) {
    int32_t last = plan->layout.key_shards[owner].rows > 0 ? (int32_t)plan->c.ranks - 1 : 0;
    while (last > 0 && !seen_at(plan, owner, last, spans))
        last--;
    int32_t first = last > 0;
    while (first < last && !seen_at(plan, owner, first, spans))
        first++;
    return (rc_route){first, last};
}

rc_status rc_plan_route(rc_plan *plan, rc_pool *pool, rc_error *err) {
    int64_t most_rows = 0;
    for (int32_t rank = 0; rank < plan->c.ranks; rank++)
        most_rows = rc_max(most_rows, plan->layout.shards[rank].rows);
    rc_span *spans = rc_pool_alloc(pool, most_rows, sizeof *spans);
    plan->routes = rc_pool_alloc(pool, plan->c.ranks, sizeof *plan->routes);
    if (!spans || !plan->routes)
        return RC_OUT_OF_MEMORY(err);
    plan->steps = 1;
    for (int32_t owner = 0; owner < plan->c.ranks; owner++) {
        plan->routes[owner] = route_of(plan, owner, spans);
        plan->steps = (int32_t)rc_max(plan->steps, plan->routes[owner].last + 1);
    }
    return RC_OK;
}

rc_status rc_plan_make(const rc_case *c, rc_pool *pool, rc_plan *plan, rc_error *err) {
    *plan = (rc_plan){.c = *c, .hash = rc_case_hash(c)};
    RC_TRY(rc_layout_make(c, pool, &plan->layout, err));
    RC_TRY(rc_mask_make(c, pool, &plan->mask, err));
    return rc_plan_route(plan, pool, err);
}
