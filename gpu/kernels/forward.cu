/* The forward block kernel. A thread block takes a tile of queries in one head past their keys.
 * Each warp owns 32 whole rows, so the softmax and P never leave its registers. */
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/softmax.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

constexpr int WARP_ROWS = 32, THREADS = FORWARD_QUERIES / WARP_ROWS * WARP;

/* The softmax wants a positive scale, so that the top score stays on top and -inf stays -inf.
 * Moves any other sign into q, exactly. */
template <int DIM>
RC_DEVICE void move_sign_into(Tile<FORWARD_QUERIES, DIM> q, float scale) {
    using Own = Share<THREADS, FORWARD_QUERIES, DIM>;
    if (scale <= 0)
        for (int down = 0; down < FORWARD_QUERIES; down += Own::STEP) {
            Chunk chunk = load_shared<Chunk>(Own::chunk(q, down));
            for (uint32_t &word : chunk.word)
                word = scale == 0 ? 0 : word ^ 0x80008000;
            store_shared(Own::chunk(q, down), chunk);
        }
}

/* Normalises `out` and merges the earlier blocks into it. Updates lse, and out_sum unless this
 * block is the last. */
template <int DIM>
RC_DEVICE void merge_rows(const Problem &p, const Task &task, Corner corner,
                          const Softmax (&softmax)[WARP_ROWS / 8], Sums<WARP_ROWS, DIM> &out) {
    Rows<float> sums = head_rows<DIM>((float *)p.out_sum, p.heads, task.head, task.rows);
    float *lse = (float *)p.lse + task.head * p.queries.rows + task.rows.lo;
    Corner own = lane_corner(corner);
#pragma unroll
    for (int r = 0; r < out.DOWN; r++) {
        int row = own.row + 8 * r;
        bool real = row < sums.count, leads_quad = own.col == 0;
        bool resumes = real && !(task.tile.flags & RC_TILE_FIRST);
        bool goes_on = real && !(task.tile.flags & RC_TILE_LAST);

        /* One lane reads and writes the row's lse, so the two cannot race. */
        float earlier_lse = !leads_quad ? 0 : resumes ? load_global(lse + row) : -INFINITY;
        Merge merged = merge(softmax[r], quad_sum(earlier_lse));
        if (real && leads_quad)
            store_global(lse + row, merged.lse);

        /* All loads before any store, so that they are in flight together. */
        Pair *sum = sums.at<Pair>(row, own.col);
#pragma unroll
        for (int c = 0; c < out.ACROSS; c++) {
            Pair earlier = resumes ? load_global(sum + 8 * c / 2) : Pair{}, &pair = out.pair[r][c];
            pair = {fmaf(pair.x, merged.own, earlier.x * merged.earlier),
                    fmaf(pair.y, merged.own, earlier.y * merged.earlier)};
        }
        if (goes_on)
#pragma unroll
            for (int c = 0; c < out.ACROSS; c++)
                store_global(sum + 8 * c / 2, out.pair[r][c]);
    }
}

/* Reads the task again, as the main loop has no registers to keep it in. */
template <rc_dtype T, int DIM>
RC_DEVICE void finish(const Problem &p, Corner corner, const Softmax (&softmax)[WARP_ROWS / 8],
                      Sums<WARP_ROWS, DIM> &out, Tile<FORWARD_QUERIES, DIM> spare) {
    const Task task = own_task<FORWARD_QUERIES>(p, p.queries);
    merge_rows(p, task, corner, softmax, out);
    if (task.tile.flags & RC_TILE_LAST) {
        deposit<T>(spare, corner, out);
        sync_block(); /* the tile holds all warps' rows, to be written in whole chunks */
        write_back<THREADS>(head_rows<DIM>((Half *)p.out, p.heads, task.head, task.rows), spare);
    }
}

template <rc_dtype T, int DIM, int KEYS>
RC_KERNEL void forward(const Problem p) {
    const Task task = own_task<FORWARD_QUERIES>(p, p.queries);
    const Tile<FORWARD_QUERIES, DIM> q = {shared_base()};
    const Tile<KEYS, DIM> k = {q.end()}, v = {k.end()};
    const Corner corner = {warp_index() * WARP_ROWS, 0};
    const rc_span keys = task.tile.any;
    Feed<THREADS, KEYS, DIM> feed(p.kv_heads, task.kv_head, keys);

    Feed<THREADS, FORWARD_QUERIES, DIM>(p.heads, task.head, task.rows).fetch(q, p.q);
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
            mask(scores, p.queries, {tile.first + corner.row, key}, -INFINITY);
#pragma unroll
        for (int r = 0; r < scores.DOWN; r++)
            advance(softmax[r], scores.pair[r], out.pair[r], p.signless_log2);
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

    finish<T>(p, corner, softmax, out, q);
}

template <int DIM, int KEYS>
Variant<Problem> shaped(rc_dtype dtype) {
    return {dtype == RC_BF16 ? forward<RC_BF16, DIM, KEYS> : forward<RC_FP16, DIM, KEYS>, THREADS,
            Tile<FORWARD_QUERIES + 2 * KEYS, DIM>::BYTES};
}

/* FlashAttention-2's tiles: the scores and the output take 192 of a thread's registers. */
Variant<Problem> choose(rc_dtype dtype, int head_dim) {
    return head_dim == 64 ? shaped<64, 128>(dtype) : shaped<128, 64>(dtype);
}

} // namespace

cudaError_t prepare_forward() {
    return prepare_variants(choose);
}

cudaError_t launch_forward(const rc_block &block, cudaStream_t stream) {
    return choose(block.dtype, block.head_dim)
        .launch(task_count(block, block.queries), stream, problem_of(block));
}

} // namespace RC_PLATFORM
