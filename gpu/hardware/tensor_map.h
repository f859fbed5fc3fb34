/* Tensor maps, which only the driver can encode. */
#ifndef RC_GPU_HARDWARE_TENSOR_MAP_H
#define RC_GPU_HARDWARE_TENSOR_MAP_H

#include "gpu/values.h"

#include <cuda_runtime_api.h>

namespace rc_cuda {

/* cudaErrorInvalidValue if the tensor breaks one of TMA's limits. */
cudaError_t make_tensor_map(rc_gpu::TensorMap *map, const rc_gpu::BoxedTensor &tensor);

} // namespace rc_cuda

#endif
