/* Seeded inputs for a case, and their shards. */
#ifndef RC_INPUTS_INPUTS_H
#define RC_INPUTS_INPUTS_H

#include "conformance/inputs/rules.h"
#include "reference/problem/problem.h"
#include "reference/problem/tensors.h"

/* Fills q, k, v, dout and any sinks of the unsharded `whole` with values that are close to unit
 * normal and exact in the case's dtype. A value depends only on the seed, tensor, token, head and
 * channel. */
void rc_inputs_fill(const rc_case *c, const rc_tensors *whole);

/* The unsharded inputs of one kind, in fp64 and exact in the case's dtype. They live in the pool,
 * and the results in `whole` are NULL. The problem may be a part. */
rc_status rc_inputs_make(const rc_problem *problem, rc_kind kind, rc_pool *pool, rc_tensors *whole,
                         rc_error *err);

/* A large case is made and judged a part at a time, to bound the memory in fp64. This is the part
 * from one KV head on. */
rc_case rc_inputs_part(const rc_case *c, int64_t first_kv_head);

static inline rc_problem rc_inputs_problem_part(const rc_problem *whole, int64_t first_kv_head) {
    return rc_problem_part(whole, rc_inputs_part(&whole->c, first_kv_head));
}

/* Every channel of a padding row. */
double rc_inputs_padding(const rc_case *c, rc_kind kind, rc_tensor tensor);

/* One rc_tensors per rank, in the case's dtype, or NULL if the pool runs out. Padding rows are
 * those of normal inputs. Results start as NaN. */
rc_tensors *rc_inputs_shard(const rc_case *c, const rc_layout *layout, const rc_tensors *whole,
                            rc_pool *pool);

/* One of a case's runs. */
typedef struct {
    const rc_problem *problem;
    rc_kind kind;
    int repeat;                   /* from 0 */
    const rc_tensors *first_part; /* of the inputs, from rc_inputs_make */
    rc_pool *pool;                /* is freed once the run is done with */
} rc_run;

/* rc_inputs_shard for all parts of a run. `dealt` is its own layout, or another of the same
 * tokens. */
rc_tensors *rc_inputs_of_run(const rc_run *run, const rc_layout *dealt, bool with_results);

#endif
