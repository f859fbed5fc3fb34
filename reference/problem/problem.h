/* A case, compiled once into the plain data that everything else works from. */
#ifndef RC_PROBLEM_PROBLEM_H
#define RC_PROBLEM_PROBLEM_H

#include "reference/problem/layout.h"
#include "reference/problem/mask.h"

/* A plain value, which borrows its tables. */
typedef struct {
    rc_case c;
    rc_layout layout;
    rc_mask mask; /* by query and by key */
} rc_problem;

/* The tables live in the pool. */
rc_status rc_problem_compile(const rc_case *c, rc_pool *pool, rc_problem *problem, rc_error *err);

/* The same for a part of its case, from rc_case_part. */
static inline rc_problem rc_problem_part(const rc_problem *whole, rc_case part) {
    rc_problem problem = {part, whole->layout, whole->mask};
    problem.mask.first_head = part.earlier_heads;
    return problem;
}

#endif
