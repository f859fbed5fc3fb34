/* A tile's way past the other side of its block, and the mask of each step. Listed blocks have
 * kernels of their own, so that banded ones pay nothing for them. */
#ifndef RC_GPU_KERNELS_STEPS_CUH
#define RC_GPU_KERNELS_STEPS_CUH

#include "gpu/kernels/problem.cuh"

namespace RC_PLATFORM {

/* Steps of SIZE columns. `first` is the current one's, and is past tile.any after the last. */
template <bool LISTED, int SIZE>
struct Steps {
    int first;

    RC_DEVICE Steps(const rc_side &, const rc_tile &tile) : first(tile.any.lo) {}
    /* `end` is that of tile.any. Returns whether there is another step. */
    RC_DEVICE bool advance(const rc_side &, int end) {
        return (first += SIZE) < end;
    }
    /* `plain` is what a banded tile needs no mask for. */
    RC_DEVICE bool masked(rc_span plain) const {
        return !covers(plain, first, SIZE);
    }
};

/* The Hopper backward has room for a run only in uniform registers. */
RC_DEVICE rc_tile_run run_at(const rc_side &side, int index) {
    const rc_tile_run run = load_global(side.runs + index);
    return {uniform(run.lo), uniform(run.hi), uniform(run.cell)};
}

template <int SIZE>
struct Steps<true, SIZE> {
    static_assert(RC_CELL_COLUMNS % SIZE == 0 && SIZE % 32 == 0);
    int first, index;
    rc_tile_run run;

    RC_DEVICE Steps(const rc_side &side, const rc_tile &tile)
        : first(tile.any.lo), index(tile.runs.lo), run(run_at(side, index)) {}
    RC_DEVICE bool advance(const rc_side &side, int end) {
        const bool more = (first += SIZE) < end;
        /* Without a branch, which would cost the Hopper backward its uniform registers. */
        const bool next_run = more && first >= run.hi;
        run = run_at(side, index += next_run);
        first = next_run ? run.lo : first;
        return more;
    }
    RC_DEVICE bool masked(rc_span) const {
        return run.cell != RC_NO_CELL;
    }
    /* The step's first word, in one row of a tile that has TILE_ROWS. */
    template <int TILE_ROWS>
    RC_DEVICE const uint32_t *words(const rc_side &side, int row) const {
        const int word = row * RC_CELL_WORDS + (SIZE < RC_CELL_COLUMNS ? (first - run.lo) >> 5 : 0);
        return side.cells + (int64_t)run.cell * TILE_ROWS * RC_CELL_WORDS + word;
    }
};

/* By the two lowest bits of `seen`. */
RC_DEVICE void hide_unseen(Pair &pair, uint32_t seen, float hidden) {
    pair = {seen & 1 ? pair.x : hidden, seen & 2 ? pair.y : hidden};
}

/* The mask of a warp's ROWS rows, which start at `row` of a tile that has TILE_ROWS. It overwrites
 * each hidden element of a step's sums, whatever that held. */
template <bool LISTED, int TILE_ROWS, int ROWS>
struct RowMask {
    RowSpans<ROWS> spans;

    RC_DEVICE RowMask(const rc_side &side, const rc_tile &tile, int row)
        : spans(side, tile.first + row) {}
    template <int COLS>
    RC_DEVICE void apply(Sums<ROWS, COLS> &sums, const rc_side &, const Steps<false, COLS> &step,
                         float hidden) const {
        mask(sums, spans, step.first, hidden);
    }
};

template <int TILE_ROWS, int ROWS>
struct RowMask<true, TILE_ROWS, ROWS> {
    int warp_row;

    RC_DEVICE RowMask(const rc_side &, const rc_tile &, int row) : warp_row(row) {}
    template <int COLS>
    RC_DEVICE void apply(Sums<ROWS, COLS> &sums, const rc_side &side, const Steps<true, COLS> &step,
                         float hidden) const {
        const Corner own = lane_corner({warp_row, 0});
        const uint32_t *words = step.template words<TILE_ROWS>(side, own.row);
#pragma unroll
        for (int r = 0; r < sums.DOWN; r++) {
            /* A lane has two bits of each byte, so all of its row fits one register. */
            uint32_t seen = 0;
#pragma unroll
            for (int w = 0; w < COLS / 32; w++)
                seen |= (load_global(words + (8 * r * RC_CELL_WORDS + w)) >> own.col & 0x03030303)
                        << 2 * w;
#pragma unroll
            for (int c = 0; c < sums.ACROSS; c++)
                hide_unseen(sums.pair[r][c], seen >> (c % 4 * 8 + c / 4 * 2), hidden);
        }
    }
};

/* Zeroes the hidden elements of two sums whose rows are the step's and whose columns are the
 * tile's, from a warp's `corner` on. */
template <int TILE_ROWS, int SIZE, int ROWS, int COLS>
RC_DEVICE void mask_transposed(Sums<ROWS, COLS> &a, Sums<ROWS, COLS> &b, const rc_side &side,
                               const Steps<true, SIZE> &step, Corner corner) {
    static_assert(ROWS <= 32);
    const Corner own = lane_corner(corner);
    const uint32_t *words = step.template words<TILE_ROWS>(side, own.col) + (corner.row >> 5);
#pragma unroll
    for (int c = 0; c < a.ACROSS; c++) {
        const uint32_t *column = words + 8L * c * RC_CELL_WORDS;
        const uint32_t x = load_global(column) >> (own.row & 31);
        const uint32_t y = load_global(column + RC_CELL_WORDS) >> (own.row & 31);
#pragma unroll
        for (int r = 0; r < a.DOWN; r++) {
            const uint32_t seen = (x >> 8 * r & 1) | (y >> 8 * r & 1) << 1;
            hide_unseen(a.pair[r][c], seen, 0);
            hide_unseen(b.pair[r][c], seen, 0);
        }
    }
}

} // namespace RC_PLATFORM

#endif
