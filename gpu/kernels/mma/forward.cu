/* The forward block kernel. A thread block takes a tile of queries in one head past their keys.
 * Each warp owns whole rows, so the softmax and P never leave its registers. */
#include "gpu/kernels/merge.cuh"
#include "gpu/kernels/mma/heads.cuh"

namespace RC_PLATFORM {
namespace {

constexpr int WARPS = 4, THREADS = WARPS * WARP;

template <int DIM, int QUERIES, int COLS>
RC_DEVICE void move_sign_into(Tile<QUERIES, COLS> q, float scale) {
    using Own = Share<THREADS, QUERIES, DIM>;
    if (scale <= 0)
        for (int down = 0; down < QUERIES; down += Own::STEP)
            for (int across = 0; across < DIM; across += Own::BAND) {
                const Shared vector = Own::vector(q, down, across);
                store_shared(vector, with_sign_of(scale, load_shared<Vector16>(vector)));
            }
}

/* Reads the task again, as the main loop has no registers to keep it in. */
template <rc_dtype T, typename Width, int ROWS>
RC_DEVICE void finish(const Problem &p, Corner corner, const Softmax (&softmax)[ROWS / 8],
                      Sums<ROWS, Width::MOST> &out) {
    const Task task = task_at(p, p.queries, block_index());
    const Merger<Width> merger(p, task, task.rows<WARPS * ROWS>(p.queries), corner);
#pragma unroll
    for (int r = 0; r < out.DOWN; r++)
        merger.merge(r, merger.earlier(r), softmax[r], out.pair[r]);
    merger.template round_if_last<T>(out);
}

template <rc_dtype T, typename H, int QUERIES, int KEYS>
RC_KERNEL void forward(const Problem p) {
    constexpr int DIM = H::K::MOST, V_DIM = H::V::MOST, WARP_ROWS = QUERIES / WARPS;
    const Task task = task_at(p, p.queries, block_index());
    const TileFor<QUERIES, DIM> q = {shared_base()};
    const TileFor<KEYS, DIM> k = {q.end()};
    const TileFor<KEYS, V_DIM> v = {k.end()};
    const Corner corner = {warp_index() * WARP_ROWS, 0};
    const rc_span keys = task.tile.any;
    Feed<THREADS, KEYS, typename H::K> k_feed(p.kv_heads, p.head_dim, task.kv_head, keys);
    Feed<THREADS, KEYS, typename H::V> v_feed(p.kv_heads, p.v_head_dim, task.kv_head, keys);

    Feed<THREADS, QUERIES, typename H::K>(p.heads, p.head_dim, task.head,
                                          task.rows<QUERIES>(p.queries))
        .fetch(q, p.q);
    k_feed.fetch(k, p.k);
    commit_copies();
    wait_copies();
    move_sign_into<DIM>(q, p.scale_log2);
    sync_block(); /* Q and the first K have landed */

    Softmax softmax[WARP_ROWS / 8];
    Sums<WARP_ROWS, V_DIM> out = {};
    for (Steps<H::LISTED, KEYS> step(p.queries, task.tile); step.first < keys.hi;) {
        /* A general kernel has no registers to carry its feeds in, and makes them anew. */
        if constexpr (H::GENERAL)
            v_feed = {p.kv_heads, p.v_head_dim, task.kv_head, {step.first, keys.hi}};
        v_feed.fetch(v, p.v);
        commit_copies();
        Sums<WARP_ROWS, KEYS> scores = {};
        accumulate<T, DIM>(scores, left<ALONG_ROWS>(q, corner), right<ALONG_ROWS>(k, corner));
        if (H::GENERAL && p.capped)
            cap(scores, p);
        const rc_tile tile = load_global(p.queries.tiles + task.tile_index); /* saves registers */
        if (step.masked(tile.all))
            RowMask<H::LISTED, QUERIES, WARP_ROWS>(p.queries, tile, corner.row)
                .apply(scores, p.queries, step, -INFINITY);
#pragma unroll
        for (int r = 0; r < scores.DOWN; r++)
            rescale(out.pair[r], advance(softmax[r], scores.pair[r], p.signless_log2));
        const auto weights = rounded<T>(scores);
        wait_copies();
        sync_block(); /* V has landed, and all warps are done with K */

        const bool more = step.advance(p.queries, keys.hi);
        k_feed.advance();
        v_feed.advance();
        if constexpr (H::GENERAL)
            k_feed = {p.kv_heads, p.head_dim, task.kv_head, {step.first, keys.hi}};
        if (more)
            k_feed.fetch(k, p.k);
        commit_copies();
        accumulate<T, KEYS>(out, weights, right<DOWN_COLUMNS>(v, corner));
        wait_copies();
        sync_block(); /* the next K has landed, and all warps are done with V */
    }

    finish<T, typename H::V, WARP_ROWS>(p, corner, softmax, out);
}

template <typename H, int QUERIES, int KEYS>
Candidate shaped(rc_dtype dtype) {
    return {
        {dtype == RC_BF16 ? forward<RC_BF16, H, QUERIES, KEYS> : forward<RC_FP16, H, QUERIES, KEYS>,
         THREADS, TileFor<QUERIES + KEYS, H::K::MOST>::BYTES + TileFor<KEYS, H::V::MOST>::BYTES},
        H::takes,
        QUERIES};
}

/* FlashAttention-2's tiles: the scores and the output take up to 192 of a thread's registers. The
 * general kernel of size 128 would spill on 128 queries. */
Candidate choose(KernelKey kernel_key, const Chip &chip) {
    const rc_dtype t = kernel_key.dtype;
    return first_that_fits(kernel_key, chip,
                           {
                               shaped<Plain<64>, 128, 128>(t),
                               shaped<Plain<128>, 128, 64>(t),
                               shaped<General<64>, 128, 64>(t),
                               shaped<General<96>, 128, 64>(t),
                               shaped<General<128>, 64, 128>(t),
                               shaped<General<192, 128>, 128, 64>(t),
                               shaped<General<256>, 64, 64>(t),
                               shaped<Listed<64>, 128, 64>(t),
                               shaped<Listed<128>, 64, 128>(t),
                               shaped<Listed<256>, 64, 64>(t),
                           });
}

int tile_rows(KernelKey kernel_key, const Chip &chip) {
    return choose(kernel_key, chip).tile_rows;
}

cudaError_t prepare(const Chip &chip) {
    return prepare_variants([&](KernelKey kernel_key) { return choose(kernel_key, chip); });
}

cudaError_t launch(const rc_block &block, const Chip &chip, cudaStream_t stream) {
    const Problem p = problem_of(block, block.queries, 2 * chip.sms);
    return choose(kernel_key_of(p), chip).launch(task_count(p, p.queries), stream, p);
}

} // namespace

BlockKernel mma_forward() {
    return {tile_rows, prepare, launch};
}

} // namespace RC_PLATFORM
