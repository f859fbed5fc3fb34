#include "conformance/faults/limits.h"

#include "conformance/faults/rig.h"

#include <inttypes.h>

/* CUDA's limit on gridDim.y and gridDim.z. */
enum { SHORT_AXIS = 65535 };

typedef struct allocation {
    const char *start;
    size_t bytes;
    struct allocation *earlier;
} allocation;

static rc_status alloc_and_list(rc_device *device, size_t bytes, void **memory, rc_error *err) {
    rc_rigged_device *d = rc_rigged(device);
    allocation *made = rc_pool_alloc(&d->rig->pool, 1, sizeof *made);
    if (!made)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(rc_unrigged(device)->alloc(rc_unrigged(device), bytes, memory, err));
    *made = (allocation){*memory, bytes, d->kept};
    d->kept = made;
    return RC_OK;
}

/* The ring reads a view by copying its rows within the device. */
static rc_status copy_by_int32(rc_device *device, void *to, const void *from, size_t bytes,
                               rc_direction direction, rc_error *err) {
    const rc_rigged_device *d = rc_rigged(device);
    const rc_case *c = &d->rig->plan->c;
    const allocation *view = direction == RC_WITHIN_DEVICE ? d->kept : NULL;
    while (view && (uintptr_t)from - (uintptr_t)view->start >= view->bytes)
        view = view->earlier;
    if (view) {
        int64_t size = (int64_t)rc_dtype_size(c->dtype);
        int64_t row = ((const char *)from - view->start) / size / c->row_stride;
        int32_t offset = (int32_t)((uint32_t)row * (uint32_t)c->row_stride);
        if (offset < 0)
            return RC_FAIL(err, RC_FAILED,
                           "on rank %d, row %" PRId64 " times stride %" PRId64 " is %" PRId32
                           " in 32 bits, outside a view of %zu elements: an illegal access",
                           d->rank, row, c->row_stride, offset, view->bytes / size);
        from = view->start + offset * size;
    }
    return rc_unrigged(device)->copy(rc_unrigged(device), to, from, bytes, direction, err);
}

rc_status rc_fault_int32_offsets(const rc_implementation *self, const rc_plan *plan,
                                 const rc_tensors *shards, rc_error *err) {
    static const rc_rigging rigging = {.device = {.alloc = alloc_and_list, .copy = copy_by_int32}};
    return rc_rig_run(&rigging, self, plan, shards, err);
}

static rc_status launch_by_sequence(rc_device *device, const rc_block *block, rc_error *err) {
    const rc_rigged_device *d = rc_rigged(device);
    int64_t sequences = d->rig->plan->c.sequences;
    if (sequences > SHORT_AXIS)
        return RC_FAIL(err, RC_FAILED,
                       "rank %d cannot launch %" PRId64 " sequences on an axis that ends at %d",
                       d->rank, sequences, SHORT_AXIS);
    return rc_unrigged(device)->forward(rc_unrigged(device), block, err);
}

rc_status rc_fault_sequences_on_short_axis(const rc_implementation *self, const rc_plan *plan,
                                           const rc_tensors *shards, rc_error *err) {
    return rc_rig_run(&(rc_rigging){.device.forward = launch_by_sequence}, self, plan, shards, err);
}
