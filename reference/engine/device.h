/* The ring's first seam: where one rank's tensors live and its blocks are computed. Work runs in
 * the order of the calls, and may still be running when a call returns. */
#ifndef RC_ENGINE_DEVICE_H
#define RC_ENGINE_DEVICE_H

#include "reference/engine/block.h"
#include "reference/problem/case.h"

typedef enum { RC_TO_DEVICE, RC_TO_HOST, RC_WITHIN_DEVICE } rc_direction;

/* Rows in a tile of the forward's queries, and of the backward's keys. */
typedef struct {
    int32_t queries, keys;
    bool rounds_keys; /* whether the backward takes blocks with dk and dv */
} rc_tiling;

/* result = a + b, over `count` elements. */
typedef struct {
    void *result;   /* may be `a` itself */
    rc_dtype dtype; /* of the result; a and b have its wide type */
    const void *a;
    const void *b; /* NULL stands for zeros */
    int64_t count;
} rc_addition;

/* Rows of `row_bytes` each, within the device. Strides are in bytes, and the gaps are not touched.
 */
typedef struct {
    void *to;
    const void *from;
    size_t to_stride, from_stride, row_bytes;
    int64_t rows;
} rc_row_copy;

/* An implementation makes this the first member of its own struct. No call has a size of 0. */
typedef struct rc_device rc_device;
struct rc_device {
    rc_tiling (*tiling)(rc_device *device, const rc_case *c, bool listed);

    /* Uninitialised memory, which lives until the device is closed. */
    rc_status (*alloc)(rc_device *device, size_t bytes, void **memory, rc_error *err);

    /* A copy from or to the host has finished with the host's memory when it returns. */
    rc_status (*copy)(rc_device *device, void *to, const void *from, size_t bytes,
                      rc_direction direction, rc_error *err);
    rc_status (*copy_rows)(rc_device *device, const rc_row_copy *copy, rc_error *err);
    rc_status (*zero)(rc_device *device, void *memory, size_t bytes, rc_error *err);
    rc_status (*add)(rc_device *device, const rc_addition *addition, rc_error *err);

    rc_status (*forward)(rc_device *device, const rc_block *block, rc_error *err);

    /* Sets delta from out and dout, and dq_sum to 0, for all heads. The block has no tables. */
    rc_status (*begin_backward)(rc_device *device, const rc_block *block, rc_error *err);
    rc_status (*backward)(rc_device *device, const rc_block *block, rc_error *err);
};

#endif
