#include "reference/problem/tensors.h"

const rc_tensor_entry rc_tensor_table[RC_TENSORS] = {
    [RC_Q] = {"q", RC_PER_QUERY, .channels = RC_OF_HEAD_DIM},
    [RC_K] = {"k", RC_PER_KEY, .channels = RC_OF_HEAD_DIM},
    [RC_V] = {"v", RC_PER_KEY, .channels = RC_OF_V_HEAD_DIM},
    [RC_DOUT] = {"dout", RC_PER_QUERY, .channels = RC_OF_V_HEAD_DIM},
    [RC_SINKS] = {"sinks", RC_PER_HEAD, RC_ONE_CHANNEL, RC_TYPE_FP64,
                  .used_if = offsetof(rc_case, sinks)},
    [RC_OUT] = {"out", RC_PER_QUERY, .channels = RC_OF_V_HEAD_DIM},
    [RC_LSE] = {"lse", RC_PER_QUERY, RC_ONE_CHANNEL, .type = RC_TYPE_WIDE},
    [RC_DQ] = {"dq", RC_PER_QUERY, RC_OF_HEAD_DIM, .summed = true},
    [RC_DK] = {"dk", RC_PER_KEY, RC_OF_HEAD_DIM, .summed = true},
    [RC_DV] = {"dv", RC_PER_KEY, RC_OF_V_HEAD_DIM, .summed = true},
    [RC_DSINKS] = {"dsinks", RC_PER_HEAD, RC_ONE_CHANNEL, RC_TYPE_FP64, .summed = true,
                   .used_if = offsetof(rc_case, sinks)},
};

rc_tensors rc_tensors_whole(const rc_case *c, rc_dtype dtype) {
    return (rc_tensors){.rows = rc_case_tokens(c), .key_rows = rc_case_keys(c), .dtype = dtype};
}

rc_tensors rc_tensors_padded(const rc_case *c, rc_dtype dtype) {
    const rc_case keys = rc_case_of_keys(c);
    return (rc_tensors){.rows = rc_case_rows(c), .key_rows = rc_case_rows(&keys), .dtype = dtype};
}

rc_tensors rc_tensors_of_rank(const rc_layout *layout, int64_t rank, rc_dtype dtype) {
    return (rc_tensors){.rows = layout->shards[rank].rows,
                        .key_rows = layout->key_shards[rank].rows,
                        .dtype = dtype};
}

rc_dtype rc_tensor_dtype(const rc_tensors *t, rc_tensor tensor) {
    rc_type_rule rule = rc_tensor_table[tensor].type;
    return rule == RC_TYPE_OF_SET ? t->dtype
           : rule == RC_TYPE_WIDE ? rc_dtype_wide(t->dtype)
                                  : RC_FP64;
}

int64_t rc_tensor_elements(const rc_case *c, const rc_tensors *t, rc_tensor tensor) {
    return rc_tensor_is_used(c, tensor) ? rc_tensor_rows(t, tensor) * rc_tensor_heads(c, tensor) *
                                              rc_tensor_channels(c, tensor)
                                        : 0;
}

size_t rc_tensor_bytes(const rc_case *c, const rc_tensors *t, rc_tensor tensor) {
    return rc_tensor_elements(c, t, tensor) * rc_dtype_size(rc_tensor_dtype(t, tensor));
}

void rc_tensor_convert(const rc_case *c, const rc_tensors *to, const rc_tensors *from,
                       rc_tensor tensor) {
    if (rc_tensor_is_used(c, tensor))
        rc_dtype_convert(to->data[tensor], rc_tensor_dtype(to, tensor), from->data[tensor],
                         rc_tensor_dtype(from, tensor), rc_tensor_elements(c, to, tensor));
}

void *rc_tensor_at(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t row,
                   int64_t head) {
    int64_t index = tensor == RC_LSE
                        ? head * t->rows + row
                        : (row * rc_tensor_heads(c, tensor) + head) * rc_tensor_channels(c, tensor);
    return (char *)t->data[tensor] + index * rc_dtype_size(rc_tensor_dtype(t, tensor));
}

double rc_tensors_bytes(const rc_case *c, rc_tensors shape) {
    double bytes = 0;
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++)
        bytes += (double)rc_tensor_bytes(c, &shape, tensor);
    return bytes;
}

void rc_tensors_alloc_some(const rc_case *c, rc_tensors *t, rc_tensor first, rc_tensor end,
                           rc_allocator *allocate, rc_pool *pool) {
    for (rc_tensor tensor = first; tensor < end; tensor++)
        t->data[tensor] =
            rc_tensor_is_used(c, tensor) ? allocate(pool, 1, rc_tensor_bytes(c, t, tensor)) : NULL;
}

rc_tensors rc_tensors_alloc(const rc_case *c, rc_tensors shape, rc_pool *pool) {
    rc_tensors_alloc_some(c, &shape, RC_Q, RC_TENSORS, rc_pool_alloc, pool);
    return shape;
}
