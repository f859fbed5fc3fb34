/* The kernels, as the host sees them. Every launch is for the current GPU, and takes only a kernel
 * key that its family accepts. */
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

/* What picks one of a family's kernels. */
struct KernelKey {
    rc_dtype dtype;
    int head_dim, v_head_dim;
    bool capped, listed;
};

inline KernelKey kernel_key_of(const rc_block &block) {
    return {block.dtype, block.head_dim, block.v_head_dim, block.softcap > 0,
            block.queries.runs != nullptr};
}

inline KernelKey kernel_key_of(const rc_case *c, bool listed = false) {
    return {c->dtype, (int)c->head_dim, (int)rc_case_v_head_dim(c), c->softcap > 0, listed};
}

inline bool mma_takes(KernelKey kernel_key) {
    return (kernel_key.dtype == RC_BF16 || kernel_key.dtype == RC_FP16) &&
           kernel_key.head_dim % 8 == 0 && kernel_key.v_head_dim % 8 == 0;
}

inline bool hopper_takes(KernelKey kernel_key) {
    return mma_takes(kernel_key) && (kernel_key.head_dim == 64 || kernel_key.head_dim == 128) &&
           kernel_key.v_head_dim == kernel_key.head_dim;
}

/* A forward or a backward, for every kernel key that its family takes. */
struct BlockKernel {
    /* Of the forward's queries, or of the backward's keys. */
    int (*tile_rows)(KernelKey kernel_key, const Chip &chip);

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

/* Of rows of halves. */
cudaError_t launch_row_copy(const rc_row_copy &copy, cudaStream_t stream);

} // namespace RC_PLATFORM

#endif
