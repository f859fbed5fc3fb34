/* Tiles of halves in shared memory, and their way in from global memory and out again. */
#ifndef RC_GPU_KERNELS_TILE_CUH
#define RC_GPU_KERNELS_TILE_CUH

#include "gpu/platform.h"

namespace RC_PLATFORM {

constexpr int VECTOR_HALVES = sizeof(Vector16) / sizeof(Half);

RC_DEVICE int lane_index() {
    return thread_index() & (WARP - 1);
}

RC_DEVICE int warp_index() {
    return thread_index() / WARP;
}

/* A head size that a kernel is compiled for. */
template <int COLS>
struct Exactly {
    static constexpr int MOST = COLS;

    constexpr Exactly() = default;
    RC_DEVICE explicit Exactly(int) {}

    static bool takes(int cols) {
        return cols == COLS;
    }

    RC_DEVICE int cols() const {
        return COLS;
    }

    RC_DEVICE bool has(int) const {
        return true;
    }
};

/* Any head size in whole vectors up to COLS. The other columns load as zeros, and are not stored.
 */
template <int COLS>
struct UpTo {
    static constexpr int MOST = COLS;
    int given;

    RC_DEVICE explicit UpTo(int cols) : given(cols) {}

    static bool takes(int cols) {
        return cols <= COLS;
    }

    RC_DEVICE int cols() const {
        return given;
    }

    RC_DEVICE bool has(int col) const {
        return col < given;
    }
};

/* Consecutive rows of one head of a tensor in global memory. Offsets within a tile fit 32 bits. */
template <typename E, typename Width>
struct Rows {
    E *first;
    int stride, count;
    Width width;

    template <typename V>
    RC_DEVICE V *at(int row, int col) const {
        int offset = row * stride + col;
        return (V *)(first + offset);
    }
};

/* Rows range.lo to range.hi - 1 of `head` in a [rows, heads, width] tensor. */
template <typename E, typename Width>
RC_DEVICE Rows<E, Width> head_rows(E *tensor, int heads, Width width, int head, rc_span range) {
    return {tensor + ((int64_t)range.lo * heads + head) * width.cols(), heads * width.cols(),
            range.hi - range.lo, width};
}

/* An element of a Tile. */
template <int COLS>
struct Place {
    Shared address;

    /* With constant arguments this costs at most one XOR. It holds when `rows` is a multiple of 8,
     * and adding `cols` to the element's column carries no bit. */
    RC_DEVICE Shared plus(int rows, int cols) const {
        return (address ^ (cols % 64 * 2)) + cols / 64 * 128 + rows * COLS * 2;
    }
};

/* Row-major, but a row's vectors are permuted by the row's low three bits, so that a column of
 * eight vectors touches every bank once. */
template <int ROWS, int COLS>
struct Tile {
    static_assert(COLS % 64 == 0);
    static constexpr int BYTES = ROWS * COLS * 2;
    Shared base; /* a multiple of 128 */

    RC_DEVICE Place<COLS> at(int row, int col) const {
        return {base + row * COLS * 2 + ((col * 2) ^ ((row & 7) << 4))};
    }

    RC_DEVICE Shared end() const {
        return base + BYTES;
    }
};

/* The narrowest tile that has COLS columns. */
template <int ROWS, int COLS>
using TileFor = Tile<ROWS, (COLS + 63) / 64 * 64>;

/* A thread's share of a tile: one vector in every STEP rows and BAND columns. Neighbouring threads
 * take neighbouring vectors. */
template <int THREADS, int ROWS, int COLS>
struct Share {
    static constexpr int BAND = COLS > 64 && COLS <= 128 ? 128 : 64;
    static constexpr int PER_ROW = BAND / VECTOR_HALVES, STEP = THREADS / PER_ROW;
    static_assert(STEP % 8 == 0 && ROWS % STEP == 0);

    static RC_DEVICE int row() {
        return thread_index() / PER_ROW;
    }

    static RC_DEVICE int col() {
        return thread_index() % PER_ROW * VECTOR_HALVES;
    }

    /* `down` is a multiple of STEP, and `across` of BAND. */
    static RC_DEVICE Shared vector(TileFor<ROWS, COLS> tile, int down, int across) {
        return tile.at(row(), col()).plus(down, across);
    }
};

/* Brings successive tiles of one head's rows from [rows, heads, width] tensors. */
template <int THREADS, int ROWS, typename Width>
class Feed {
    using Own = Share<THREADS, ROWS, Width::MOST>;
    int64_t offset; /* of this thread's first vector */
    int stride, rows_left;
    Width width;

  public:
    RC_DEVICE Feed(int heads, int cols, int head, rc_span range)
        : offset(((int64_t)(range.lo + Own::row()) * heads + head) * Width(cols).cols() +
                 Own::col()),
          stride(heads * Width(cols).cols()), rows_left(range.hi - range.lo - Own::row()),
          width(cols) {}

    /* Starts to fill the tile, with zeros past the end of the range and of the width. */
    RC_DEVICE void fetch(TileFor<ROWS, Width::MOST> tile, const void *tensor) const {
        const Half *source = (const Half *)tensor + offset;
#pragma unroll
        for (int down = 0; down < ROWS; down += Own::STEP, source += (int64_t)Own::STEP * stride)
#pragma unroll
            for (int across = 0; across < Width::MOST; across += Own::BAND)
                copy_async(Own::vector(tile, down, across), (const Vector16 *)(source + across),
                           down < rows_left && width.has(Own::col() + across));
    }

    RC_DEVICE void advance() {
        offset += (int64_t)ROWS * stride;
        rows_left -= ROWS;
    }
};

} // namespace RC_PLATFORM

#endif
