/* What every rank derives from the global case: who holds what, who sees what, and how far each
 * rank's keys must travel. */
#ifndef RC_ENGINE_PLAN_H
#define RC_ENGINE_PLAN_H

#include "reference/engine/spans.h"
#include "reference/problem/problem.h"

/* The first and last step after 0 at which the rank that then holds some keys sees them. Both are
 * 0 if no other rank does. */
typedef struct {
    int32_t first, last;
} rc_route;

typedef struct {
    rc_case c;
    rc_layout layout;
    rc_mask mask;
    rc_localiser *localise; /* for a banded mask */
    bool listed;            /* the mask is not banded */
    rc_route *routes;       /* [ranks], by the keys' owner */
    int32_t steps;          /* one past the longest route */
    uint64_t hash;
} rc_plan;

/* The plan lives in the pool, and borrows the case's lengths. */
rc_status rc_plan_make(const rc_case *c, rc_pool *pool, rc_plan *plan, rc_error *err);

/* The same for a case that has been compiled, whose tables it borrows. */
rc_status rc_plan_of(const rc_problem *problem, rc_pool *pool, rc_plan *plan, rc_error *err);

/* Derives `listed`, `routes` and `steps` from the layout and the mask, so again after a change to
 * either. */
rc_status rc_plan_route(rc_plan *plan, rc_pool *pool, rc_error *err);

/* Keys move to the next rank at each step. This is whose keys `rank` holds at `step`. */
int32_t rc_plan_source(const rc_plan *plan, int32_t rank, int32_t step);

#endif
