/* One tiny kernel for each primitive. answers.cpp says what each must give. */
#ifndef RC_GPU_TESTS_PRIMITIVES_PROBES_H
#define RC_GPU_TESTS_PRIMITIVES_PROBES_H

#include "gpu/platform.h"
#include "gpu/values.h"

namespace RC_PLATFORM {
using namespace rc_gpu;

constexpr int PROBE_BLOCKS = 2, PROBE_THREADS = 64, PROBE_SLOTS = PROBE_BLOCKS * PROBE_THREADS;

/* One thread's operands and result. */
struct Slot {
    Chunk a, b, c, result;
};

enum class Probe {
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

cudaError_t launch_probe(Probe probe, Slot *slots, cudaStream_t stream);

} // namespace RC_PLATFORM

#endif
