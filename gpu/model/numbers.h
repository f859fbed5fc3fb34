/* bf16 and fp16, bit by bit. These have no branches to speak of, so loops over them vectorise. */
#ifndef RC_GPU_MODEL_NUMBERS_H
#define RC_GPU_MODEL_NUMBERS_H

#include "gpu/contract.h"

namespace rc_model {

__attribute__((always_inline)) inline uint32_t bits_of(float x) {
    return __builtin_bit_cast(uint32_t, x);
}

__attribute__((always_inline)) inline float float_of(uint32_t bits) {
    return __builtin_bit_cast(float, bits);
}

constexpr uint32_t MAGNITUDE = 0x7fffffff, EXPONENT = 0x7f800000;

/* The difference between the exponent biases of fp32 and fp16, in place. */
constexpr uint32_t REBIAS = (127 - 15) << 23;

/* From the low 16 bits. */
template <rc_dtype T>
__attribute__((always_inline)) inline float widen(uint32_t half) {
    if constexpr (T == RC_BF16)
        return float_of(half << 16);
    uint32_t magnitude = half & 0x7fff;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * REBIAS : REBIAS);
    uint32_t subnormal = bits_of((float)(int32_t)magnitude * 0x1p-24F);
    return float_of((half & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

/* To nearest even. */
template <rc_dtype T>
inline uint32_t narrow(float x) {
    uint32_t magnitude = bits_of(x) & MAGNITUDE, sign = bits_of(x) >> 31 << 15;
    auto drop = [](uint32_t value, int bits) {
        return (value + (1U << (bits - 1)) - 1 + (value >> bits & 1)) >> bits;
    };
    if (magnitude > EXPONENT)
        return 0x7fff;
    if constexpr (T == RC_BF16)
        return sign | drop(magnitude, 16);
    /* Floats next to 0.5 are as far apart as fp16's subnormals. */
    if (magnitude < bits_of(0x1p-14F))
        return sign | (bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F));
    return sign | (uint32_t)rc_min(drop(magnitude - REBIAS, 13), 0x7c00);
}

} // namespace rc_model

#endif
