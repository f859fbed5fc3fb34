/* What the forward and the backward share: their arguments, the order of their work, the mask. */
#ifndef RC_GPU_KERNELS_PROBLEM_CUH
#define RC_GPU_KERNELS_PROBLEM_CUH

#include "gpu/kernels/fragments.cuh"

#include <cmath>

namespace RC_PLATFORM {

constexpr float LOG2_E = (float)M_LOG2E, LN_2 = (float)M_LN2;

struct Problem : rc_block {
    float plain_scale;         /* in fp32 */
    float scale_log2;          /* log2(e) times the scale, or times the softcap if there is one */
    float signless_log2;       /* scale_log2 over its sign, or 1 if it is 0 */
    int head_count, head_step; /* the launch's heads, from the first active one */
    int single_heads;          /* that run one after another, before the rest run together */
    float scale_over_cap;
    bool capped;
};

inline int64_t task_count(const Problem &p, const rc_side &side) {
    return side.tile_count * p.head_count;
}

/* `at_once` tasks run together. Heads go singly, which makes the most of the L2 cache. But a heavy
 * task must not start late, so the last rounds' worth of heads go together. On an H100, 2 to 3
 * rounds were best, and 8 cost up to a third. */
inline Problem problem_of(const rc_block &block, const rc_side &side, int at_once,
                          int head_step = 1) {
    constexpr int64_t LAST_ROUNDS = 3;
    const bool capped = block.softcap > 0;
    auto scale_log2 = (float)((capped ? block.softcap : block.scale) * M_LOG2E);
    auto heads = (int)rc_ceil_div(block.active_heads.hi - block.active_heads.lo, head_step);
    int64_t together = rc_max(LAST_ROUNDS * at_once / side.tile_count, 1);
    return {block,
            (float)block.scale,
            scale_log2,
            scale_log2 == 0 ? 1 : fabsf(scale_log2),
            heads,
            head_step,
            (int)rc_max(heads - together, 0),
            capped ? (float)(block.scale / block.softcap) : 0,
            capped};
}

/* One tile of one query head. */
struct Task {
    rc_tile tile;
    int tile_index, head, kv_head;

    template <int TILE_ROWS>
    RC_DEVICE rc_span rows(const rc_side &side) const {
        int end = tile.first + TILE_ROWS;
        return {tile.first, end < (int)side.rows ? end : (int)side.rows};
    }
};

/* The heaviest tiles go first, within a single head and over all of the last ones. */
RC_DEVICE Task task_at(const Problem &p, const rc_side &side, uint32_t index) {
    const uint32_t tiles = (uint32_t)side.tile_count, singles = p.single_heads * tiles;
    const uint32_t together = p.head_count - p.single_heads;
    const bool single = index < singles;
    const uint32_t dividend = single ? index : index - singles, divisor = single ? tiles : together;
    const uint32_t quotient = dividend / divisor, rest = dividend % divisor;
    const uint32_t tile = single ? rest : quotient;
    const uint32_t head =
        p.active_heads.lo + (single ? quotient : p.single_heads + rest) * p.head_step;
    return {load_global(side.tiles + tile), (int)tile, (int)head,
            (int)(head * p.kv_heads / p.heads)};
}

RC_DEVICE bool covers(rc_span span, int first, int count) {
    return span.lo <= first && first + count <= span.hi;
}

/* What each of a lane's rows pairs with, on the other side of the block. */
template <int ROWS>
struct RowSpans {
    rc_span of[ROWS / 8];

    /* For the warp whose rows start at `first`. Rows past the end pair with nothing. */
    RC_DEVICE RowSpans(const rc_side &side, int first) {
        int row = lane_corner({first, 0}).row;
#pragma unroll
        for (int r = 0; r < ROWS / 8; r++)
            of[r] =
                8 * r < (int)side.rows - row ? load_global(side.spans + (row + 8 * r)) : rc_span{};
    }
};

/* A bit for each of a lane's elements in a row that lies fewer than `across` columns on from its
 * first. It has the first two of every eight. */
RC_DEVICE uint32_t elements_before(int across) {
    const int columns = across < 0 ? 0 : across > 128 ? 128 : across;
    const int count = (columns >> 3) * 2 + ((columns & 7) < 2 ? columns & 7 : 2);
    return (uint32_t)(((uint64_t)1 << count) - 1);
}

/* Overwrites each element that is out of its row's span, whatever it held: padding can make
 * infinities. The sums start at `col` on the other side. */
template <int ROWS, int COLS>
RC_DEVICE void mask(Sums<ROWS, COLS> &sums, const RowSpans<ROWS> &spans, int col, float hidden) {
    static_assert(COLS <= 128);
    const int own = lane_corner({0, col}).col;
#pragma unroll
    for (int r = 0; r < sums.DOWN; r++) {
        const uint32_t seen =
            elements_before(spans.of[r].hi - own) & ~elements_before(spans.of[r].lo - own);
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c++) {
            Pair &pair = sums.pair[r][c];
            pair.x = seen & 1U << 2 * c ? pair.x : hidden;
            pair.y = seen & 2U << 2 * c ? pair.y : hidden;
        }
    }
}

} // namespace RC_PLATFORM

#endif
