/* The nine tensors of one forward and backward pass, over the whole stream or one rank's rows. */
#ifndef RC_PROBLEM_TENSORS_H
#define RC_PROBLEM_TENSORS_H

#include "reference/problem/layout.h"

/* Inputs, then results. All are dense:
 *   q, dq      [rows, heads, head_dim]           k, dk  [key_rows, kv_heads, head_dim]
 *   dout, out  [rows, heads, v_head_dim]         v, dv  [key_rows, kv_heads, v_head_dim]
 *   lse        [heads, rows], the natural log; -inf, with out 0, for a row with no keys or sink */
typedef enum {
    RC_Q,
    RC_K,
    RC_V,
    RC_DOUT,
    RC_OUT,
    RC_LSE,
    RC_DQ,
    RC_DK,
    RC_DV,
    RC_TENSORS,
    RC_DSINKS = RC_TENSORS, /* a result that has no rows, and is not in `data` */
    RC_ALL_TENSORS,
} rc_tensor;

extern const char *const rc_tensor_names[RC_ALL_TENSORS];

typedef struct {
    int64_t rows, key_rows;
    rc_dtype dtype; /* lse alone has the wide type of this */
    void *data[RC_TENSORS];
    double *sinks,
        *dsinks; /* [heads], on the host; NULL without sinks. dsinks is these rows' share */
} rc_tensors;

/* Shapes with no data: unsharded, of all ranks together with their padding, and of one rank. */
rc_tensors rc_tensors_whole(const rc_case *c, rc_dtype dtype);
rc_tensors rc_tensors_padded(const rc_case *c, rc_dtype dtype);
rc_tensors rc_tensors_of_rank(const rc_layout *layout, int64_t rank, rc_dtype dtype);

static inline bool rc_tensor_is_per_key(rc_tensor tensor) {
    return tensor == RC_K || tensor == RC_V || tensor == RC_DK || tensor == RC_DV;
}

static inline int64_t rc_tensor_rows(const rc_tensors *t, rc_tensor tensor) {
    return rc_tensor_is_per_key(tensor) ? t->key_rows : t->rows;
}

/* The tokens of a rank's rows in this tensor. */
static inline const rc_shard *rc_tensor_shard(const rc_layout *layout, rc_tensor tensor,
                                              int64_t rank) {
    return &(rc_tensor_is_per_key(tensor) ? layout->key_shards : layout->shards)[rank];
}

static inline int64_t rc_tensor_heads(const rc_case *c, rc_tensor tensor) {
    return rc_tensor_is_per_key(tensor) ? c->kv_heads : c->heads;
}

/* A part's head, as the whole case numbers it. */
static inline int64_t rc_head_number(const rc_case *c, rc_tensor tensor, int64_t head) {
    return head + c->earlier_heads * rc_tensor_heads(c, tensor) / c->heads;
}

/* Elements per row and head. */
static inline int64_t rc_tensor_channels(const rc_case *c, rc_tensor tensor) {
    bool of_values = tensor == RC_V || tensor == RC_DV || tensor == RC_OUT || tensor == RC_DOUT;
    return tensor == RC_LSE || tensor == RC_DSINKS ? 1
           : of_values                             ? rc_case_v_head_dim(c)
                                                   : c->head_dim;
}

rc_dtype rc_tensor_dtype(const rc_tensors *t, rc_tensor tensor);

size_t rc_tensor_bytes(const rc_case *c, const rc_tensors *t, rc_tensor tensor);

/* The first channel of one row and head. */
void *rc_tensor_at(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t row,
                   int64_t head);

/* The size of all nine, for estimates of memory. */
double rc_tensors_bytes(const rc_case *c, rc_tensors shape);

/* The shape with memory for all nine and any sinks, uninitialised. Test the pool before using it.
 */
rc_tensors rc_tensors_alloc(const rc_case *c, rc_tensors shape, rc_pool *pool);

#endif
