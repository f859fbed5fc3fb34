/* What the backward kernels share: dS, which steps need the mask, and where dK and dV go. */
#ifndef RC_GPU_KERNELS_GRADIENTS_CUH
#define RC_GPU_KERNELS_GRADIENTS_CUH

#include "gpu/kernels/softmax.cuh"

namespace RC_PLATFORM {

/* dS = P (dP - delta). */
RC_DEVICE Pair ds_of(Pair weight, Pair dp, Pair delta) {
    return {weight.x * (dp.x - delta.x), weight.y * (dp.y - delta.y)};
}

/* Turns S into P, and dP into dS. If CAPPED, S comes from `cap`, and dS goes back through it. */
template <bool CAPPED>
RC_DEVICE void differentiate_pair(Pair &s, Pair &dp, float scale_log2, Pair lse_log2, Pair delta) {
    const Pair weight = weight_of(s, scale_log2, lse_log2);
    dp = ds_of(weight, dp, delta);
    if constexpr (CAPPED)
        dp = {dp.x * fmaf(-s.x, s.x, 1), dp.y * fmaf(-s.y, s.y, 1)};
    s = weight;
}

/* The same for all of one query's pairs. */
template <bool CAPPED, int COUNT>
RC_DEVICE void differentiate_row(Pair (&s)[COUNT], Pair (&dp)[COUNT], float scale_log2,
                                 float lse_log2, float delta) {
#pragma unroll
    for (int c = 0; c < COUNT; c++)
        differentiate_pair<CAPPED>(s[c], dp[c], scale_log2, {lse_log2, lse_log2}, {delta, delta});
}

/* The queries that a tile of keys needs no mask for. The zeros that fill a short tile must be
 * masked too: their P could overflow. */
template <int KEYS>
RC_DEVICE rc_span plain_queries(const Problem &p, const rc_tile &tile) {
    return tile.first + KEYS <= (int)p.keys.rows ? tile.all : rc_span{};
}

/* A warp's part of dK or of dV. */
template <typename Width, typename Part>
struct KeyGradient {
    Width width;
    Corner corner;
    const Part &sums;
};

template <typename Width, typename Part>
RC_DEVICE KeyGradient<Width, Part> key_gradient(Width width, Corner corner, const Part &sums) {
    return {width, corner, sums};
}

/* Adding is atomic, because the query heads of a group share these rows. */
template <rc_dtype T, int KEYS, typename Dk, typename Dv>
RC_DEVICE void deliver(const Problem &p, const Task &task, Dk dk, Dv dv) {
    auto rows_of = [&](auto *tensor, auto width) {
        return head_rows(tensor, p.kv_heads, width, task.kv_head, task.rows<KEYS>(p.keys));
    };
    if (p.dk) {
        store_rounded<T>(rows_of((Half *)p.dv, dv.width), dv.corner, dv.sums, 1);
        store_rounded<T>(rows_of((Half *)p.dk, dk.width), dk.corner, dk.sums, p.plain_scale);
    } else {
        add_atomically(rows_of((float *)p.dv_sum, dv.width), dv.corner, dv.sums, 1);
        add_atomically(rows_of((float *)p.dk_sum, dk.width), dk.corner, dk.sums, p.plain_scale);
    }
}

} // namespace RC_PLATFORM

#endif
