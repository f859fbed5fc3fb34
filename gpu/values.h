/* What the primitives take and return, on the hardware and on the model alike. */
#ifndef RC_GPU_VALUES_H
#define RC_GPU_VALUES_H

#include <cstdint>

namespace rc_gpu {

constexpr int WARP = 32;

/* A byte address in the block's shared memory. */
using Shared = uint32_t;

/* The bits of a bf16 or fp16 number. */
using Half = uint16_t;

/* Two neighbours in a row of fp32 numbers. */
struct alignas(8) Pair {
    float x, y;
};

/* The widest access, and a lane's share of a 16 x 16 matrix: eight halves, low bits first. */
struct alignas(16) Chunk {
    uint32_t word[4];
};

} // namespace rc_gpu

#endif
