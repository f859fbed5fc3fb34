/* Everything that a kernel asks of the GPU. model/ptx.h has the same functions for the CPU, and
 * tests/primitives/ holds both to known answers.
 *
 * Warp-wide instructions are volatile, so that they stay out of divergent code. Those that touch
 * memory also clobber it, so that they keep their order with plain loads and stores. */
#ifndef RC_GPU_HARDWARE_PTX_CUH
#define RC_GPU_HARDWARE_PTX_CUH

#include "gpu/contract.h"
#include "gpu/values.h"

#include <type_traits>

#define RC_DEVICE __device__ __forceinline__
#define RC_KERNEL __global__

namespace rc_cuda {
using namespace rc_gpu;

/* 80 for sm_80. */
RC_DEVICE constexpr int architecture() {
#ifdef __CUDA_ARCH__
    return __CUDA_ARCH__ / 10;
#else
    return 0;
#endif
}

RC_DEVICE int thread_index() {
    __builtin_assume(threadIdx.x < 1024); /* so that dividing it is a shift */
    return (int)threadIdx.x;
}

/* Volatile, so that a kernel can work something out twice rather than hold it in registers. */
RC_DEVICE int block_index() {
    int index;
    asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(index));
    return index;
}

/* The start of the launch's dynamic shared memory, a multiple of 1024. */
RC_DEVICE Shared shared_base() {
    extern __shared__ __align__(1024) char dynamic_shared[];
    return (Shared)__cvta_generic_to_shared(dynamic_shared);
}

RC_DEVICE void sync_block() {
    __syncthreads();
}

template <typename V>
RC_DEVICE V shuffle_xor(V value, int lane_mask) {
    return __shfl_xor_sync(0xffffffff, value, lane_mask);
}

template <typename V>
RC_DEVICE V load_global(const V *from) {
    return *from;
}

template <typename V>
RC_DEVICE void store_global(V *to, V value) {
    *to = value;
}

template <typename V>
RC_DEVICE V load_shared(Shared from) {
    return *(const V *)__cvta_shared_to_generic(from);
}

template <typename V>
RC_DEVICE void store_shared(Shared to, V value) {
    *(V *)__cvta_shared_to_generic(to) = value;
}

RC_DEVICE void atomic_add(float *to, float value) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "f"(value)
                 : "memory");
}

/* For sm_90 and later. */
RC_DEVICE void atomic_add(Pair *to, Pair value) {
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(to)),
                 "f"(value.x), "f"(value.y)
                 : "memory");
}

/* Starts a copy of 4 or 16 bytes. Unless `present`, it writes zeros and reads nothing. */
template <typename V>
RC_DEVICE void copy_async(Shared to, const V *from, bool present) {
    static_assert(sizeof(V) == 4 || sizeof(V) == 16);
    size_t source = __cvta_generic_to_global(from);
    int bytes = present ? sizeof(V) : 0;
    if constexpr (sizeof(V) == 16)
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to),
                     "l"(source), "r"(bytes)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(source),
                     "r"(bytes)
                     : "memory");
}

/* Makes a group of the copies that this thread has started since the last group. */
RC_DEVICE void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all of this thread's groups but the newest PENDING. */
template <int PENDING = 0>
RC_DEVICE void wait_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

/* Four 8 x 8 matrices of halves. Lane 8r + j names row j of matrix r. */
template <bool TRANSPOSE>
RC_DEVICE Vector16 load_matrices(Shared row) {
    Vector16 m;
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m.word[0]), "=r"(m.word[1]), "=r"(m.word[2]), "=r"(m.word[3])
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m.word[0]), "=r"(m.word[1]), "=r"(m.word[2]), "=r"(m.word[3])
                     : "r"(row)
                     : "memory");
    return m;
}

/* Adds a (16 x 16) times b (16 x 8) to the sums, of which `upper` is in rows 0 to 7. */
template <rc_dtype T>
RC_DEVICE void mma(Pair &upper, Pair &lower, Vector16 a, uint32_t b0, uint32_t b1) {
    if constexpr (T == RC_BF16)
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
                     : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b0),
                       "r"(b1));
    else
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
                     : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b0),
                       "r"(b1));
}

/* Rounds to nearest even, x into the low bits. */
template <rc_dtype T>
RC_DEVICE uint32_t pack(Pair pair) {
    uint32_t word;
    if constexpr (T == RC_BF16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
    return word;
}

template <rc_dtype T>
RC_DEVICE Pair unpack(uint32_t word) {
    Pair pair;
    if constexpr (T == RC_BF16)
        pair = {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000)};
    else
        asm("{ .reg .b16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y; }"
            : "=f"(pair.x), "=f"(pair.y)
            : "r"(word));
    return pair;
}

/* Good to 2 ulps; a subnormal result becomes 0. */
RC_DEVICE float fast_exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

/* Good to 2 ulps, for a divisor between 2^-126 and 2^126. */
RC_DEVICE float fast_divide(float x, float y) {
    return __fdividef(x, y);
}

/* Loads the kernel onto the current GPU, and lets it have that much shared memory. */
template <typename Arguments>
cudaError_t prepare_kernel(void (*kernel)(Arguments), int shared_bytes) {
    return cudaFuncSetAttribute((const void *)kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                shared_bytes);
}

template <typename Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), int64_t blocks, int threads, int shared_bytes,
                          cudaStream_t stream, const Arguments &arguments) {
    if (blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    void *pointers[] = {(void *)&arguments};
    return cudaLaunchKernel((const void *)kernel, dim3((unsigned)blocks), dim3(threads), pointers,
                            shared_bytes, stream);
}

} // namespace rc_cuda

#endif
