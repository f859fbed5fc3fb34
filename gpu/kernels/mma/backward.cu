/* The backward block kernel. A thread block takes a tile of keys in one query head past their
 * queries, with dK and dV in registers. P and dS pass through shared memory, so that each of the
 * five products can be split among the warps in the shape that loads least. */
#include "gpu/kernels/gradients.cuh"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

constexpr int WARPS = 8, THREADS = WARPS * WARP;

/* A ROWS x COLS product, split among the warps in a grid that is as square as may be. */
template <int ROWS, int COLS>
struct Split {
    static constexpr int DOWN = ROWS >= COLS ? 4 : 2, ACROSS = WARPS / DOWN;
    using Part = Sums<ROWS / DOWN, COLS / ACROSS>;

    static RC_DEVICE Corner corner() {
        return {warp_index() % DOWN * (ROWS / DOWN), warp_index() / DOWN * (COLS / ACROSS)};
    }
};

/* What a step reads about its queries. Two of these alternate in shared memory. */
template <int QUERIES, int DIM>
struct Stage {
    static constexpr int BYTES = 2 * Tile<QUERIES, DIM>::BYTES + 2 * QUERIES * 4;
    Tile<QUERIES, DIM> q, dout;
    Shared lse, delta; /* [QUERIES] floats each */

    RC_DEVICE explicit Stage(Shared base)
        : q{base}, dout{q.end()}, lse(dout.end()), delta(lse + QUERIES * 4) {}
};

template <int QUERIES, int DIM>
RC_DEVICE void fetch_queries(Stage<QUERIES, DIM> stage, const Problem &p, int head, rc_span rows) {
    const Feed<THREADS, QUERIES, DIM> feed(p.heads, head, rows);
    feed.fetch(stage.q, p.q);
    feed.fetch(stage.dout, p.dout);
    if (int i = thread_index(); i < QUERIES) {
        int64_t at = head * p.queries.rows + rows.lo + i;
        copy_async(stage.lse + 4 * i, (const float *)p.lse + at, rows.lo + i < rows.hi);
        copy_async(stage.delta + 4 * i, (const float *)p.delta + at, rows.lo + i < rows.hi);
    }
    commit_copies();
}

/* Turns S into P = exp(scale S - lse), and dP into dS = P (dP - delta). */
template <int QUERIES, int DIM, int ROWS, int COLS>
RC_DEVICE void differentiate(Sums<ROWS, COLS> &s, Sums<ROWS, COLS> &dp, Stage<QUERIES, DIM> stage,
                             Corner corner, float scale_log2) {
#pragma unroll
    for (int r = 0; r < s.DOWN; r++) {
        int row = lane_corner(corner).row + 8 * r;
        float shift = load_shared<float>(stage.lse + 4 * row) * LOG2_E;
        float delta = load_shared<float>(stage.delta + 4 * row);
        differentiate_row(s.pair[r], dp.pair[r], scale_log2, shift, delta);
    }
}

