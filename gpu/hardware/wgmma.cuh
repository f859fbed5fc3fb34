/* One wgmma instruction for each width that is in use. Inline PTX has no arrays of operands, so the
 * lists are spelt out. */
#ifndef RC_GPU_HARDWARE_WGMMA_CUH
#define RC_GPU_HARDWARE_WGMMA_CUH

#include "gpu/hardware/ptx.cuh"

// clang-format off
#define RC_SQUARES(c) "+f"(d[0][c].x), "+f"(d[0][c].y), "+f"(d[1][c].x), "+f"(d[1][c].y)
#define RC_SUMS_64 RC_SQUARES(0), RC_SQUARES(1), RC_SQUARES(2), RC_SQUARES(3), RC_SQUARES(4), \
    RC_SQUARES(5), RC_SQUARES(6), RC_SQUARES(7)
#define RC_SUMS_80 RC_SUMS_64, RC_SQUARES(8), RC_SQUARES(9)
#define RC_SUMS_96 RC_SUMS_80, RC_SQUARES(10), RC_SQUARES(11)
#define RC_SUMS_128 RC_SUMS_96, RC_SQUARES(12), RC_SQUARES(13), RC_SQUARES(14), RC_SQUARES(15)

#define RC_NAMES_64 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
    "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define RC_NAMES_80 RC_NAMES_64 \
    ", %32, %33, %34, %35, %36, %37, %38, %39"
#define RC_NAMES_96 RC_NAMES_80 \
    ", %40, %41, %42, %43, %44, %45, %46, %47"
#define RC_NAMES_128 RC_NAMES_96 \
    ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

#define RC_WGMMA_OF(TYPE, N, REST, ...)                                                            \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPE "." TYPE                   \
                 " {" RC_NAMES_##N "}, " REST ";" : RC_SUMS_##N : __VA_ARGS__)

#define RC_WGMMA(N, REST, ...)                                                                     \
    if constexpr (T == RC_BF16)                                                                    \
        RC_WGMMA_OF("bf16", N, REST, __VA_ARGS__);                                                 \
    else                                                                                           \
        RC_WGMMA_OF("f16", N, REST, __VA_ARGS__)

/* I0 to I6 name the operands that follow the sums. */
#define RC_WGMMA_WIDTH(N, I0, I1, I2, I3, I4, I5, I6)                                              \
    template <rc_dtype T, bool ADDS, Summed A, Summed B>                                           \
    RC_DEVICE void wgmma(Pair (&d)[2][N / 8], uint64_t a, uint64_t b) {                            \
        RC_WGMMA(N, I0 ", " I1 ", " I2 ", 1, 1, " I3 ", " I4,                                      \
                 "l"(a), "l"(b), "n"((int)ADDS), "n"((int)A), "n"((int)B));                        \
    }                                                                                              \
    template <rc_dtype T, bool ADDS, Summed, Summed B>                                             \
    RC_DEVICE void wgmma(Pair (&d)[2][N / 8], Vector16 a, uint64_t b) {                               \
        RC_WGMMA(N, "{" I0 ", " I1 ", " I2 ", " I3 "}, " I4 ", " I5 ", 1, 1, " I6,                 \
                 "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "l"(b),           \
                 "n"((int)ADDS), "n"((int)B));                                                     \
    }

namespace rc_cuda {
RC_WGMMA_WIDTH(64, "%32", "%33", "%34", "%35", "%36", "%37", "%38")
RC_WGMMA_WIDTH(80, "%40", "%41", "%42", "%43", "%44", "%45", "%46")
RC_WGMMA_WIDTH(96, "%48", "%49", "%50", "%51", "%52", "%53", "%54")
RC_WGMMA_WIDTH(128, "%64", "%65", "%66", "%67", "%68", "%69", "%70")
} // namespace rc_cuda
// clang-format on

#endif
