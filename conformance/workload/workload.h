/* What the ring's plan gives each rank to hold, compute and send. */
#ifndef RC_WORKLOAD_H
#define RC_WORKLOAD_H

#include "reference/engine/rank.h"

typedef struct {
    rc_plan plan;
    const double *pairs; /* from rc_pairs_between_ranks */
    double total_pairs;
    double imbalance;      /* the busiest rank's pairs over the mean; 1 with no pairs */
    double step_imbalance; /* the same, if every step waits for its busiest rank */
} rc_workload;

/* It lives in the pool, and borrows the case's lists. */
rc_status rc_workload_make(const rc_case *c, rc_pool *pool, rc_workload *w, rc_error *err);

enum { RC_ALL_STEPS = -1 };

/* Visible query-key pairs over all heads, in either pass. */
double rc_workload_pairs(const rc_workload *w, int32_t rank, int32_t step);

/* Bytes that a rank sends. The backward has one more step than the plan, in which dk and dv go
 * home.
 */
int64_t rc_workload_bytes(const rc_workload *w, rc_pass pass, int32_t rank, int32_t step);

/* Whether some length, of queries or keys, would need padding to be cut into equal pieces. */
bool rc_workload_is_uneven(const rc_case *c);

#endif
