#include "reference/engine/plan.h"

#include "reference/engine/listing.h"

int32_t rc_plan_source(const rc_plan *plan, int32_t rank, int32_t step) {
    return (int32_t)((rank - step % plan->c.ranks + plan->c.ranks) % plan->c.ranks);
}

/* The search for ranks that see some keys. */
typedef struct {
    const rc_plan *plan;
    rc_span *spans; /* room for any rank's */
    bool exhausted;
} search;

static bool sees_any(search *s, const rc_runs *of_query, const rc_shard *queries,
                     const rc_shard *keys) {
    bool any = false;
    if (s->plan->listed) {
        rc_pool pool = {0};
        s->exhausted |= !rc_listing_localise(of_query, queries, keys, &pool, &any);
        rc_pool_free(&pool);
        return any;
    }
    s->plan->localise(of_query, queries, keys, s->spans);
    for (int64_t row = 0; row < queries->rows && !any; row++)
        any = s->spans[row].lo < s->spans[row].hi;
    return any;
}

static bool seen_at(search *s, int32_t owner, int32_t step) {
    const rc_plan *plan = s->plan;
    for (int64_t g = 0; g < plan->mask.group_count; g++)
        if (sees_any(s, plan->mask.groups[g].of_query,
                     &plan->layout.shards[(owner + step) % plan->c.ranks],
                     &plan->layout.key_shards[owner]))
            return true;
    return false;
}

static rc_route route_of(search *s, int32_t owner) {
    int32_t last = s->plan->layout.key_shards[owner].rows > 0 ? (int32_t)s->plan->c.ranks - 1 : 0;
    while (last > 0 && !seen_at(s, owner, last))
        last--;
    int32_t first = last > 0;
    while (first < last && !seen_at(s, owner, first))
        first++;
    return (rc_route){first, last};
}

rc_status rc_plan_route(rc_plan *plan, rc_pool *pool, rc_error *err) {
    int64_t most_rows = 0;
    for (int32_t rank = 0; rank < plan->c.ranks; rank++)
        most_rows = rc_max(most_rows, plan->layout.shards[rank].rows);
    search s = {plan, .spans = rc_pool_alloc(pool, most_rows, sizeof(rc_span))};
    plan->routes = rc_pool_alloc(pool, plan->c.ranks, sizeof *plan->routes);
    if (!s.spans || !plan->routes)
        return RC_OUT_OF_MEMORY(err);

    plan->listed = !rc_mask_is_banded(&plan->mask);
    plan->steps = 1;
    for (int32_t owner = 0; owner < plan->c.ranks; owner++) {
        plan->routes[owner] = route_of(&s, owner);
        plan->steps = (int32_t)rc_max(plan->steps, plan->routes[owner].last + 1);
    }
    return s.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

rc_status rc_plan_of(const rc_problem *problem, rc_pool *pool, rc_plan *plan, rc_error *err) {
    *plan = (rc_plan){problem->c, problem->layout, problem->mask, rc_spans_localise,
                      .hash = rc_case_hash(&problem->c)};
    return rc_plan_route(plan, pool, err);
}

/* The ring has no use for the mask by key. */
rc_status rc_plan_make(const rc_case *c, rc_pool *pool, rc_plan *plan, rc_error *err) {
    rc_problem problem = {.c = *c};
    RC_TRY(rc_layout_make(c, pool, &problem.layout, err));
    RC_TRY(rc_mask_make(c, pool, &problem.mask, err));
    return rc_plan_of(&problem, pool, plan, err);
}
