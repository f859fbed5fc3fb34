#include "reference/problem/tensors.h"

const char *const rc_tensor_names[RC_ALL_TENSORS] = {"q",   "k",  "v",  "dout", "out",
                                                     "lse", "dq", "dk", "dv",   "dsinks"};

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
    return tensor == RC_LSE ? rc_dtype_wide(t->dtype) : t->dtype;
}

size_t rc_tensor_bytes(const rc_case *c, const rc_tensors *t, rc_tensor tensor) {
    return rc_tensor_rows(t, tensor) * rc_tensor_heads(c, tensor) * rc_tensor_channels(c, tensor) *
           rc_dtype_size(rc_tensor_dtype(t, tensor));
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

rc_tensors rc_tensors_alloc(const rc_case *c, rc_tensors shape, rc_pool *pool) {
    rc_tensors t = shape;
    t.sinks = c->sinks ? rc_pool_alloc(pool, c->heads, sizeof *t.sinks) : NULL;
    t.dsinks = c->sinks ? rc_pool_alloc(pool, c->heads, sizeof *t.dsinks) : NULL;
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++)
        t.data[tensor] = rc_pool_alloc(pool, 1, rc_tensor_bytes(c, &t, tensor));
    return t;
}
