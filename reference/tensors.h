/* The nine tensors of one forward and backward pass, over the whole stream or one rank's rows. */
#ifndef RC_TENSORS_H
#define RC_TENSORS_H

#include "reference/case.h"
#include "reference/pool.h"

/* Inputs, then results. All are dense:
 *   q, dout, out, dq  [rows, heads, head_dim]
 *   k, v, dk, dv      [rows, kv_heads, head_dim]
 *   lse               [heads, rows], the natural log; -inf, with out 0, for a row with no keys */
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
    RC_TENSORS
} rc_tensor;

extern const char *const rc_tensor_names[RC_TENSORS];

typedef struct {
    int64_t rows;
    rc_dtype dtype; /* lse alone has the wide type of this */
    void *data[RC_TENSORS];
} rc_tensors;

int64_t rc_tensor_heads(const rc_case *c, rc_tensor tensor);

/* Elements per row and head: head_dim, or 1 for lse. */
int64_t rc_tensor_channels(const rc_case *c, rc_tensor tensor);

rc_dtype rc_tensor_dtype(const rc_tensors *t, rc_tensor tensor);

size_t rc_tensor_bytes(const rc_case *c, const rc_tensors *t, rc_tensor tensor);

/* The first channel of one row and head. */
void *rc_tensor_at(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t row,
                   int64_t head);

/* The size of all nine, for estimates of memory. */
double rc_tensors_bytes(const rc_case *c, int64_t rows, rc_dtype dtype);

/* All nine, uninitialised. Test the pool before using them. */
rc_tensors rc_tensors_alloc(const rc_case *c, int64_t rows, rc_dtype dtype, rc_pool *pool);

#endif
