/* What the forward and the backward share: their arguments, the order of their work, the mask. */
#ifndef RC_GPU_KERNELS_PROBLEM_CUH
#define RC_GPU_KERNELS_PROBLEM_CUH

#include "gpu/kernels/fragments.cuh"

#include <cmath>

namespace RC_PLATFORM {

constexpr float LOG2_E = (float)M_LOG2E, LN_2 = (float)M_LN2;

struct Problem : rc_block {
    float plain_scale, scale_log2; /* the scale in fp32, and times log2(e) */
    float signless_log2;           /* scale_log2 over its sign, or 1 if it is 0 */
};

inline Problem problem_of(const rc_block &block) {
    auto scale_log2 = (float)(block.scale * M_LOG2E);
    return {block, (float)block.scale, scale_log2, scale_log2 == 0 ? 1 : fabsf(scale_log2)};
}

/* One thread block's work. */
struct Task {
    rc_tile tile;
    rc_span rows;
    int tile_index, head, kv_head;
};

inline int64_t task_count(const rc_block &block, const rc_side &side) {
    return side.tile_count * (block.active_heads.hi - block.active_heads.lo);
}

/* Heads go in batches, so that the blocks which run together share rows in the L2 cache. Within a
 * batch, the heaviest tiles of all its heads go first. */
template <int TILE_ROWS>
RC_DEVICE Task own_task(const Problem &p, const rc_side &side) {
    constexpr int BATCH = 8;
    int index = block_index(), per_batch = (int)side.tile_count * BATCH, within = index % per_batch;
    int first_head = p.active_heads.lo + index / per_batch * BATCH;
    int heads = p.active_heads.hi - first_head < BATCH ? p.active_heads.hi - first_head : BATCH;
    int head = first_head + within % heads;
    rc_tile tile = load_global(side.tiles + within / heads);
    int end = tile.first + TILE_ROWS < (int)side.rows ? tile.first + TILE_ROWS : (int)side.rows;
    return {tile, {tile.first, end}, within / heads, head, head / (p.heads / p.kv_heads)};
}

RC_DEVICE bool covers(rc_span span, int first, int count) {
    return span.lo <= first && first + count <= span.hi;
}

/* Overwrites each element whose query does not see its key, whatever it held: padding can make
 * infinities. `corner` counts in the block's query and key rows. */
template <int ROWS, int COLS>
RC_DEVICE void mask(Sums<ROWS, COLS> &sums, const rc_side &queries, Corner corner, float hidden) {
    Corner own = lane_corner(corner);
    const rc_span *spans = queries.spans + own.row;
#pragma unroll
    for (int r = 0; r < sums.DOWN; r++) {
        int down = 8 * r;
        rc_span seen = down < (int)queries.rows - own.row ? load_global(spans + down) : rc_span{};
        int lo = seen.lo - own.col, hi = seen.hi - own.col;
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c++) {
            Pair &pair = sums.pair[r][c];
            pair.x = lo <= 8 * c && 8 * c < hi ? pair.x : hidden;
            pair.y = lo <= 8 * c + 1 && 8 * c + 1 < hi ? pair.y : hidden;
        }
    }
}

} // namespace RC_PLATFORM

#endif
