#include "conformance/faults/forwarding.h"

static rc_device *inner_of(rc_device *device) {
    return ((rc_forwarding_device *)device)->inner;
}

static rc_tiling tiling(rc_device *device, const rc_case *c, bool listed) {
    return inner_of(device)->tiling(inner_of(device), c, listed);
}

static rc_status alloc(rc_device *device, size_t bytes, void **memory, rc_error *err) {
    return inner_of(device)->alloc(inner_of(device), bytes, memory, err);
}

static rc_status copy(rc_device *device, void *to, const void *from, size_t bytes,
                      rc_direction direction, rc_error *err) {
    return inner_of(device)->copy(inner_of(device), to, from, bytes, direction, err);
}

static rc_status copy_rows(rc_device *device, const rc_row_copy *rows, rc_error *err) {
    return inner_of(device)->copy_rows(inner_of(device), rows, err);
}

static rc_status zero(rc_device *device, void *memory, size_t bytes, rc_error *err) {
    return inner_of(device)->zero(inner_of(device), memory, bytes, err);
}

static rc_status add(rc_device *device, const rc_addition *addition, rc_error *err) {
    return inner_of(device)->add(inner_of(device), addition, err);
}

static rc_status forward(rc_device *device, const rc_block *block, rc_error *err) {
    return inner_of(device)->forward(inner_of(device), block, err);
}

static rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    return inner_of(device)->begin_backward(inner_of(device), block, err);
}

static rc_status backward(rc_device *device, const rc_block *block, rc_error *err) {
    return inner_of(device)->backward(inner_of(device), block, err);
}

rc_forwarding_device rc_forwarding_device_make(rc_device *inner) {
    return (rc_forwarding_device){
        {tiling, alloc, copy, copy_rows, zero, add, forward, begin_backward, backward}, inner};
}

static rc_device *device_of(rc_cluster *cluster, int32_t rank) {
    return ((rc_forwarding_cluster *)cluster)->devices[rank];
}

static rc_status finish(rc_cluster *cluster, rc_error *err) {
    rc_cluster *inner = ((rc_forwarding_cluster *)cluster)->inner;
    return inner->finish(inner, err);
}

rc_forwarding_cluster rc_forwarding_cluster_make(rc_cluster *inner, rc_device *const *devices) {
    return (rc_forwarding_cluster){
        {.transport = inner->transport, .device = device_of, .finish = finish}, inner, devices};
}
