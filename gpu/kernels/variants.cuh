/* From a dtype and a head size at run time to the kernel that was compiled for them. */
#ifndef RC_GPU_KERNELS_VARIANTS_CUH
#define RC_GPU_KERNELS_VARIANTS_CUH

#include "gpu/platform.h"

#include <initializer_list>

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

/* Prepares choose(dtype, head_dim) for every pair that has kernels. */
template <typename Choose>
cudaError_t prepare_variants(Choose choose) {
    for (rc_dtype dtype : {RC_BF16, RC_FP16})
        for (int head_dim : {64, 128}) {
            auto variant = choose(dtype, head_dim);
            if (cudaError_t error = prepare_kernel(variant.kernel, variant.shared_bytes))
                return error;
        }
    return cudaSuccess;
}

} // namespace RC_PLATFORM

#endif
