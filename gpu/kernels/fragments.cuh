/* Matrices in a warp's registers, and their products on the tensor cores. */
#ifndef RC_GPU_KERNELS_FRAGMENTS_CUH
#define RC_GPU_KERNELS_FRAGMENTS_CUH

#include "gpu/kernels/tile.cuh"

namespace RC_PLATFORM {

/* Where a warp's part of a larger matrix starts: a multiple of the part's size. */
struct Corner {
    int row, col;
};

/* A warp's fp32 matrix. A lane holds one pair from each 8 x 8 square, so a row lives in the four
 * lanes of a quad. */
template <int ROWS, int COLS>
struct Sums {
    static constexpr int DOWN = ROWS / 8, ACROSS = COLS / 8;
    Pair pair[DOWN][ACROSS];
};

/* Where this lane's pair[0][0] lies in the larger matrix. */
RC_DEVICE Corner lane_corner(Corner warp) {
    return {warp.row + lane_index() / 4, warp.col + lane_index() % 4 * 2};
}

RC_DEVICE Pair times(Pair pair, float factor) {
    return {pair.x * factor, pair.y * factor};
}

RC_DEVICE float quad_max(float x) {
    x = fmaxf(x, shuffle_xor(x, 1));
    return fmaxf(x, shuffle_xor(x, 2));
}

RC_DEVICE float quad_sum(float x) {
    x += shuffle_xor(x, 1);
    return x + shuffle_xor(x, 2);
}

/* A factor in shared memory, read in squares of 16: `outer` is the index that is not summed. */
template <int COLS, Summed SUMMED>
struct Factor {
    Place<COLS> place;

    RC_DEVICE Vector16 square(int outer, int inner) const {
        return SUMMED == ALONG_ROWS ? load_matrices<false>(place.plus(outer, inner))
                                    : load_matrices<true>(place.plus(inner, outer));
    }
};

/* mma wants a left square's quarters with the outer index moving first, and a right square's with
 * the inner. */
template <Summed SUMMED, bool DOWN_FIRST, int ROWS, int COLS>
RC_DEVICE Factor<COLS, SUMMED> factor(Tile<ROWS, COLS> tile, int outer) {
    int lane = lane_index(), first = lane & 8, second = lane / 16 * 8;
    int row = lane % 8 + (DOWN_FIRST ? first : second), col = DOWN_FIRST ? second : first;
    return {SUMMED == ALONG_ROWS ? tile.at(outer + row, col) : tile.at(row, outer + col)};
}

template <Summed SUMMED, int ROWS, int COLS>
RC_DEVICE Factor<COLS, SUMMED> left(Tile<ROWS, COLS> tile, Corner product) {
    return factor<SUMMED, SUMMED == ALONG_ROWS>(tile, product.row);
}

template <Summed SUMMED, int ROWS, int COLS>
RC_DEVICE Factor<COLS, SUMMED> right(Tile<ROWS, COLS> tile, Corner product) {
    return factor<SUMMED, SUMMED == DOWN_COLUMNS>(tile, product.col);
}

/* A right factor that is summed down its columns, with a place of its own for each square. */
template <int COLS, int WIDTH>
struct Columns {
    Factor<COLS, DOWN_COLUMNS> factors[WIDTH / 16];

    RC_DEVICE Vector16 square(int outer, int inner) const {
        return factors[outer / 16].square(0, inner);
    }
};

/* The right factor of a part that is WIDTH wide. Unless that is a power of 2, a step from the
 * part's corner could carry a bit, which Place does not allow. */
template <int WIDTH, int ROWS, int COLS>
RC_DEVICE auto columns(Tile<ROWS, COLS> tile, Corner product) {
    if constexpr ((WIDTH & (WIDTH - 1)) == 0) {
        return right<DOWN_COLUMNS>(tile, product);
    } else {
        Columns<COLS, WIDTH> result;
#pragma unroll
        for (int col = 0; col < WIDTH; col += 16)
            result.factors[col / 16] = right<DOWN_COLUMNS>(tile, {0, product.col + col});
        return result;
    }
}

/* A left factor in registers. */
template <int ROWS, int COLS>
struct Rounded {
    Held<COLS / 16> strips[ROWS / 16];

    RC_DEVICE Vector16 square(int outer, int inner) const {
        return strips[outer / 16].step[inner / 16];
    }

    /* The place of pair[r][c] of the sums. */
    RC_DEVICE uint32_t &word(int r, int c) {
        return strips[r / 2].step[c / 2].word[c % 2 * 2 + r % 2];
    }
};

/* No shuffle is needed: each lane's sums are the elements that mma wants from it. */
template <rc_dtype T, int ROWS, int COLS>
RC_DEVICE Rounded<ROWS, COLS> rounded(const Sums<ROWS, COLS> &sums) {
    Rounded<ROWS, COLS> result;
#pragma unroll
    for (int r = 0; r < sums.DOWN; r++)
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c++)
            result.word(r, c) = pack<T>(sums.pair[r][c]);
    return result;
}

