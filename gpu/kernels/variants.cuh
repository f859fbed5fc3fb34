/* From a dtype and a head size at run time to the kernel that was compiled for them. */
#ifndef RC_GPU_KERNELS_VARIANTS_CUH
#define RC_GPU_KERNELS_VARIANTS_CUH

#include "gpu/platform.h"

#include <initializer_list>

/* Returns from the calling function if the call gives a CUDA error. */
#define RC_PASS_ON(call)                                                                           \
    do {                                                                                           \
        if (cudaError_t passed_on = (call))                                                        \
            return passed_on;                                                                      \
    } while (0)

namespace RC_PLATFORM {

/* A kernel, and what its launch needs. */
template <typename Arguments>
struct Variant {
    void (*kernel)(Arguments);
    int threads, shared_bytes;

    cudaError_t launch(int64_t blocks, cudaStream_t stream, const Arguments &arguments) const {
        return launch_kernel(kernel, blocks, threads, shared_bytes, stream, arguments);
    }
};

/* Calls prepare(dtype, head_dim) for every pair that has kernels. */
template <typename Prepare>
cudaError_t prepare_each(Prepare prepare) {
    for (rc_dtype dtype : {RC_BF16, RC_FP16})
        for (int head_dim : {64, 128})
            RC_PASS_ON(prepare(dtype, head_dim));
    return cudaSuccess;
}

template <typename Choose>
cudaError_t prepare_variants(Choose choose) {
    return prepare_each([=](rc_dtype dtype, int head_dim) {
        auto variant = choose(dtype, head_dim);
        return prepare_kernel(variant.kernel, variant.shared_bytes);
    });
}

template <typename Choose>
cudaError_t prepare_hopper_variants(Choose choose) {
    return prepare_each([=](rc_dtype dtype, int head_dim) {
        auto variant = choose(dtype, head_dim);
        return prepare_hopper_kernel(variant.kernel, variant.threads, variant.shared_bytes);
    });
}

} // namespace RC_PLATFORM

#endif
