#include "gpu/hardware/tensor_map.h"

#include <cuda.h>

namespace rc_cuda {
namespace {

using Encode = decltype(&cuTensorMapEncodeTiled);

/* Through the runtime, so that the program need not link to the driver. NULL if it is absent. */
Encode find_encoder() {
    void *function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return (Encode)function;
}

} // namespace

cudaError_t make_tensor_map(rc_gpu::TensorMap *map, const rc_gpu::BoxedTensor &tensor) {
    static_assert(sizeof(CUtensorMap) == sizeof *map);
    static const Encode encode = find_encoder();
    if (!encode)
        return cudaErrorInsufficientDriver;
    const cuuint64_t head_bytes = tensor.cols * tensor.element_bytes;
    const cuuint64_t extents[] = {(cuuint64_t)tensor.cols, (cuuint64_t)tensor.heads,
                                  (cuuint64_t)tensor.rows};
    const cuuint64_t strides[] = {head_bytes, head_bytes * tensor.heads};
    const cuuint32_t box[] = {(cuuint32_t)(rc_gpu::BOX_BYTES / tensor.element_bytes), 1,
                              (cuuint32_t)tensor.box_rows};
    const cuuint32_t every_element[] = {1, 1, 1};
    CUresult result = encode((CUtensorMap *)map,
                             tensor.element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                                                       : CU_TENSOR_MAP_DATA_TYPE_UINT16,
                             3, (void *)tensor.data, extents, strides, box, every_element,
                             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

} // namespace rc_cuda