template <rc_dtype T, int DIM, int QUERIES, int KEYS>
RC_KERNEL void backward(const Problem p) {
    using ByScore = Split<QUERIES, KEYS>;
    using ByQuery = Split<QUERIES, DIM>;
    using ByKey = Split<KEYS, DIM>;
    using Queries = Stage<QUERIES, DIM>;
    const Corner in_s = ByScore::corner(), in_dq = ByQuery::corner(), in_dk = ByKey::corner();
    const Task task = task_at(p, p.keys, block_index());
    const Tile<KEYS, DIM> k = {shared_base()}, v = {k.end()};
    const Tile<QUERIES, KEYS> weights = {v.end()}, slopes = {weights.end()};
    const rc_span queries = task.tile.any;
    const rc_span unmasked = plain_queries<KEYS>(p, task.tile);

    const Feed<THREADS, KEYS, DIM> feed(p.kv_heads, task.kv_head, task.rows<KEYS>(p.keys));
    feed.fetch(k, p.k);
    feed.fetch(v, p.v);
    fetch_queries(Queries(slopes.end()), p, task.head, queries);

    typename ByKey::Part dk = {}, dv = {};
    for (int query = queries.lo, turn = 0; query < queries.hi; query += QUERIES, turn ^= 1) {
        const Queries now(slopes.end() + turn * Queries::BYTES);
        const Queries next(slopes.end() + (turn ^ 1) * Queries::BYTES);
        wait_copies();
        sync_block(); /* this stage has landed; all warps are done with the other, P and dS */
        if (query + QUERIES < queries.hi)
            fetch_queries(next, p, task.head, {query + QUERIES, queries.hi});

        typename ByScore::Part s = {}, dp = {};
        accumulate<T, DIM>(s, left<ALONG_ROWS>(now.q, in_s), right<ALONG_ROWS>(k, in_s));
        accumulate<T, DIM>(dp, left<ALONG_ROWS>(now.dout, in_s), right<ALONG_ROWS>(v, in_s));
        differentiate(s, dp, now, in_s, p.scale_log2);
        if (!covers(unmasked, query, QUERIES)) {
            mask(s, {p.queries, query + in_s.row}, task.tile.first + in_s.col, 0);
            mask(dp, {p.queries, query + in_s.row}, task.tile.first + in_s.col, 0);
        }
        deposit<T>(weights, in_s, s);
        deposit<T>(slopes, in_s, dp);
        sync_block(); /* P and dS are whole */

        /* dQ goes first, so that its atomics drain under the other two products. */
        typename ByQuery::Part dq = {};
        accumulate<T, KEYS>(dq, left<ALONG_ROWS>(slopes, in_dq), right<DOWN_COLUMNS>(k, in_dq));
        add_atomically(head_rows<DIM>((float *)p.dq_sum, p.heads, task.head, {query, queries.hi}),
                       in_dq, dq, p.plain_scale);
        accumulate<T, QUERIES>(dv, left<DOWN_COLUMNS>(weights, in_dk),
                               right<DOWN_COLUMNS>(now.dout, in_dk));
        accumulate<T, QUERIES>(dk, left<DOWN_COLUMNS>(slopes, in_dk),
                               right<DOWN_COLUMNS>(now.q, in_dk));
    }

    /* Reads the task again, as the main loop has no registers to keep it in. */
    deliver<T, DIM, KEYS>(p, task_at(p, p.keys, block_index()), in_dk, dk, dv);
}

struct Backward : Variant<Problem> {
    int keys;
};

template <int DIM, int QUERIES, int KEYS>
Backward shaped(rc_dtype dtype) {
    return {
        {dtype == RC_BF16 ? backward<RC_BF16, DIM, QUERIES, KEYS>
                          : backward<RC_FP16, DIM, QUERIES, KEYS>,
         THREADS,
         2 * (Tile<KEYS, DIM>::BYTES + Tile<QUERIES, KEYS>::BYTES + Stage<QUERIES, DIM>::BYTES)},
        KEYS};
}

/* FlashAttention-2's tiles where they fit, as on sm_80 and sm_90, and else tiles within 99 KiB. */
Backward choose(rc_dtype dtype, int64_t head_dim, int shared_limit) {
    Backward large = head_dim == 64 ? shaped<64, 128, 128>(dtype) : shaped<128, 64, 128>(dtype);
    Backward small = head_dim == 64 ? shaped<64, 64, 128>(dtype) : shaped<128, 32, 64>(dtype);
    return large.shared_bytes <= shared_limit ? large : small;
}

int tile_rows(int64_t head_dim, const Chip &chip) {
    return choose(RC_BF16, head_dim, chip.shared_limit).keys;
}

cudaError_t prepare(const Chip &chip) {
    return prepare_variants(
        [=](rc_dtype dtype, int head_dim) { return choose(dtype, head_dim, chip.shared_limit); });
}

cudaError_t launch(const rc_block &block, const Chip &chip, cudaStream_t stream) {
    const Problem p = problem_of(block, block.keys, chip.sms);
    return choose(p.dtype, p.head_dim, chip.shared_limit).launch(task_count(p, p.keys), stream, p);
}

} // namespace

BlockKernel mma_backward() {
    return {tile_rows, prepare, launch};
}

} // namespace RC_PLATFORM
