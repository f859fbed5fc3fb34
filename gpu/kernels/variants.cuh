/* From a kernel key at run time to the kernel that was compiled for it. */
#ifndef RC_GPU_KERNELS_VARIANTS_CUH
#define RC_GPU_KERNELS_VARIANTS_CUH

#include "gpu/kernels/kernels.h"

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

/* Calls prepare(kernel key) for kernel keys that between them reach every kernel, but for those
 * that `takes` refuses. */
template <typename Prepare>
cudaError_t prepare_each(bool (*takes)(KernelKey), Prepare prepare) {
    constexpr int SIZES[][2] = {{64, 64}, {96, 96}, {128, 128}, {192, 128}, {256, 256}};
    for (rc_dtype dtype : {RC_BF16, RC_FP16})
        for (const auto &sizes : SIZES)
            for (int flags = 0; flags < 4; flags++)
                if (KernelKey kernel_key = {dtype, sizes[0], sizes[1], flags % 2 > 0,
                                            flags / 2 > 0};
                    takes(kernel_key))
                    RC_PASS_ON(prepare(kernel_key));
    return cudaSuccess;
}

template <typename Choose>
cudaError_t prepare_variants(Choose choose) {
    return prepare_each(mma_takes, [=](KernelKey kernel_key) {
        auto variant = choose(kernel_key);
        return prepare_kernel(variant.kernel, variant.shared_bytes);
    });
}

template <typename Choose>
cudaError_t prepare_hopper_variants(Choose choose) {
    return prepare_each(hopper_takes, [=](KernelKey kernel_key) {
        auto variant = choose(kernel_key);
        return prepare_hopper_kernel(variant.kernel, variant.threads, variant.shared_bytes);
    });
}

template <template <int, bool, bool> class Shape, int DIM, typename Visit>
auto with_hopper_flags(KernelKey kernel_key, Visit visit) {
    if (kernel_key.listed)
        return kernel_key.capped ? visit(Shape<DIM, true, true>())
                                 : visit(Shape<DIM, false, true>());
    return kernel_key.capped ? visit(Shape<DIM, true, false>()) : visit(Shape<DIM, false, false>());
}

/* Calls visit(Shape<head size, capped, listed>()) for a kernel key that the Hopper kernels take. */
template <template <int, bool, bool> class Shape, typename Visit>
auto with_hopper_shape(KernelKey kernel_key, Visit visit) {
    return kernel_key.head_dim == 64 ? with_hopper_flags<Shape, 64>(kernel_key, visit)
                                     : with_hopper_flags<Shape, 128>(kernel_key, visit);
}

} // namespace RC_PLATFORM

#endif
