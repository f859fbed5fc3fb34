/* Tiles of halves in shared memory, and their way in from global memory and out again. */
#ifndef RC_GPU_KERNELS_TILE_CUH
#define RC_GPU_KERNELS_TILE_CUH

#include "gpu/platform.h"

namespace RC_PLATFORM {

constexpr int CHUNK_HALVES = sizeof(Chunk) / sizeof(Half);

RC_DEVICE int lane_index() {
    return thread_index() & (WARP - 1);
}

RC_DEVICE int warp_index() {
    return thread_index() / WARP;
}

/* Consecutive rows of one head of a tensor in global memory. Offsets within a tile fit 32 bits. */
template <typename E>
struct Rows {
    E *first;
    int stride, count;

    template <typename V>
    RC_DEVICE V *at(int row, int col) const {
        int offset = row * stride + col;
        return (V *)(first + offset);
    }
};

/* Rows range.lo to range.hi - 1 of `head` in a [rows, heads, DIM] tensor. */
template <int DIM, typename E>
RC_DEVICE Rows<E> head_rows(E *tensor, int heads, int head, rc_span range) {
    return {tensor + ((int64_t)range.lo * heads + head) * DIM, heads * DIM, range.hi - range.lo};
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

/* Row-major, but a row's chunks are permuted by the row's low three bits, so that a column of
 * eight chunks touches every bank once. */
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

/* A thread's share of a tile: one chunk in every STEP rows. Neighbouring threads take neighbouring
 * chunks. */
template <int THREADS, int ROWS, int COLS>
struct Share {
    static constexpr int PER_ROW = COLS / CHUNK_HALVES, STEP = THREADS / PER_ROW;
    static_assert(STEP % 8 == 0 && ROWS % STEP == 0);

    static RC_DEVICE int row() {
        return thread_index() / PER_ROW;
    }

    static RC_DEVICE int col() {
        return thread_index() % PER_ROW * CHUNK_HALVES;
    }

    /* `down` is a multiple of STEP. */
    static RC_DEVICE Shared chunk(Tile<ROWS, COLS> tile, int down) {
        return tile.at(row(), col()).plus(down, 0);
    }
};

/* Brings successive tiles of one head's rows from [rows, heads, DIM] tensors. */
template <int THREADS, int ROWS, int DIM>
class Feed {
    using Own = Share<THREADS, ROWS, DIM>;
    int64_t offset; /* of this thread's first chunk */
    int stride, rows_left;

  public:
    RC_DEVICE Feed(int heads, int head, rc_span range)
        : offset(((int64_t)(range.lo + Own::row()) * heads + head) * DIM + Own::col()),
          stride(heads * DIM), rows_left(range.hi - range.lo - Own::row()) {}

    /* Starts to fill the tile, with zeros past the end of the range. */
    RC_DEVICE void fetch(Tile<ROWS, DIM> tile, const void *tensor) const {
        const Half *source = (const Half *)tensor + offset;
#pragma unroll
        for (int down = 0; down < ROWS; down += Own::STEP, source += (int64_t)Own::STEP * stride)
            copy_async(Own::chunk(tile, down), (const Chunk *)source, down < rows_left);
    }

    RC_DEVICE void advance() {
        offset += (int64_t)ROWS * stride;
        rows_left -= ROWS;
    }
};

} // namespace RC_PLATFORM

#endif
