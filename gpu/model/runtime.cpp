#include "gpu/model/runtime.h"

#include "gpu/model/machine.h"

#include <cstdio>
#include <cstring>

namespace rc_model {

const char *cudaGetErrorString(cudaError_t error) {
    if (error == cudaErrorRefused)
        return Call().machine.refusal.c_str();
    return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = GPUS;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    int architecture = Call().machine.chip.architecture;
    *properties = {"", architecture / 10, architecture % 10};
    snprintf(properties->name, sizeof properties->name, "modelled sm_%d GPU", architecture);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    const Specs chip = Call().machine.chip;
    *value = attribute == cudaDevAttrMultiProcessorCount      ? SMS
             : attribute == cudaDevAttrComputeCapabilityMajor ? chip.architecture / 10
                                                              : chip.shared_limit;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
    if (gpu < 0 || gpu >= GPUS)
        return cudaErrorInvalidValue;
    Call().gpu = gpu;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *gpu) {
    *gpu = Call().gpu;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    Call call;
    *memory = call.machine.memory.allocate(call.gpu, bytes);
    return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *memory) {
    Call call;
    Machine &m = call.machine;
    Address at = Address::of(memory);
    if (at.offset != 0 || !m.memory.find(call.gpu, at, 1))
        return m.refuse("cudaFree of an address that is no live allocation on this GPU");
    for (const Stream &stream : m.streams)
        if (stream.gpu == call.gpu && m.host.of(stream.index) < stream.past.of(stream.index))
            m.refuse("cudaFree before the GPU's work was waited for, which could block for ever");
    m.memory.allocations[at.allocation] = {};
    return m.status();
}

cudaError_t cudaMemsetAsync(void *memory, int byte, size_t bytes, cudaStream_t stream) {
    Call call;
    Machine &m = call.machine;
    if (!m.check(stream, call.gpu))
        m.enqueue(*stream, "a memset", [=, &m](const Operation &operation) {
            if (char *target = m.use(operation, memory, bytes, true))
                memset(target, byte, bytes);
            return true;
        });
    return m.status();
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    Call call;
    Machine &m = call.machine;
    if (m.check(stream, call.gpu))
        return m.status();
    m.enqueue(*stream, "a copy", [=, &m](const Operation &operation) {
        const void *source =
            kind == cudaMemcpyHostToDevice ? from : m.use(operation, from, bytes, false);
        void *target = kind == cudaMemcpyDeviceToHost ? to : m.use(operation, to, bytes, true);
        if (source && target)
            memcpy(target, source, bytes);
        return true;
    });
    if (kind == cudaMemcpyDeviceToDevice)
        return cudaSuccess;

    /* The call may block, or may return before the data has landed: the host learns nothing. */
    Clock known = m.host;
    if (m.run_until(stream->past) == cudaErrorNotReady)
        m.refuse("a copy with the host behind a transfer, which could block for ever");
    m.host = known;
    return m.status();
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *lowest, int *highest) {
    *lowest = 0;
    *highest = -1;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    Call call;
    std::deque<Stream> &streams = call.machine.streams;
    streams.push_back({call.gpu, streams.size(), true, {}, {}});
    *stream = &streams.back();
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int) {
    return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    Call call;
    return call.machine.check(stream, call.gpu) ? call.machine.status()
                                                : call.machine.run_until(stream->past);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    Call call;
    if (!call.machine.check(stream, call.gpu))
        stream->past.join(event->past);
    return call.machine.status();
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    Call call;
    call.machine.check(stream, call.gpu);
    stream->open = false;
    return call.machine.status();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    Call call;
    call.machine.events.push_back({call.gpu, {}});
    *event = &call.machine.events.back();
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    Call call;
    if (!call.machine.check(stream, event->gpu))
        event->past = stream->past;
    return call.machine.status();
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    Call call;
    *event = {-1, {}};
    return call.machine.status();
}

} // namespace rc_model
