/* Tiles in shared memory as TMA writes them and wgmma reads them. */
#ifndef RC_GPU_KERNELS_HOPPER_PANELS_CUH
#define RC_GPU_KERNELS_HOPPER_PANELS_CUH

#include "gpu/kernels/fragments.cuh"

namespace RC_PLATFORM {

/* Rows of a product that one warpgroup holds. */
constexpr int GROUP_ROWS = 64;

/* A tile is a series of boxes side by side, each BOX_BYTES wide and swizzled. */
template <int ROWS, int COLS, typename E = Half>
struct Panels {
    static constexpr int WIDTH = BOX_BYTES / sizeof(E), PANEL = ROWS * BOX_BYTES;
    static constexpr int BYTES = COLS / WIDTH * PANEL;
    static_assert(ROWS % 8 == 0 && COLS % WIDTH == 0);
    Shared base; /* a multiple of 1024, the period of the swizzle */

    static cudaError_t map(TensorMap *map, const void *tensor, int64_t rows, int heads, int cols) {
        return make_tensor_map(map, {tensor, rows, heads, cols, sizeof(E), ROWS});
    }

    /* Adding a multiple of 8 rows to this address leaves the swizzle as it is. */
    RC_DEVICE Shared at(int row, int col) const {
        uint32_t byte = col * sizeof(E), in_row = byte % BOX_BYTES;
        return base + byte / BOX_BYTES * PANEL + row * BOX_BYTES + (in_row ^ ((row & 7) << 4));
    }

    RC_DEVICE void load(const TensorMap &map, int row, int head, Shared barrier) const {
#pragma unroll
        for (int col = 0; col < COLS; col += WIDTH)
            load_box(at(0, col), map, {row, head, col}, barrier);
    }

    RC_DEVICE void add_to(const TensorMap &map, BoxCorner to) const {
#pragma unroll
        for (int col = 0; col < COLS; col += WIDTH)
            add_box(map, {to.row, to.head, to.col + col}, at(0, col));
    }

    /* The rows from `first` on, as a factor whose sum runs over all columns. */
    RC_DEVICE Described<COLS / 16, ALONG_ROWS> along_rows(int first = 0) const {
        Described<COLS / 16, ALONG_ROWS> factor;
#pragma unroll
        for (int s = 0; s < COLS / 16; s++)
            factor.step[s] = describe(base + first * BOX_BYTES, s / 4 * PANEL + s % 4 * 32);
        return factor;
    }

    /* The columns from panel `first` on, as a factor whose sum runs over all rows. */
    RC_DEVICE Described<ROWS / 16, DOWN_COLUMNS> down_columns(int first = 0) const {
        Described<ROWS / 16, DOWN_COLUMNS> factor;
#pragma unroll
        for (int s = 0; s < ROWS / 16; s++)
            factor.step[s] = describe(base + first * PANEL, s * 16 * BOX_BYTES);
        return factor;
    }

  private:
    /* In units of 16 bytes: the start, the step to the next panel, and the step to the next 8 rows.
     * The top bits name the swizzle. */
    static RC_DEVICE uint64_t describe(Shared start, int offset) {
        constexpr uint64_t HIGH = 1U << 30 | 8 * BOX_BYTES / 16;
        return HIGH << 32 | (start / 16 + (PANEL / 16 << 16) + offset / 16);
    }
};

} // namespace RC_PLATFORM

#endif
