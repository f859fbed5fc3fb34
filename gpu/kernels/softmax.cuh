/* The online softmax over a warp's rows. */
#ifndef RC_GPU_KERNELS_SOFTMAX_CUH
#define RC_GPU_KERNELS_SOFTMAX_CUH

#include "gpu/kernels/steps.cuh"

namespace RC_PLATFORM {

/* One row so far: its weights are 2^(scaled score - top). */
struct Softmax {
    float top = -INFINITY;
    float total = 0; /* of this lane's weights only */
};

/* What to subtract from exponents, so that a row with no keys gets weights of 0 and not NaN. */
RC_DEVICE float finite_or_zero(float top) {
    return top == -INFINITY ? 0 : top;
}

/* The softmax wants a positive scale, so that the top score stays on top and -inf stays -inf. For
 * any other, this moves its sign into q, exactly. */
RC_DEVICE Vector16 with_sign_of(float scale, Vector16 q) {
#pragma unroll
    for (uint32_t &word : q.word)
        word = scale == 0 ? 0 : word ^ 0x80008000;
    return q;
}

/* Turns products into tanh(scale product / cap), which the rest takes for scores whose scale is the
 * cap. tanhf is good to 2 ulps at every size; the GPU's own instruction has only 11 bits. */
template <int ROWS, int COLS>
RC_DEVICE void cap(Sums<ROWS, COLS> &products, const Problem &p) {
#pragma unroll
    for (auto &row : products.pair)
#pragma unroll
        for (Pair &pair : row)
            pair = {tanhf(pair.x * p.scale_over_cap), tanhf(pair.y * p.scale_over_cap)};
}

/* 2^(scale score - shift). */
RC_DEVICE Pair weight_of(Pair score, float scale, Pair shift) {
    return {fast_exp2(fmaf(score.x, scale, -shift.x)), fast_exp2(fmaf(score.y, scale, -shift.y))};
}

/* Turns a row's next scores into weights. Returns what its output so far must be multiplied by. */
template <int SCORES>
RC_DEVICE float advance(Softmax &row, Pair (&scores)[SCORES], float positive_scale) {
    float best = fmaxf(scores[0].x, scores[0].y);
#pragma unroll
    for (int c = 1; c < SCORES; c++)
        best = fmaxf(best, fmaxf(scores[c].x, scores[c].y));
    float top = fmaxf(row.top, quad_max(best) * positive_scale), shift = finite_or_zero(top);
    float decay = fast_exp2(row.top - shift);
    row = {top, row.total * decay};
#pragma unroll
    for (Pair &pair : scores) {
        pair = weight_of(pair, positive_scale, {shift, shift});
        row.total += pair.x + pair.y;
    }
    return decay;
}

/* A shortcut for `advance` and `rounded`. Any `top` will do that keeps the weights in range, and
 * after a row's first scores the old one nearly always does: that saves finding a new one and
 * rescaling the output. False, with the rows as they were, if any of the warp's weights is large.
 */
template <rc_dtype T, int ROWS, int COLS>
RC_DEVICE bool advance_under_old_top(Softmax (&rows)[ROWS / 8], const Sums<ROWS, COLS> &scores,
                                     float positive_scale, Rounded<ROWS, COLS> &weights) {
    constexpr float LARGE = 256; /* far from the end of fp16 */
    float added[ROWS / 8];
#pragma unroll
    for (int c = 0; c < scores.ACROSS; c++)
#pragma unroll
        for (int r = 0; r < scores.DOWN; r++) {
            Pair pair = weight_of(scores.pair[r][c], positive_scale, {rows[r].top, rows[r].top});
            added[r] = c == 0 ? pair.x + pair.y : added[r] + (pair.x + pair.y);
            weights.word(r, c) = pack<T>(pair);
        }
    bool small = true; /* a top of -inf gives inf or NaN */
#pragma unroll
    for (float sum : added)
        small = small && sum <= LARGE;
    if (!in_all_lanes(small))
        return false;
#pragma unroll
    for (int r = 0; r < scores.DOWN; r++)
        rows[r].total += added[r];
    return true;
}

template <int COUNT>
RC_DEVICE void rescale(Pair (&row)[COUNT], float factor) {
#pragma unroll
    for (Pair &pair : row)
        pair = times(pair, factor);
}

} // namespace RC_PLATFORM

#endif
