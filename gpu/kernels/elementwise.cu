/* The two kernels that only stream through memory: delta, and the addition of sums. */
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

/* delta = dout . out, and dq_sum = 0. A thread takes one chunk, and neighbouring lanes share a row
 * of one head. */
template <rc_dtype T, int DIM>
RC_KERNEL void delta(const rc_block b) {
    constexpr int LANES = DIM / CHUNK_HALVES;
    const int64_t chunk = grid_index(), vector = chunk / LANES, row = vector / b.heads;
    float dot = 0;
    if (row < b.queries.rows) {
        Chunk out = load_global((const Chunk *)b.out + chunk);
        Chunk dout = load_global((const Chunk *)b.dout + chunk);
        Chunk *sums = (Chunk *)b.dq_sum + 2 * vector * LANES + chunk % LANES;
        store_global(sums, Chunk{});
        store_global(sums + LANES, Chunk{});
#pragma unroll
        for (int i = 0; i < 4; i++) {
            Pair left = unpack<T>(out.word[i]), right = unpack<T>(dout.word[i]);
            dot = fmaf(left.x, right.x, fmaf(left.y, right.y, dot));
        }
    }
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        dot += shuffle_xor(dot, distance);
    if (row < b.queries.rows && chunk % LANES == 0)
        store_global((float *)b.delta + vector % b.heads * b.queries.rows + row, dot);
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

Variant<rc_block> choose_delta(rc_dtype dtype, int head_dim) {
    if (head_dim == 64)
        return {dtype == RC_BF16 ? delta<RC_BF16, 64> : delta<RC_FP16, 64>, THREADS, 0};
    return {dtype == RC_BF16 ? delta<RC_BF16, 128> : delta<RC_FP16, 128>, THREADS, 0};
}

Variant<rc_addition> choose_add(rc_dtype dtype) {
    return {dtype == RC_BF16   ? add<RC_BF16>
            : dtype == RC_FP16 ? add<RC_FP16>
                               : add<RC_FP32>,
            THREADS, 0};
}

} // namespace

cudaError_t prepare_elementwise() {
    cudaError_t error = prepare_variants(choose_delta);
    if (!error)
        error = prepare_variants([](rc_dtype dtype, int) { return choose_add(dtype); });
    return error ? error : prepare_kernel(add<RC_FP32>, 0);
}

cudaError_t launch_delta(const rc_block &block, cudaStream_t stream) {
    int64_t chunks = block.queries.rows * block.heads * block.head_dim / CHUNK_HALVES;
    return choose_delta(block.dtype, block.head_dim)
        .launch(rc_ceil_div(chunks, THREADS), stream, block);
}

cudaError_t launch_addition(const rc_addition &addition, cudaStream_t stream) {
    if (addition.count % 4 != 0)
        return cudaErrorInvalidValue;
    return choose_add(addition.dtype)
        .launch(rc_ceil_div(addition.count / 4, THREADS), stream, addition);
}

} // namespace RC_PLATFORM
