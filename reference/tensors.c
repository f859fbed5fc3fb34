#include "reference/tensors.h"

const char *const rc_tensor_names[RC_TENSORS] = {"q",   "k",  "v",  "dout", "out",
                                                 "lse", "dq", "dk", "dv"};

int64_t rc_tensor_heads(const rc_case *c, rc_tensor tensor) {
    bool per_key = tensor == RC_K || tensor == RC_V || tensor == RC_DK || tensor == RC_DV;
    return per_key ? c->kv_heads : c->heads;
}

int64_t rc_tensor_channels(const rc_case *c, rc_tensor tensor) {
    return tensor == RC_LSE ? 1 : c->head_dim;
}

rc_dtype rc_tensor_dtype(const rc_tensors *t, rc_tensor tensor) {
    return tensor == RC_LSE ? rc_dtype_wide(t->dtype) : t->dtype;
}

size_t rc_tensor_bytes(const rc_case *c, const rc_tensors *t, rc_tensor tensor) {
    return t->rows * rc_tensor_heads(c, tensor) * rc_tensor_channels(c, tensor) *
           rc_dtype_size(rc_tensor_dtype(t, tensor));
}

void *rc_tensor_at(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t row,
                   int64_t head) {
    int64_t index = tensor == RC_LSE ? head * t->rows + row
                                     : (row * rc_tensor_heads(c, tensor) + head) * c->head_dim;
    return (char *)t->data[tensor] + index * rc_dtype_size(rc_tensor_dtype(t, tensor));
}

double rc_tensors_bytes(const rc_case *c, int64_t rows, rc_dtype dtype) {
    const rc_tensors shape = {.rows = rows, .dtype = dtype};
    double bytes = 0;
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++)
        bytes += (double)rc_tensor_bytes(c, &shape, tensor);
    return bytes;
}

rc_tensors rc_tensors_alloc(const rc_case *c, int64_t rows, rc_dtype dtype, rc_pool *pool) {
    rc_tensors t = {.rows = rows, .dtype = dtype};
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++)
        t.data[tensor] = rc_pool_alloc(pool, 1, rc_tensor_bytes(c, &t, tensor));
    return t;
}
