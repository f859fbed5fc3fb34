/* The arithmetic of mma.m16n8k16. */
#ifndef RC_GPU_MODEL_TENSOR_CORE_H
#define RC_GPU_MODEL_TENSOR_CORE_H

#include "gpu/contract.h"
#include "gpu/values.h"

namespace rc_model {

/* d = a b + c. A word holds the halves for two successive k, the first in its low bits. */
struct alignas(64) Product {
    uint32_t a[8][16];        /* [k / 2][m] */
    uint32_t b[64];           /* [8 (k / 2) + n] */
    float c[8][16], d[8][16]; /* [n][m] */

    /* From one lane's registers. */
    void set_left(int lane, const rc_gpu::Vector16 &vector) {
        for (int r = 0; r < 4; r++)
            a[lane % 4 + r / 2 * 4][lane / 4 + r % 2 * 8] = vector.word[r];
    }
};

/* As tensor cores have been measured to work: the exact products and the sum so far are aligned to
 * the largest, cut short and added, and the total is truncated to fp32. sm_90 does that once with
 * 25 fraction bits; earlier GPUs do it for 8 products at a time, with 24. */
void multiply(Product &product, rc_dtype dtype, int architecture);

} // namespace rc_model

#endif
