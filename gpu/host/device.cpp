#include "gpu/host/device.h"

#include <initializer_list>

namespace RC_PLATFORM {

struct Buffer {
    void *memory;
    Buffer *older;
};

namespace {

Device *own(rc_device *device) {
    return static_cast<Device *>(device);
}

/* A device may open before its case is known, so it leaves to `mma` what its own family lacks. */
rc_family family_for(const Device *d, KernelKey kernel_key) {
    return hopper_takes(kernel_key) ? d->family : RC_MMA;
}

BlockKernel forward_of(rc_family family) {
    return family == RC_MMA ? mma_forward() : hopper_forward();
}

BlockKernel backward_of(rc_family family) {
    return family == RC_MMA      ? mma_backward()
           : family == RC_HOPPER ? hopper_backward()
                                 : deterministic_backward();
}

rc_tiling tiling(rc_device *device, const rc_case *c, bool listed) {
    const Device *d = own(device);
    const KernelKey kernel_key = kernel_key_of(c, listed);
    const rc_family family = family_for(d, kernel_key);
    return {forward_of(family).tile_rows(kernel_key, d->chip),
            backward_of(family).tile_rows(kernel_key, d->chip), true};
}

/* As cudaMalloc's. */
constexpr size_t ALIGNMENT = 256;

rc_status take_from_loan(Device *d, size_t bytes, void **memory, rc_error *err) {
    *memory = (char *)d->loan.workspace + d->bytes_taken;
    d->bytes_taken += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (d->bytes_taken > d->loan.workspace_bytes)
        return RC_FAIL(err, RC_INVALID,
                       "a workspace of %zu bytes is too small for this rank and case",
                       d->loan.workspace_bytes);
    return RC_OK;
}

rc_status alloc(rc_device *device, size_t bytes, void **memory, rc_error *err) {
    Device *d = own(device);
    if (d->borrows)
        return take_from_loan(d, bytes, memory, err);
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

rc_status copy_rows(rc_device *device, const rc_row_copy *rows, rc_error *err) {
    RC_TRY(device_select(own(device), err));
    return cuda_status(launch_row_copy(*rows, own(device)->stream), "a copy of rows", err);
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
    const BlockKernel kernel = forward_of(family_for(d, kernel_key_of(*block)));
    return cuda_status(kernel.launch(*block, d->chip, d->stream), "the forward kernel", err);
}

rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    RC_TRY(device_select(own(device), err));
    return cuda_status(launch_delta(*block, own(device)->stream), "the delta kernel", err);
}

rc_status backward(rc_device *device, const rc_block *block, rc_error *err) {
    const Device *d = own(device);
    RC_TRY(device_select(d, err));
    const BlockKernel kernel = backward_of(family_for(d, kernel_key_of(*block)));
    return cuda_status(kernel.launch(*block, d->chip, d->stream), "the backward kernel", err);
}

rc_status set_up_chip(Device *d, rc_error *err) {
    Chip &chip = d->chip;
    RC_TRY_CUDA(cudaDeviceGetAttribute(&chip.shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                       d->gpu));
    RC_TRY_CUDA(cudaDeviceGetAttribute(&chip.sms, cudaDevAttrMultiProcessorCount, d->gpu));
    if (d->family == RC_MMA)
        return RC_OK;
    RC_TRY(alloc(d, sizeof *chip.ticket_counter, (void **)&chip.ticket_counter, err));
    return d->zero(d, chip.ticket_counter, sizeof *chip.ticket_counter, err);
}

Device make(int gpu, rc_family family, Watch *watch) {
    const rc_device seam = {tiling, alloc,   copy,           copy_rows, zero,
                            add,    forward, begin_backward, backward};
    return {seam, gpu, family, {}, nullptr, watch, {}, nullptr, false, {}, 0};
}

rc_status load_kernels(Device *d, rc_error *err) {
    RC_TRY(set_up_chip(d, err));
    for (rc_family family : {d->family, RC_MMA}) {
        RC_TRY_CUDA(forward_of(family).prepare(d->chip));
        RC_TRY_CUDA(backward_of(family).prepare(d->chip));
    }
    RC_TRY_CUDA(prepare_elementwise());
    return RC_OK;
}

rc_status take_loan(Device *d, const rc_loan &loan, Watch *watch, rc_error *err) {
    *d = make(0, FASTEST, watch);
    d->borrows = true;
    d->loan = loan;
    d->stream = (cudaStream_t)loan.stream;
    if (!loan.workspace || (uintptr_t)loan.workspace % ALIGNMENT != 0)
        return RC_FAIL(err, RC_INVALID, "the workspace must be GPU memory, aligned to %zu bytes",
                       ALIGNMENT);
    RC_TRY_CUDA(cudaGetDevice(&d->gpu));
    return settle_family(&d->family, d->gpu, err);
}

} // namespace

rc_status settle_family(rc_family *family, int gpu, rc_error *err) {
    int major;
    RC_TRY_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu));
    if (major < 8)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "the GPU is sm_%dx, and the kernels need sm_80 or later", major);
    if (*family == FASTEST)
        *family = major == 9 ? RC_HOPPER : RC_MMA;
    if (*family != RC_MMA && major != 9)
        return RC_FAIL(err, RC_UNAVAILABLE, "these kernels need an sm_90 GPU, such as an H100");
    return RC_OK;
}

