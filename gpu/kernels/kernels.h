/* The kernels, as the host sees them. Every launch is for the current GPU, and takes only a dtype
 * and a head_dim that has_kernels accepts. */
#ifndef RC_GPU_KERNELS_KERNELS_H
#define RC_GPU_KERNELS_KERNELS_H

#include "gpu/platform.h"

namespace RC_PLATFORM {

/* What a launch must know of its GPU. */
struct Chip {
    int shared_limit;         /* bytes that one block may have */
    int sms;                  /* that a persistent kernel may fill */
    uint32_t *ticket_counter; /* on the GPU, and 0 between launches */
};

/* A forward or a backward, for every dtype and head size. */
struct BlockKernel {
    /* Of the forward's queries, or of the backward's keys. */
    int (*tile_rows)(int64_t head_dim, const Chip &chip);

    /* Once per GPU, before any launch. Loading a kernel at its first launch could wait for a
     * transfer, with no deadline. */
    cudaError_t (*prepare)(const Chip &chip);

    cudaError_t (*launch)(const rc_block &block, const Chip &chip, cudaStream_t stream);
};

/* For sm_80 and later. */
BlockKernel mma_forward();
BlockKernel mma_backward();

/* For sm_90 alone. */
BlockKernel hopper_forward();
BlockKernel hopper_backward();
BlockKernel deterministic_backward();

/* The half of the deterministic backward that makes dq. It takes hopper_forward's tiles. */
cudaError_t prepare_dq();
cudaError_t launch_dq(const rc_block &block, const Chip &chip, cudaStream_t stream);

cudaError_t prepare_elementwise();

/* Also zeroes dq_sum. */
cudaError_t launch_delta(const rc_block &block, cudaStream_t stream);

/* The count is a multiple of 4. */
cudaError_t launch_addition(const rc_addition &addition, cudaStream_t stream);

inline bool has_kernels(rc_dtype dtype, int64_t head_dim) {
    return (dtype == RC_BF16 || dtype == RC_FP16) && (head_dim == 64 || head_dim == 128);
}

} // namespace RC_PLATFORM

#endif