/* sums += a b, over DEPTH terms. */
template <rc_dtype T, int DEPTH, int ROWS, int COLS, typename Left, typename Right>
RC_DEVICE void accumulate(Sums<ROWS, COLS> &sums, Left a, Right b) {
#pragma unroll
    for (int inner = 0; inner < DEPTH; inner += 16) {
        Vector16 a_squares[ROWS / 16];
#pragma unroll
        for (int row = 0; row < ROWS; row += 16)
            a_squares[row / 16] = a.square(row, inner);
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c += 2) {
            Vector16 b_square = b.square(8 * c, inner);
#pragma unroll
            for (int r = 0; r < sums.DOWN; r += 2) {
                Pair *upper = sums.pair[r], *lower = sums.pair[r + 1];
                mma<T>(upper[c], lower[c], a_squares[r / 2], b_square.word[0], b_square.word[1]);
                mma<T>(upper[c + 1], lower[c + 1], a_squares[r / 2], b_square.word[2],
                       b_square.word[3]);
            }
        }
    }
}

/* Rounds the warp's sums into its part of the tile. */
template <rc_dtype T, int TILE_ROWS, int TILE_COLS, int ROWS, int COLS>
RC_DEVICE void deposit(Tile<TILE_ROWS, TILE_COLS> tile, Corner corner,
                       const Sums<ROWS, COLS> &sums) {
    Corner own = lane_corner(corner);
    Place<TILE_COLS> place = tile.at(own.row, own.col);
#pragma unroll
    for (int r = 0; r < sums.DOWN; r++)
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c++)
            store_shared(place.plus(8 * r, 8 * c), pack<T>(sums.pair[r][c]));
}

/* Lane t of a quad gets word t of each lane's vector. */
RC_DEVICE Vector16 quad_transposed(Vector16 vector) {
#pragma unroll
    for (int bit = 1; bit <= 2; bit *= 2)
#pragma unroll
        for (int w = 0; w < 4; w++) {
            if (w & bit)
                continue;
            uint32_t &low = vector.word[w], &high = vector.word[w + bit];
            bool upper = lane_index() & bit;
            uint32_t traded = shuffle_xor(upper ? low : high, bit);
            low = upper ? traded : low;
            high = upper ? high : traded;
        }
    return vector;
}

/* Rounds scale times the warp's sums into its part of the rows, in whole vectors. */
template <rc_dtype T, typename Width, int ROWS, int COLS>
RC_DEVICE void store_rounded(Rows<Half, Width> to, Corner corner, const Sums<ROWS, COLS> &sums,
                             float scale) {
    const int in_quad = lane_index() % 4;
#pragma unroll
    for (int r = 0; r < sums.DOWN; r++) {
        int row = lane_corner(corner).row + 8 * r;
        Vector16 *vectors = to.template at<Vector16>(row, corner.col) + in_quad;
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c += 4) {
            Vector16 vector = {};
#pragma unroll
            for (int w = 0; w < 4; w++)
                if (c + w < sums.ACROSS)
                    vector.word[w] = pack<T>(times(sums.pair[r][c + w], scale));
            vector = quad_transposed(vector);
            const bool in_part = c + 4 <= sums.ACROSS || c + in_quad < sums.ACROSS;
            if (row < to.count && in_part && to.width.has(corner.col + 8 * (c + in_quad)))
                store_global(vectors + c, vector);
        }
    }
}

/* One test for a whole row where that will do, as each test of an atomic costs a branch. */
template <typename Width, typename V, int COUNT>
RC_DEVICE void add_to_row(Rows<float, Width> to, int row, int col, const V (&values)[COUNT]) {
    const bool whole = to.width.has(col + 8 * (COUNT - 1));
    if (row < to.count && whole)
#pragma unroll
        for (int c = 0, across = 0; c < COUNT; c++, across += 8)
            atomic_add((V *)(to.template at<float>(row, col) + across), values[c]);
    if (!whole && row < to.count)
#pragma unroll
        for (int c = 0, across = 0; c < COUNT - 1; c++, across += 8)
            if (to.width.has(col + across))
                atomic_add((V *)(to.template at<float>(row, col) + across), values[c]);
}

/* Adds scale times the warp's sums to its part of the rows. Each instruction covers whole 32-byte
 * sectors, the unit in which the L2 cache works. */
template <typename Width, int ROWS, int COLS>
RC_DEVICE void add_atomically(Rows<float, Width> to, Corner corner, const Sums<ROWS, COLS> &sums,
                              float scale) {
    Corner own = lane_corner(corner);
#pragma unroll
    for (int r = 0; r < sums.DOWN; r++) {
        Pair pairs[COLS / 8];
#pragma unroll
        for (int c = 0; c < sums.ACROSS; c++)
            pairs[c] = times(sums.pair[r][c], scale);
        int row = own.row + 8 * r, odd = own.row & 1;
        if (architecture() >= 90) {
            add_to_row(to, row, own.col, pairs);
        } else {
            /* With one float per lane, two quads trade halves and fill one row's sector at a time.
             */
            float in_even_row[COLS / 8], in_odd_row[COLS / 8];
#pragma unroll
            for (int c = 0; c < sums.ACROSS; c++) {
                float traded = shuffle_xor(odd ? pairs[c].x : pairs[c].y, 4);
                in_even_row[c] = odd ? traded : pairs[c].x;
                in_odd_row[c] = odd ? pairs[c].y : traded;
            }
            add_to_row(to, row - odd, own.col + odd, in_even_row);
            add_to_row(to, row - odd + 1, own.col + odd, in_odd_row);
        }
    }
}

} // namespace RC_PLATFORM

#endif
