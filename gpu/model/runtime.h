/* The part of the CUDA runtime that host/ uses, on a modelled machine with 16 GPUs.
 *
 * Work runs only while the host waits for it, in a seeded order. What real hardware might get wrong
 * is refused: calls then return cudaErrorRefused, whose string says why, until the next power_on.
 */
#ifndef RC_GPU_MODEL_RUNTIME_H
#define RC_GPU_MODEL_RUNTIME_H

#include <cstddef>
#include <cstdint>

namespace rc_model {

constexpr int CHIP_KINDS = 3;

/* Starts afresh, unless a stream is still open. The seed picks the order of threads, blocks and
 * streams, and, modulo CHIP_KINDS, whether the GPUs are sm_90, sm_80 or sm_86. */
void power_on(uint64_t seed);

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInsufficientDriver,
    cudaErrorNotReady,
    cudaErrorRefused,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaDeviceAttr {
    cudaDevAttrMaxSharedMemoryPerBlockOptin,
    cudaDevAttrMultiProcessorCount,
    cudaDevAttrComputeCapabilityMajor,
};
constexpr unsigned cudaStreamNonBlocking = 1, cudaEventDisableTiming = 2;

struct cudaDeviceProp {
    char name[256];
    int major, minor;
};

using cudaStream_t = struct Stream *;
using cudaEvent_t = struct Event *;

const char *cudaGetErrorString(cudaError_t error);

cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int gpu);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int gpu);
cudaError_t cudaSetDevice(int gpu);
cudaError_t cudaGetDevice(int *gpu);

/* The memory starts as NaN, and its address faults if the host follows it. */
cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMemsetAsync(void *memory, int byte, size_t bytes, cudaStream_t stream);

/* The host's memory counts as pageable. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

/* No stream is ordered with another but by events, and priorities promise nothing. */
cudaError_t cudaDeviceGetStreamPriorityRange(int *lowest, int *highest);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventDestroy(cudaEvent_t event);

} // namespace rc_model

#endif
