/* The functions of hardware/ptx.cuh, which says what each does, for the CPU. */
#ifndef RC_GPU_MODEL_PTX_H
#define RC_GPU_MODEL_PTX_H

#include "gpu/model/launch.h"
#include "gpu/model/numbers.h"
#include "gpu/model/site.h"
#include "gpu/values.h"

#include <cmath>

#define RC_DEVICE inline
#define RC_KERNEL

namespace rc_model {
using namespace rc_gpu;

/* The untyped forms behind the templates. */
namespace untyped {
void load_global(void *to, const void *from, uint32_t bytes, uint32_t alignment, Site site);
void store_global(void *to, const void *from, uint32_t bytes, Site site);
void load_shared(void *to, Shared from, uint32_t bytes, Site site);
void store_shared(Shared to, const void *from, uint32_t bytes, Site site);
void copy_async(Shared to, const void *from, uint32_t bytes, bool present, Site site);
void wait_copies(int pending);
uint32_t shuffle_xor(uint32_t value, int lane_mask, Site site);
Vector16 load_matrices(Shared row, bool transpose, Site site);
void mma(rc_dtype dtype, Pair &upper, Pair &lower, const Vector16 &a, uint32_t b0, uint32_t b1,
         Site site);
} // namespace untyped

int architecture();
int thread_index();
int block_index();
Shared shared_base();
void sync_block(Site site = here());
void atomic_add(float *to, float value, Site site = here());
void atomic_add(Pair *to, Pair value, Site site = here());
void commit_copies();

template <typename V>
V shuffle_xor(V value, int lane_mask, Site site = here()) {
    uint32_t bits = untyped::shuffle_xor(__builtin_bit_cast(uint32_t, value), lane_mask, site);
    return __builtin_bit_cast(V, bits);
}

template <typename V>
V load_global(const V *from, Site site = here()) {
    static_assert(alignof(V) >= 4 || sizeof(V) == sizeof(Half));
    V value;
    untyped::load_global(&value, from, sizeof(V), alignof(V), site);
    return value;
}

template <typename V>
void store_global(V *to, V value, Site site = here()) {
    static_assert(sizeof(V) % 4 == 0 || sizeof(V) == sizeof(Half));
    untyped::store_global(to, &value, sizeof(V), site);
}

template <typename V>
V load_shared(Shared from, Site site = here()) {
    static_assert(sizeof(V) % 4 == 0);
    V value;
    untyped::load_shared(&value, from, sizeof(V), site);
    return value;
}

template <typename V>
void store_shared(Shared to, V value, Site site = here()) {
    static_assert(sizeof(V) % 4 == 0);
    untyped::store_shared(to, &value, sizeof(V), site);
}

template <typename V>
void copy_async(Shared to, const V *from, bool present, Site site = here()) {
    untyped::copy_async(to, from, sizeof(V), present, site);
}

template <int PENDING = 0>
void wait_copies() {
    untyped::wait_copies(PENDING);
}

template <bool TRANSPOSE>
Vector16 load_matrices(Shared row, Site site = here()) {
    return untyped::load_matrices(row, TRANSPOSE, site);
}

template <rc_dtype T>
void mma(Pair &upper, Pair &lower, const Vector16 &a, uint32_t b0, uint32_t b1,
         Site site = here()) {
    untyped::mma(T, upper, lower, a, b0, b1, site);
}

template <rc_dtype T>
uint32_t pack(Pair pair) {
    return narrow<T>(pair.x) | narrow<T>(pair.y) << 16;
}

template <rc_dtype T>
Pair unpack(uint32_t word) {
    return {widen<T>(word & 0xffff), widen<T>(word >> 16)};
}

inline float fast_exp2(float x) {
    return x < -126 ? 0 : exp2f(x);
}

inline float fast_divide(float x, float y) {
    return fabsf(y) >= 0x1p-126F && fabsf(y) <= 0x1p126F ? x * (1 / y) : NAN;
}

} // namespace rc_model

#endif
