#include "reference/problem/problem.h"

rc_status rc_problem_compile(const rc_case *c, rc_pool *pool, rc_problem *problem, rc_error *err) {
    problem->c = *c;
    RC_TRY(rc_layout_make(c, pool, &problem->layout, err));
    RC_TRY(rc_mask_make(c, pool, &problem->mask, err));
    return rc_mask_transpose(&problem->mask, pool, err);
}
