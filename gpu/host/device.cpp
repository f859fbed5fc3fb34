#include "gpu/host/device.h"

namespace RC_PLATFORM {

struct Buffer {
    void *memory;
    Buffer *older;
};

namespace {

Device *own(rc_device *device) {
    return static_cast<Device *>(device);
}

BlockKernel forward_of(const Device *d) {
    return d->family == RC_MMA ? mma_forward() : hopper_forward();
}

BlockKernel backward_of(const Device *d) {
    return d->family == RC_MMA      ? mma_backward()
           : d->family == RC_HOPPER ? hopper_backward()
                                    : deterministic_backward();
}

rc_tiling tiling(rc_device *device, const rc_case *c) {
    const Device *d = own(device);
    return {forward_of(d).tile_rows(c->head_dim, d->chip),
            backward_of(d).tile_rows(c->head_dim, d->chip), true};
}

rc_status alloc(rc_device *device, size_t bytes, void **memory, rc_error *err) {
    Device *d = own(device);
    auto *buffer = (Buffer *)rc_pool_alloc(&d->pool, 1, sizeof(Buffer));
    if (!buffer)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(device_select(d, err));
    RC_TRY_CUDA(cudaMalloc(memory, bytes));
    *buffer = {*memory, d->newest};
    d->newest = buffer;
    return RC_OK;
}

rc_status copy(rc_device *device, void *to, const void *from, size_t bytes, rc_direction direction,
               rc_error *err) {
    Device *d = own(device);
    RC_TRY(device_select(d, err));
    if (direction == RC_WITHIN_DEVICE) {
        RC_TRY_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, d->stream));
        return RC_OK;
    }
    /* A copy with pageable memory may block behind the stream's work, with no deadline. */
    RC_TRY(device_finish(d, err));
    cudaMemcpyKind kind = direction == RC_TO_HOST ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
    RC_TRY_CUDA(cudaMemcpyAsync(to, from, bytes, kind, d->stream));
    return device_finish(d, err);
}

rc_status zero(rc_device *device, void *memory, size_t bytes, rc_error *err) {
    RC_TRY(device_select(own(device), err));
    RC_TRY_CUDA(cudaMemsetAsync(memory, 0, bytes, own(device)->stream));
    return RC_OK;
}

rc_status add(rc_device *device, const rc_addition *addition, rc_error *err) {
    RC_TRY(device_select(own(device), err));
    return cuda_status(launch_addition(*addition, own(device)->stream), "an addition", err);
}

rc_status forward(rc_device *device, const rc_block *block, rc_error *err) {
    const Device *d = own(device);
    RC_TRY(device_select(d, err));
    return cuda_status(forward_of(d).launch(*block, d->chip, d->stream), "the forward kernel", err);
}

rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    RC_TRY(device_select(own(device), err));
    return cuda_status(launch_delta(*block, own(device)->stream), "the delta kernel", err);
}

rc_status backward(rc_device *device, const rc_block *block, rc_error *err) {
    const Device *d = own(device);
    RC_TRY(device_select(d, err));
    return cuda_status(backward_of(d).launch(*block, d->chip, d->stream), "the backward kernel",
                       err);
}

rc_status set_up_chip(Device *d, rc_error *err) {
    Chip &chip = d->chip;
    RC_TRY_CUDA(cudaDeviceGetAttribute(&chip.shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                       d->gpu));
    RC_TRY_CUDA(cudaDeviceGetAttribute(&chip.sms, cudaDevAttrMultiProcessorCount, d->gpu));
    if (d->family == RC_MMA)
        return RC_OK;
    RC_TRY(alloc(d, sizeof *chip.ticket_counter, (void **)&chip.ticket_counter, err));
    return zero(d, chip.ticket_counter, sizeof *chip.ticket_counter, err);
}

} // namespace

rc_status settle_family(rc_family *family, int gpu, rc_error *err) {
    int major;
    RC_TRY_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu));
    if (*family == FASTEST)
        *family = major == 9 ? RC_HOPPER : RC_MMA;
    if (*family != RC_MMA && major != 9)
        return RC_FAIL(err, RC_UNAVAILABLE, "these kernels need an sm_90 GPU, such as an H100");
    return RC_OK;
}

rc_status device_open(Device *device, int gpu, rc_family family, Watch *watch, rc_error *err) {
    const rc_device seam = {tiling, alloc, copy, zero, add, forward, begin_backward, backward};
    *device = {seam, gpu, family, {}, nullptr, watch, {}, nullptr};
    RC_TRY(device_select(device, err));
    RC_TRY(settle_family(&device->family, gpu, err));
    RC_TRY_CUDA(cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking));
    RC_TRY(set_up_chip(device, err));
    RC_TRY_CUDA(forward_of(device).prepare(device->chip));
    RC_TRY_CUDA(backward_of(device).prepare(device->chip));
    RC_TRY_CUDA(prepare_elementwise());
    return RC_OK;
}

int device_spare_sms(Device *device) {
    /* 8 on an H100. NCCL rounds its count of blocks up to a power of two. */
    int spare = device->family == RC_MMA ? 0 : device->chip.sms >= 64 ? 8 : 1;
    device->chip.sms -= spare;
    return spare;
}

rc_status device_select(const Device *device, rc_error *err) {
    RC_TRY_CUDA(cudaSetDevice(device->gpu));
    return RC_OK;
}

rc_status device_finish(const Device *device, rc_error *err) {
    RC_TRY(device_select(device, err));
    return watch_stream(device->watch, device->stream, "the GPU's kernels and transfers", err);
}

void device_close(Device *device) {
    /* Nothing could be done about an error here, so none is reported. */
    if (device->stream && cudaSetDevice(device->gpu) == cudaSuccess &&
        comes_to_rest(device->stream)) {
        for (Buffer *buffer = device->newest; buffer; buffer = buffer->older)
            cudaFree(buffer->memory);
        cudaStreamDestroy(device->stream);
    }
    rc_pool_free(&device->pool);
}

} // namespace RC_PLATFORM
