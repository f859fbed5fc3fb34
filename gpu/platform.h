/* kernels/ and host/ are compiled twice, for the hardware and for the model. This header picks the
 * CUDA runtime and the primitives beneath them, and the namespace that keeps the two apart. */
#ifndef RC_GPU_PLATFORM_H
#define RC_GPU_PLATFORM_H

#include "gpu/contract.h"
#include "gpu/values.h"

#ifdef RC_GPU_MODEL
#define RC_PLATFORM rc_model
#include "gpu/model/hopper.h"
#include "gpu/model/runtime.h"
#else
#define RC_PLATFORM rc_cuda
#include "gpu/hardware/tensor_map.h"
#include <cuda_runtime_api.h>
#ifdef __CUDACC__
#include "gpu/hardware/hopper.cuh"
#endif
#endif

#endif
