/* The backward block kernel. A thread block takes a tile of keys in one query head past their
 * queries, with dK and dV in registers. P and dS pass through shared memory, so that each of the
 * five products can be split among the warps in the shape that loads least. */
#include "gpu/kernels/gradients.cuh"
#include "gpu/kernels/mma/heads.cuh"

namespace RC_PLATFORM {
namespace {

/* A ROWS x COLS product, split among the warps in a grid that is as square as may be. */
template <int WARPS, int ROWS, int COLS>
struct Split {
    static constexpr int DOWN = (ROWS >= COLS && WARPS == 8) || COLS % 64 != 0 ? WARPS / 2 : 2;
    static constexpr int HEIGHT = ROWS / DOWN, WIDTH = COLS / (WARPS / DOWN);
    static_assert(HEIGHT % 16 == 0 && WIDTH % 16 == 0);
    using Part = Sums<HEIGHT, WIDTH>;

    static RC_DEVICE Corner corner() {
        return {warp_index() % DOWN * HEIGHT, warp_index() / DOWN * WIDTH};
    }
};

template <typename H, int QUERY_COUNT, int KEY_COUNT, int STAGE_COUNT>
struct Shape : H {
    static constexpr int QUERIES = QUERY_COUNT, KEYS = KEY_COUNT, STAGES = STAGE_COUNT;
    static constexpr int DIM = H::K::MOST, V_DIM = H::V::MOST;
    static constexpr int WARPS = KEYS == 32 ? 4 : 8, THREADS = WARPS * WARP;
};

/* What a step reads about its queries. Where two of these fit shared memory, they alternate. */
template <typename S>
struct Stage {
    using Q = TileFor<S::QUERIES, S::DIM>;
    using Dout = TileFor<S::QUERIES, S::V_DIM>;
    static constexpr int BYTES = Q::BYTES + Dout::BYTES + 2 * S::QUERIES * 4;
    Q q;
    Dout dout;
    Shared lse, delta; /* [QUERIES] floats each */

