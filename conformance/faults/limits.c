#include "conformance/faults/limits.h"

#include "conformance/faults/interception.h"

#include <inttypes.h>

/* CUDA's limit on gridDim.y and gridDim.z. */
enum { SHORT_AXIS = 65535 };

/* The ring reads a view by copying its rows within the device. */
static rc_status copy_by_int32(rc_device *device, const rc_row_copy *copy, rc_error *err) {
    const rc_intercepted_device *d = rc_intercepted(device);
    const int64_t size = (int64_t)rc_dtype_size(d->interception->plan->c.dtype);
    const int64_t stride = (int64_t)copy->from_stride / size;
    for (int64_t row = 0; row < copy->rows; row++) {
        /* No stride passes 2^30, so the first offset to wrap is negative. */
        int32_t offset = (int32_t)((uint32_t)row * (uint32_t)stride);
        if (offset < 0)
            return RC_FAIL(err, RC_FAILED,
                           "on rank %d, row %" PRId64 " times stride %" PRId64 " is %" PRId32
                           " in 32 bits, outside a view of %" PRId64 " elements: an illegal access",
                           d->rank, row, stride, offset,
                           (copy->rows - 1) * stride + (int64_t)copy->row_bytes / size);
    }
    return rc_inner_device(device)->copy_rows(rc_inner_device(device), copy, err);
}

rc_status rc_fault_int32_offsets(const rc_implementation *self, const rc_plan *plan,
                                 const rc_tensors *shards, rc_error *err) {
    static const rc_overrides overrides = {.device.copy_rows = copy_by_int32};
    return rc_interception_run(&overrides, self, plan, shards, err);
}

static rc_status launch_by_sequence(rc_device *device, const rc_block *block, rc_error *err) {
    const rc_intercepted_device *d = rc_intercepted(device);
    int64_t sequences = d->interception->plan->c.sequences;
    if (sequences > SHORT_AXIS)
        return RC_FAIL(err, RC_FAILED,
                       "rank %d cannot launch %" PRId64 " sequences on an axis that ends at %d",
                       d->rank, sequences, SHORT_AXIS);
    return rc_inner_device(device)->forward(rc_inner_device(device), block, err);
}

rc_status rc_fault_sequences_on_short_axis(const rc_implementation *self, const rc_plan *plan,
                                           const rc_tensors *shards, rc_error *err) {
    return rc_interception_run(&(rc_overrides){.device.forward = launch_by_sequence}, self, plan,
                               shards, err);
}
