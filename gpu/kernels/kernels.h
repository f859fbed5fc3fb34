/* The kernels, as the host sees them. Every launch is for the current GPU, and takes only a dtype
 * and a head_dim that has_kernels accepts. */
#ifndef RC_GPU_KERNELS_KERNELS_H
#define RC_GPU_KERNELS_KERNELS_H

#include "gpu/platform.h"

namespace RC_PLATFORM {

constexpr int FORWARD_QUERIES = 128;

/* Rows in a tile of the backward's keys, where a block may have `shared_limit` bytes. */
int backward_keys(int64_t head_dim, int shared_limit);

/* Once per GPU, before any launch. Loading a kernel at its first launch could wait for a transfer,
 * with no deadline. */
cudaError_t prepare_forward();
cudaError_t prepare_backward(int shared_limit);
cudaError_t prepare_elementwise();

cudaError_t launch_forward(const rc_block &block, cudaStream_t stream);
cudaError_t launch_backward(const rc_block &block, int shared_limit, cudaStream_t stream);
cudaError_t launch_delta(const rc_block &block, cudaStream_t stream);

/* The count is a multiple of 4. */
cudaError_t launch_addition(const rc_addition &addition, cudaStream_t stream);

inline bool has_kernels(rc_dtype dtype, int64_t head_dim) {
    return (dtype == RC_BF16 || dtype == RC_FP16) && (head_dim == 64 || head_dim == 128);
}

} // namespace RC_PLATFORM

#endif
