#include "gpu/host/device.h"

#include "gpu/kernels/kernels.h"

namespace RC_PLATFORM {

struct Buffer {
    void *memory;
    Buffer *older;
};

namespace {

Device *own(rc_device *device) {
    return static_cast<Device *>(device);
}

rc_tiling tiling(rc_device *device, const rc_case *c) {
    return {FORWARD_QUERIES, backward_keys(c->head_dim, own(device)->shared_limit)};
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
    RC_TRY(device_select(own(device), err));
    return cuda_status(launch_forward(*block, own(device)->stream), "the forward kernel", err);
}

rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    size_t dq_bytes = block->queries.rows * block->heads * block->head_dim * sizeof(float);
    RC_TRY(zero(device, block->dq_sum, dq_bytes, err));
    return cuda_status(launch_delta(*block, own(device)->stream), "the delta kernel", err);
}

rc_status backward(rc_device *device, const rc_block *block, rc_error *err) {
    Device *d = own(device);
    RC_TRY(device_select(d, err));
    return cuda_status(launch_backward(*block, d->shared_limit, d->stream), "the backward kernel",
                       err);
}

} // namespace

rc_status device_open(Device *device, int gpu, Watch *watch, rc_error *err) {
    const rc_device seam = {tiling, alloc, copy, zero, add, forward, begin_backward, backward};
    *device = {seam, gpu, 0, nullptr, watch, {}, nullptr};
    RC_TRY(device_select(device, err));
    RC_TRY_CUDA(cudaDeviceGetAttribute(&device->shared_limit,
                                       cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu));
    RC_TRY_CUDA(prepare_forward());
    RC_TRY_CUDA(prepare_backward(device->shared_limit));
    RC_TRY_CUDA(prepare_elementwise());
    RC_TRY_CUDA(cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking));
    return RC_OK;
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
