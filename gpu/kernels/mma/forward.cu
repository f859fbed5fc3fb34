/* The forward block kernel. A thread block takes a tile of queries in one head past their keys.
 * Each warp owns 32 whole rows, so the softmax and P never leave its registers. */
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/merge.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

constexpr int QUERIES = 128, WARP_ROWS = 32, THREADS = QUERIES / WARP_ROWS * WARP;

template <int DIM>
RC_DEVICE void move_sign_into(Tile<QUERIES, DIM> q, float scale) {
    using Own = Share<THREADS, QUERIES, DIM>;
    if (scale <= 0)
        for (int down = 0; down < QUERIES; down += Own::STEP)
            store_shared(Own::chunk(q, down),
                         with_sign_of(scale, load_shared<Chunk>(Own::chunk(q, down))));
}

/* Reads the task again, as the main loop has no registers to keep it in. */
template <rc_dtype T, int DIM>
RC_DEVICE void finish(const Problem &p, Corner corner, const Softmax (&softmax)[WARP_ROWS / 8],
                      Sums<WARP_ROWS, DIM> &out) {
    const Task task = task_at(p, p.queries, block_index());
    const Merger<DIM> merger(p, task, task.rows<QUERIES>(p.queries), corner);
#pragma unroll
    for (int r = 0; r < out.DOWN; r++)
        merger.merge(r, merger.earlier(r), softmax[r], out.pair[r]);
    merger.template round_if_last<T>(out);
}

template <rc_dtype T, int DIM, int KEYS>
RC_KERNEL void forward(const Problem p) {
    const Task task = task_at(p, p.queries, block_index());
    const Tile<QUERIES, DIM> q = {shared_base()};
    const Tile<KEYS, DIM> k = {q.end()}, v = {k.end()};
    const Corner corner = {warp_index() * WARP_ROWS, 0};
    const rc_span keys = task.tile.any;
    Feed<THREADS, KEYS, DIM> feed(p.kv_heads, task.kv_head, keys);

    Feed<THREADS, QUERIES, DIM>(p.heads, task.head, task.rows<QUERIES>(p.queries)).fetch(q, p.q);
    feed.fetch(k, p.k);
    commit_copies();
    wait_copies();
    move_sign_into(q, p.scale_log2);
    sync_block(); /* Q and the first K have landed */

    Softmax softmax[WARP_ROWS / 8];
    Sums<WARP_ROWS, DIM> out = {};
    for (int key = keys.lo; key < keys.hi; key += KEYS) {
        feed.fetch(v, p.v);
        commit_copies();
        Sums<WARP_ROWS, KEYS> scores = {};
        accumulate<T, DIM>(scores, left<ALONG_ROWS>(q, corner), right<ALONG_ROWS>(k, corner));
        const rc_tile tile = load_global(p.queries.tiles + task.tile_index); /* saves registers */
        if (!covers(tile.all, key, KEYS))
            mask(scores, {p.queries, tile.first + corner.row}, key, -INFINITY);
#pragma unroll
        for (int r = 0; r < scores.DOWN; r++)
            rescale(out.pair[r], advance(softmax[r], scores.pair[r], p.signless_log2));
        const auto weights = rounded<T>(scores);
        wait_copies();
        sync_block(); /* V has landed, and all warps are done with K */

        feed.advance();
        if (key + KEYS < keys.hi)
            feed.fetch(k, p.k);
        commit_copies();
        accumulate<T, KEYS>(out, weights, right<DOWN_COLUMNS>(v, corner));
        wait_copies();
        sync_block(); /* the next K has landed, and all warps are done with V */
    }

    finish<T>(p, corner, softmax, out);
}

template <int DIM, int KEYS>
Variant<Problem> shaped(rc_dtype dtype) {
    return {dtype == RC_BF16 ? forward<RC_BF16, DIM, KEYS> : forward<RC_FP16, DIM, KEYS>, THREADS,
            Tile<QUERIES + 2 * KEYS, DIM>::BYTES};
}

/* FlashAttention-2's tiles: the scores and the output take 192 of a thread's registers. */
Variant<Problem> choose(rc_dtype dtype, int head_dim) {
    return head_dim == 64 ? shaped<64, 128>(dtype) : shaped<128, 64>(dtype);
}

int tile_rows(int64_t, const Chip &) {
    return QUERIES;
}

cudaError_t prepare(const Chip &) {
    return prepare_variants(choose);
}

cudaError_t launch(const rc_block &block, const Chip &chip, cudaStream_t stream) {
    const Problem p = problem_of(block, block.queries, 2 * chip.sms);
    return choose(p.dtype, p.head_dim).launch(task_count(p, p.queries), stream, p);
}

} // namespace

BlockKernel mma_forward() {
    return {tile_rows, prepare, launch};
}

} // namespace RC_PLATFORM
