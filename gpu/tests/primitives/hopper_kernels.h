/* One tiny kernel for each primitive of sm_90a. hopper_answers.cpp says what each must give. */
#ifndef RC_TESTS_PRIMITIVES_HOPPER_KERNELS_H
#define RC_TESTS_PRIMITIVES_HOPPER_KERNELS_H

#include "gpu/platform.h"

namespace RC_PLATFORM {
using namespace rc_gpu;

constexpr int BOARD_WORDS = 8192, BOX_ROWS = 16, PRODUCT_STEPS = 2;

/* A primitive's memory on the GPU. Shared memory starts as a copy of `image`. */
struct alignas(16) Board {
    uint32_t image[BOARD_WORDS], input[BOARD_WORDS], result[BOARD_WORDS];
};

struct HopperArguments {
    TensorMap map;
    Board *board;
    BoxCorner corner;

    /* For products. Descriptors count from the start of shared memory. A thread's sums start as its
     * part of `result`, and a left factor in registers is its part of `input`. */
    uint64_t a[PRODUCT_STEPS], b[PRODUCT_STEPS];
    bool adds;
};

enum class HopperPrimitive {
    VOTES,
    TICKETS,
    REGISTERS,
    NAMED_BARRIER,
    MBARRIER,
    LOAD_BOX,
    ADD_BOX,
    STMATRIX_TRANS,
};

struct ProductForm {
    rc_dtype dtype;
    int width;
    bool holds_left;
    Summed a, b;
};

/* Every width with both kinds of left factor, and every way of summing that the kernels use. */
constexpr ProductForm PRODUCT_FORMS[] = {
    {RC_BF16, 64, false, DOWN_COLUMNS, ALONG_ROWS}, {RC_FP16, 64, true, ALONG_ROWS, DOWN_COLUMNS},
    {RC_FP16, 80, false, DOWN_COLUMNS, ALONG_ROWS}, {RC_BF16, 80, true, ALONG_ROWS, ALONG_ROWS},
    {RC_BF16, 96, false, ALONG_ROWS, ALONG_ROWS},   {RC_FP16, 96, true, ALONG_ROWS, ALONG_ROWS},
    {RC_FP16, 128, false, ALONG_ROWS, ALONG_ROWS},  {RC_BF16, 128, true, ALONG_ROWS, DOWN_COLUMNS},
};

cudaError_t launch_hopper_primitive(HopperPrimitive primitive, const HopperArguments &a,
                                    cudaStream_t stream);

/* `form` indexes PRODUCT_FORMS. */
cudaError_t launch_product_primitive(int form, const HopperArguments &a, cudaStream_t stream);

} // namespace RC_PLATFORM

#endif
