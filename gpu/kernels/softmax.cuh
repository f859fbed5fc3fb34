/* The online softmax over a warp's rows, and the merge of its result with earlier blocks'. */
#ifndef RC_GPU_KERNELS_SOFTMAX_CUH
#define RC_GPU_KERNELS_SOFTMAX_CUH

#include "gpu/kernels/problem.cuh"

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

/* Turns a row's next scores into weights, and rescales its output so far to match. */
template <int SCORES, int OUTPUTS>
RC_DEVICE void advance(Softmax &row, Pair (&scores)[SCORES], Pair (&out)[OUTPUTS],
                       float positive_scale) {
    float best = fmaxf(scores[0].x, scores[0].y);
#pragma unroll
    for (int c = 1; c < SCORES; c++)
        best = fmaxf(best, fmaxf(scores[c].x, scores[c].y));
    float top = fmaxf(row.top, quad_max(best) * positive_scale), shift = finite_or_zero(top);
    float decay = fast_exp2(row.top - shift);
    row = {top, row.total * decay};
#pragma unroll
    for (Pair &pair : scores) {
        pair = {fast_exp2(fmaf(pair.x, positive_scale, -shift)),
                fast_exp2(fmaf(pair.y, positive_scale, -shift))};
        row.total += pair.x + pair.y;
    }
#pragma unroll
    for (Pair &pair : out)
        pair = {pair.x * decay, pair.y * decay};
}

/* The merged row is `earlier` times the earlier blocks' normalised output, plus `own` times this
 * block's unnormalised one. */
struct Merge {
    float lse, earlier, own;
};

RC_DEVICE Merge merge(Softmax row, float earlier_lse) {
    float total = quad_sum(row.total);
    float own_lse = fmaf(row.top, LN_2, logf(total));
    float top = finite_or_zero(fmaxf(own_lse, earlier_lse));
    float own = fast_exp2((own_lse - top) * LOG2_E);
    float earlier = fast_exp2((earlier_lse - top) * LOG2_E);
    float both = own + earlier;
    return {top + logf(both), both == 0 ? 0 : fast_divide(earlier, both),
            total == 0 ? 0 : fast_divide(own, both * total)};
}

} // namespace RC_PLATFORM

#endif