rc_status device_open(Device *device, int gpu, rc_family family, Watch *watch, rc_error *err) {
    *device = make(gpu, family, watch);
    RC_TRY(device_select(device, err));
    RC_TRY(settle_family(&device->family, gpu, err));
    RC_TRY_CUDA(cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking));
    return load_kernels(device, err);
}

rc_status device_borrow(Device *device, const rc_loan &loan, Watch *watch, rc_error *err) {
    RC_TRY(take_loan(device, loan, watch, err));
    return load_kernels(device, err);
}

rc_status device_for_measuring(Device *device, rc_error *err) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed
    RC_TRY(take_loan(device, {nullptr, nullptr, (void *)ALIGNMENT, SIZE_MAX}, nullptr, err));
    device->copy = [](rc_device *, void *, const void *, size_t, rc_direction, rc_error *) {
        return RC_OK;
    };
    device->zero = [](rc_device *, void *, size_t, rc_error *) { return RC_OK; };
    return set_up_chip(device, err);
}

int device_spare_sms(Device *device) {
    /* 8 on an H100. NCCL rounds its count of blocks up to a power of two. */
    int spare = device->family == RC_MMA ? 0 : device->chip.sms >= 64 ? 8 : 1;
    device->chip.sms -= spare;
    return spare;
}

rc_status device_select(const Device *device, rc_error *err) {
    int current = device->gpu;
    RC_TRY_CUDA(device->borrows ? cudaGetDevice(&current) : cudaSetDevice(device->gpu));
    if (current != device->gpu)
        return RC_FAIL(err, RC_INVALID, "the ring is on GPU %d, and GPU %d is current", device->gpu,
                       current);
    return RC_OK;
}

rc_status device_finish(const Device *device, rc_error *err) {
    RC_TRY(device_select(device, err));
    return watch_stream(device->watch, device->stream, "the GPU's kernels and transfers", err);
}

void device_close(Device *device) {
    /* Nothing could be done about an error here, so none is reported. */
    if (!device->borrows && device->stream && cudaSetDevice(device->gpu) == cudaSuccess &&
        comes_to_rest(device->stream)) {
        for (Buffer *buffer = device->newest; buffer; buffer = buffer->older)
            cudaFree(buffer->memory);
        cudaStreamDestroy(device->stream);
    }
    rc_pool_free(&device->pool);
}

} // namespace RC_PLATFORM
