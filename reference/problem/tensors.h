/* The tensors of one forward and backward pass, over the whole stream or one rank's rows. */
#ifndef RC_PROBLEM_TENSORS_H
#define RC_PROBLEM_TENSORS_H

#include "reference/problem/layout.h"

/* Inputs, then results; in each, those with a row per token come first. All are dense
 * [rows, heads, channels], but lse, which is [heads, rows]. It is a natural log, and is -inf, with
 * out 0, for a row with no keys or sink. */
typedef enum {
    RC_Q,
    RC_K,
    RC_V,
    RC_DOUT,
    RC_SINKS,
    RC_OUT,
    RC_LSE,
    RC_DQ,
    RC_DK,
    RC_DV,
    RC_DSINKS,
    RC_TENSORS,
    RC_ROW_INPUTS_END = RC_SINKS,
    RC_ROW_RESULTS_END = RC_DSINKS,
} rc_tensor;

/* A tensor that is per head has one row, of which every rank holds a copy, on the host. */
typedef enum { RC_PER_QUERY, RC_PER_KEY, RC_PER_HEAD } rc_rows_axis;
typedef enum { RC_OF_HEAD_DIM, RC_OF_V_HEAD_DIM, RC_ONE_CHANNEL } rc_channel_axis;
typedef enum { RC_TYPE_OF_SET, RC_TYPE_WIDE, RC_TYPE_FP64 } rc_type_rule;

typedef struct {
    const char *name;
    rc_rows_axis rows;
    rc_channel_axis channels;
    rc_type_rule type;
    bool summed;    /* the copies of a row are shares of it; otherwise each is the whole */
    size_t used_if; /* where a case has the boolean that turns it on; 0 for always */
} rc_tensor_entry;

extern const rc_tensor_entry rc_tensor_table[RC_TENSORS];

typedef struct {
    int64_t rows, key_rows;
    rc_dtype dtype;         /* from which each tensor's own follows */
    void *data[RC_TENSORS]; /* NULL for one that is not in use */
} rc_tensors;

/* Shapes with no data: unsharded, of all ranks together with their padding, and of one rank. */
rc_tensors rc_tensors_whole(const rc_case *c, rc_dtype dtype);
rc_tensors rc_tensors_padded(const rc_case *c, rc_dtype dtype);
rc_tensors rc_tensors_of_rank(const rc_layout *layout, int64_t rank, rc_dtype dtype);

static inline bool rc_tensor_is_used(const rc_case *c, rc_tensor tensor) {
    size_t field = rc_tensor_table[tensor].used_if;
    return field == 0 || *(const bool *)((const char *)c + field);
}

static inline bool rc_tensor_is_per_key(rc_tensor tensor) {
    return rc_tensor_table[tensor].rows == RC_PER_KEY;
}

static inline bool rc_tensor_is_per_head(rc_tensor tensor) {
    return rc_tensor_table[tensor].rows == RC_PER_HEAD;
}

static inline int64_t rc_tensor_rows(const rc_tensors *t, rc_tensor tensor) {
    return rc_tensor_is_per_key(tensor) ? t->key_rows : rc_tensor_is_per_head(tensor) ? 1 : t->rows;
}

/* The tokens of a rank's rows in this tensor. */
static inline const rc_shard *rc_tensor_shard(const rc_layout *layout, rc_tensor tensor,
                                              int64_t rank) {
    return &(rc_tensor_is_per_key(tensor)    ? layout->key_shards
             : rc_tensor_is_per_head(tensor) ? layout->head_shards
                                             : layout->shards)[rank];
}

/* Whether a row is one of several that add up to a token's, and not the first of them. */
static inline bool rc_tensor_is_later_share(rc_tensor tensor, const rc_shard *shard, int64_t row) {
    return rc_tensor_table[tensor].summed && shard->copies && !shard->copies[row].is_first;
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
    rc_channel_axis axis = rc_tensor_table[tensor].channels;
    return axis == RC_OF_HEAD_DIM     ? c->head_dim
           : axis == RC_OF_V_HEAD_DIM ? rc_case_v_head_dim(c)
                                      : 1;
}

rc_dtype rc_tensor_dtype(const rc_tensors *t, rc_tensor tensor);

/* Both are 0 for one that is not in use. */
int64_t rc_tensor_elements(const rc_case *c, const rc_tensors *t, rc_tensor tensor);
size_t rc_tensor_bytes(const rc_case *c, const rc_tensors *t, rc_tensor tensor);

/* Copies one tensor between two sets of the same shape, from the one's type to the other's. */
void rc_tensor_convert(const rc_case *c, const rc_tensors *to, const rc_tensors *from,
                       rc_tensor tensor);

/* The first channel of one row and head. */
void *rc_tensor_at(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t row,
                   int64_t head);

/* The values of a tensor whose type is fp64. */
static inline double *rc_tensor_doubles(const rc_tensors *t, rc_tensor tensor) {
    return (double *)t->data[tensor];
}

/* The size of them all, for estimates of memory. */
double rc_tensors_bytes(const rc_case *c, rc_tensors shape);

/* Gives tensors `first` to `end` - 1 memory, by rc_pool_alloc or rc_pool_zeros. Test the pool. */
typedef void *rc_allocator(rc_pool *pool, int64_t count, size_t size);
void rc_tensors_alloc_some(const rc_case *c, rc_tensors *t, rc_tensor first, rc_tensor end,
                           rc_allocator *allocate, rc_pool *pool);

/* The shape with memory for them all, uninitialised. */
rc_tensors rc_tensors_alloc(const rc_case *c, rc_tensors shape, rc_pool *pool);

#endif
