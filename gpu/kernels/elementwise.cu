/* The kernels that only stream through memory: delta, the addition of sums, and a copy of rows. */
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/tile.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

constexpr int THREADS = 256;

struct alignas(16) FourFloats {
    Pair low, high;
};

struct alignas(8) FourHalves {
    uint32_t low, high;
};

RC_DEVICE int64_t grid_index() {
    return (int64_t)block_index() * THREADS + thread_index();
}

/* delta = dout . out, and dq_sum = 0. A thread takes one vector, and neighbouring lanes share a row
 * of one head. */
template <rc_dtype T, typename Width>
RC_KERNEL void delta(const rc_block b) {
    constexpr int LANES = Width::MOST / VECTOR_HALVES;
    const Width width(b.head_dim), v_width(b.v_head_dim);
    const int64_t head_row = grid_index() / LANES, row = head_row / b.heads;
    const int lane = thread_index() % LANES;
    float dot = 0;
    if (row < b.queries.rows) {
        const int64_t vector = head_row * (v_width.cols() / VECTOR_HALVES) + lane;
        const bool present = v_width.has(lane * VECTOR_HALVES);
        Vector16 out = present ? load_global((const Vector16 *)b.out + vector) : Vector16{};
        Vector16 dout = present ? load_global((const Vector16 *)b.dout + vector) : Vector16{};
        FourFloats *sums = (FourFloats *)b.dq_sum + head_row * (width.cols() / 4);
#pragma unroll
        for (int i = 0, own = lane; i < 2; i++, own += LANES)
            if (width.has(4 * own))
                store_global(sums + own, FourFloats{});
#pragma unroll
        for (int i = 0; i < 4; i++) {
            Pair left = unpack<T>(out.word[i]), right = unpack<T>(dout.word[i]);
            dot = fmaf(left.x, right.x, fmaf(left.y, right.y, dot));
        }
    }
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        dot += shuffle_xor(dot, distance);
    if (row < b.queries.rows && lane == 0)
        store_global((float *)b.delta + head_row % b.heads * b.queries.rows + row, dot);
}

template <rc_dtype T>
RC_KERNEL void add(const rc_addition addition) {
    const int64_t i = grid_index();
    if (i >= addition.count / 4)
        return;
    FourFloats sum = load_global((const FourFloats *)addition.a + i);
    if (addition.b) {
        FourFloats b = load_global((const FourFloats *)addition.b + i);
        sum = {{sum.low.x + b.low.x, sum.low.y + b.low.y},
               {sum.high.x + b.high.x, sum.high.y + b.high.y}};
    }
    if constexpr (T == RC_FP32)
        store_global((FourFloats *)addition.result + i, sum);
    else
        store_global((FourHalves *)addition.result + i, {pack<T>(sum.low), pack<T>(sum.high)});
}

/* A thread moves one Unit. */
template <typename Unit>
RC_KERNEL void copy_rows(const rc_row_copy copy) {
    const auto per_row = (int64_t)(copy.row_bytes / sizeof(Unit));
    const int64_t row = grid_index() / per_row, unit = grid_index() % per_row;
    if (row < copy.rows)
        store_global(
            (Unit *)((char *)copy.to + row * copy.to_stride) + unit,
            load_global((const Unit *)((const char *)copy.from + row * copy.from_stride) + unit));
}

struct Delta : Variant<rc_block> {
    int lanes;
};

template <typename Width>
Delta shaped_delta(rc_dtype dtype) {
    return {{dtype == RC_BF16 ? delta<RC_BF16, Width> : delta<RC_FP16, Width>, THREADS, 0},
            Width::MOST / VECTOR_HALVES};
}

Delta choose_delta(KernelKey kernel_key) {
    const int64_t widest = rc_max(kernel_key.head_dim, kernel_key.v_head_dim);
    const bool alike = kernel_key.head_dim == kernel_key.v_head_dim;
    return alike && widest == 64    ? shaped_delta<Exactly<64>>(kernel_key.dtype)
           : alike && widest == 128 ? shaped_delta<Exactly<128>>(kernel_key.dtype)
           : widest <= 128          ? shaped_delta<UpTo<128>>(kernel_key.dtype)
                                    : shaped_delta<UpTo<256>>(kernel_key.dtype);
}

Variant<rc_addition> choose_add(rc_dtype dtype) {
    return {dtype == RC_BF16   ? add<RC_BF16>
            : dtype == RC_FP16 ? add<RC_FP16>
                               : add<RC_FP32>,
            THREADS, 0};
}

} // namespace

cudaError_t prepare_elementwise() {
    RC_PASS_ON(prepare_variants(choose_delta));
    RC_PASS_ON(prepare_variants([](KernelKey kernel_key) { return choose_add(kernel_key.dtype); }));
    RC_PASS_ON(prepare_kernel(add<RC_FP32>, 0));
    RC_PASS_ON(prepare_kernel(copy_rows<Vector16>, 0));
    return prepare_kernel(copy_rows<Half>, 0);
}

cudaError_t launch_delta(const rc_block &block, cudaStream_t stream) {
    const Delta chosen = choose_delta(kernel_key_of(block));
    const int64_t threads = block.queries.rows * block.heads * chosen.lanes;
    return chosen.launch(rc_ceil_div(threads, THREADS), stream, block);
}

cudaError_t launch_row_copy(const rc_row_copy &copy, cudaStream_t stream) {
    const uintptr_t bits = (uintptr_t)copy.to | (uintptr_t)copy.from | copy.to_stride |
                           copy.from_stride | copy.row_bytes;
    const bool in_vectors = bits % sizeof(Vector16) == 0;
    const auto per_row = (int64_t)(copy.row_bytes / (in_vectors ? sizeof(Vector16) : sizeof(Half)));
    return launch_kernel(in_vectors ? copy_rows<Vector16> : copy_rows<Half>,
                         rc_ceil_div(copy.rows * per_row, THREADS), THREADS, 0, stream, copy);
}

cudaError_t launch_addition(const rc_addition &addition, cudaStream_t stream) {
    if (addition.count % 4 != 0)
        return cudaErrorInvalidValue;
    return choose_add(addition.dtype)
        .launch(rc_ceil_div(addition.count / 4, THREADS), stream, addition);
}

} // namespace RC_PLATFORM
