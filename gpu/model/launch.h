/* Kernel launches on the model. */
#ifndef RC_GPU_MODEL_LAUNCH_H
#define RC_GPU_MODEL_LAUNCH_H

#include "gpu/model/runtime.h"

#include <functional>

namespace rc_model {

cudaError_t require_hopper();

cudaError_t allow_shared(const void *kernel, int shared_bytes);

/* `body` is one thread's work, and `kernel` only names it. */
cudaError_t enqueue_grid(const void *kernel, const std::function<void()> &body, int64_t blocks,
                         int threads, int shared_bytes, cudaStream_t stream);

template <typename Arguments>
cudaError_t prepare_kernel(void (*kernel)(Arguments), int shared_bytes) {
    return allow_shared((const void *)kernel, shared_bytes);
}

template <typename Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), int64_t blocks, int threads, int shared_bytes,
                          cudaStream_t stream, const Arguments &arguments) {
    auto body = [=] { kernel(arguments); };
    return enqueue_grid((const void *)kernel, body, blocks, threads, shared_bytes, stream);
}

} // namespace rc_model

#endif
