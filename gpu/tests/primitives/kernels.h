/* One tiny kernel for each primitive. answers.cpp says what each must give. */
#ifndef RC_TESTS_PRIMITIVES_KERNELS_H
#define RC_TESTS_PRIMITIVES_KERNELS_H

#include "gpu/platform.h"
#include "gpu/values.h"

namespace RC_PLATFORM {
using namespace rc_gpu;

constexpr int PRIMITIVE_BLOCKS = 2, PRIMITIVE_THREADS = 64,
              PRIMITIVE_SLOTS = PRIMITIVE_BLOCKS * PRIMITIVE_THREADS;

/* One thread's operands and result. */
struct Slot {
    Vector16 a, b, c, result;
};

enum class Primitive {
    INDICES,
    SHUFFLE,
    BARRIER,
    COPY_16,
    COPY_4,
    LDMATRIX,
    LDMATRIX_TRANS,
    MMA_BF16,
    MMA_FP16,
    PACK,
    UNPACK,
    FAST_MATH,
    ATOMICS,
};

cudaError_t launch_primitive(Primitive primitive, Slot *slots, cudaStream_t stream);

} // namespace RC_PLATFORM

#endif