    RC_DEVICE explicit Stage(Shared base)
        : q{base}, dout{q.end()}, lse(dout.end()), delta(lse + S::QUERIES * 4) {}
};

template <typename S>
RC_DEVICE void fetch_queries(Stage<S> stage, const Problem &p, int head, rc_span rows) {
    Feed<S::THREADS, S::QUERIES, typename S::K>(p.heads, p.head_dim, head, rows)
        .fetch(stage.q, p.q);
    Feed<S::THREADS, S::QUERIES, typename S::V>(p.heads, p.v_head_dim, head, rows)
        .fetch(stage.dout, p.dout);
    if (int i = thread_index(); i < S::QUERIES) {
        int64_t at = head * p.queries.rows + rows.lo + i;
        copy_async(stage.lse + 4 * i, (const float *)p.lse + at, rows.lo + i < rows.hi);
        copy_async(stage.delta + 4 * i, (const float *)p.delta + at, rows.lo + i < rows.hi);
    }
    commit_copies();
}

/* Turns S into P = exp(scale S - lse), and dP into dS = P (dP - delta). */
template <bool CAPPED, typename S, int ROWS, int COLS>
RC_DEVICE void differentiate(Sums<ROWS, COLS> &s, Sums<ROWS, COLS> &dp, Stage<S> stage,
                             Corner corner, const Problem &p) {
    if constexpr (CAPPED)
        cap(s, p);
#pragma unroll
    for (int r = 0; r < s.DOWN; r++) {
        int row = lane_corner(corner).row + 8 * r;
        float shift = load_shared<float>(stage.lse + 4 * row) * LOG2_E;
        float delta = load_shared<float>(stage.delta + 4 * row);
        differentiate_row<CAPPED>(s.pair[r], dp.pair[r], p.scale_log2, shift, delta);
    }
}

template <rc_dtype T, typename S>
RC_KERNEL void backward(const Problem p) {
    constexpr int QUERIES = S::QUERIES, KEYS = S::KEYS, DIM = S::DIM, V_DIM = S::V_DIM;
    using K = typename S::K;
    using V = typename S::V;
    using ByScore = Split<S::WARPS, QUERIES, KEYS>;
    using ByQuery = Split<S::WARPS, QUERIES, DIM>;
    using ByKey = Split<S::WARPS, KEYS, DIM>;
    using ByValue = Split<S::WARPS, KEYS, V_DIM>;
    const Corner in_s = ByScore::corner(), in_dq = ByQuery::corner();
    const Corner in_dk = ByKey::corner(), in_dv = ByValue::corner();
    const Task task = task_at(p, p.keys, block_index());
    const TileFor<KEYS, DIM> k = {shared_base()};
    const TileFor<KEYS, V_DIM> v = {k.end()};
    const TileFor<QUERIES, KEYS> weights = {v.end()}, ds = {weights.end()};
    const rc_span queries = task.tile.any, keys = task.rows<KEYS>(p.keys);
    const rc_span unmasked = plain_queries<KEYS>(p, task.tile);

    Feed<S::THREADS, KEYS, K>(p.kv_heads, p.head_dim, task.kv_head, keys).fetch(k, p.k);
    Feed<S::THREADS, KEYS, V>(p.kv_heads, p.v_head_dim, task.kv_head, keys).fetch(v, p.v);
    fetch_queries(Stage<S>(ds.end()), p, task.head, queries);

    typename ByKey::Part dk = {};
    typename ByValue::Part dv = {};
    Steps<S::LISTED, QUERIES> step(p.keys, task.tile), ahead = step;
    for (int turn = 0; step.first < queries.hi; step = ahead, turn ^= S::STAGES - 1) {
        const int query = step.first;
        const Stage<S> now(ds.end() + turn * Stage<S>::BYTES);
        const Stage<S> next(ds.end() + (turn ^ (S::STAGES - 1)) * Stage<S>::BYTES);
        auto fetch_next = [&] {
            if (ahead.advance(p.keys, queries.hi))
                fetch_queries(next, p, task.head, {ahead.first, queries.hi});
        };
        wait_copies();
        sync_block(); /* this stage has landed; all warps are done with the other, P and dS */
        if constexpr (S::STAGES == 2)
            fetch_next();

        typename ByScore::Part s = {}, dp = {};
        accumulate<T, DIM>(s, left<ALONG_ROWS>(now.q, in_s), right<ALONG_ROWS>(k, in_s));
        accumulate<T, V_DIM>(dp, left<ALONG_ROWS>(now.dout, in_s), right<ALONG_ROWS>(v, in_s));
        if (S::GENERAL && p.capped)
            differentiate<true>(s, dp, now, in_s, p);
        else
            differentiate<false>(s, dp, now, in_s, p);
        if constexpr (S::LISTED) {
            if (step.masked(unmasked))
                mask_transposed<KEYS>(s, dp, p.keys, step, in_s);
        } else if (step.masked(unmasked)) {
            mask(s, {p.queries, query + in_s.row}, task.tile.first + in_s.col, 0);
            mask(dp, {p.queries, query + in_s.row}, task.tile.first + in_s.col, 0);
        }
        deposit<T>(weights, in_s, s);
        deposit<T>(ds, in_s, dp);
        sync_block(); /* P and dS are whole */

        auto add_dq = [&] {
            typename ByQuery::Part dq = {};
            accumulate<T, KEYS>(dq, left<ALONG_ROWS>(ds, in_dq), columns<ByQuery::WIDTH>(k, in_dq));
            add_atomically(head_rows((float *)p.dq_sum, p.heads, K(p.head_dim), task.head,
                                     {query, queries.hi}),
                           in_dq, dq, p.plain_scale);
        };
        /* With two stages dQ goes first, so that its atomics drain under the other two products.
         * With one it goes last, as it alone can run while the next queries load. */
        if constexpr (S::STAGES == 2)
            add_dq();
        accumulate<T, QUERIES>(dv, left<DOWN_COLUMNS>(weights, in_dv),
                               columns<ByValue::WIDTH>(now.dout, in_dv));
        accumulate<T, QUERIES>(dk, left<DOWN_COLUMNS>(ds, in_dk),
                               columns<ByKey::WIDTH>(now.q, in_dk));
        if constexpr (S::STAGES == 1) {
            sync_block(); /* all warps are done with the stage */
            fetch_next();
            add_dq();
        }
    }

    /* Reads the task again, as the main loop has no registers to keep it in. */
    deliver<T, KEYS>(p, task_at(p, p.keys, block_index()), key_gradient(K(p.head_dim), in_dk, dk),
                     key_gradient(V(p.v_head_dim), in_dv, dv));
}

template <typename H, int QUERIES, int KEYS, int STAGES = 2>
Candidate shaped(rc_dtype dtype) {
    using S = Shape<H, QUERIES, KEYS, STAGES>;
    return {{dtype == RC_BF16 ? backward<RC_BF16, S> : backward<RC_FP16, S>, S::THREADS,
             TileFor<KEYS, S::DIM>::BYTES + TileFor<KEYS, S::V_DIM>::BYTES +
                 2 * TileFor<QUERIES, KEYS>::BYTES + STAGES * Stage<S>::BYTES},
            H::takes,
            KEYS};
}

/* FlashAttention-2's tiles where they fit, as on sm_80 and sm_90, and else tiles within 99 KiB. */
Candidate choose(KernelKey kernel_key, const Chip &chip) {
    const rc_dtype t = kernel_key.dtype;
    return first_that_fits(kernel_key, chip,
                           {
                               shaped<Plain<64>, 128, 128>(t),
                               shaped<Plain<64>, 64, 128>(t),
                               shaped<Plain<128>, 64, 128>(t),
                               shaped<Plain<128>, 32, 64>(t),
                               shaped<General<64>, 64, 128>(t),
                               shaped<General<96>, 64, 128>(t),
                               shaped<General<128>, 64, 128>(t),
                               shaped<General<128>, 32, 64>(t),
                               shaped<General<192, 128>, 32, 128>(t),
                               shaped<General<192, 128>, 32, 64>(t),
                               shaped<General<256>, 64, 64>(t),
                               shaped<General<256>, 64, 64, 1>(t),
                               shaped<General<256>, 32, 32, 1>(t),
                               shaped<Listed<64>, 64, 128>(t),
                               shaped<Listed<128>, 64, 128>(t),
                               shaped<Listed<128>, 32, 64>(t),
                               shaped<Listed<256>, 32, 32, 1>(t),
                           });
}

int tile_rows(KernelKey kernel_key, const Chip &chip) {
    return choose(kernel_key, chip).tile_rows;
}

cudaError_t prepare(const Chip &chip) {
    return prepare_variants([&](KernelKey kernel_key) { return choose(kernel_key, chip); });
}

cudaError_t launch(const rc_block &block, const Chip &chip, cudaStream_t stream) {
    const Problem p = problem_of(block, block.keys, chip.sms);
    return choose(kernel_key_of(p), chip).launch(task_count(p, p.keys), stream, p);
}

} // namespace

BlockKernel mma_backward() {
    return {tile_rows, prepare, launch};
}

} // namespace RC_PLATFORM
