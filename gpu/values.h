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
struct alignas(16) Vector16 {
    uint32_t word[4];
};

/* Which way the index that a product sums over runs in a tile. The numbers are wgmma's. */
enum Summed { ALONG_ROWS = 0, DOWN_COLUMNS = 1 };

/* The rest is for sm_90a. */

constexpr int WARPGROUP = 4 * WARP;

/* What each thread starts with when a block has an SM to itself. */
constexpr int entry_registers(int threads) {
    return 65536 / threads / 8 * 8;
}

/* A factor in shared memory, as one wgmma descriptor for each 16 terms of the sum. */
template <int STEPS, Summed WAY>
struct Described {
    static constexpr Summed SUMMED = WAY;
    uint64_t step[STEPS];
};

/* A left factor in registers: the warp's 16 rows, in squares. */
template <int STEPS>
struct Held {
    static constexpr Summed SUMMED = ALONG_ROWS;
    Vector16 step[STEPS];
};

/* TMA moves boxes of a dense [rows, heads, cols] tensor. A box is BOX_BYTES of some rows of one
 * head, and in shared memory its vectors are permuted by bits 7 to 9 of their address. */
constexpr int BOX_BYTES = 128;

struct BoxedTensor {
    const void *data;
    int64_t rows, heads, cols;
    int element_bytes; /* 2, or 4 for fp32 */
    int box_rows;
};

struct BoxCorner {
    int row, head, col;
};

/* A BoxedTensor as the GPU reads it. */
struct alignas(128) TensorMap {
    char opaque[128];
};

} // namespace rc_gpu

#endif
