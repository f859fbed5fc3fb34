/* What the backward kernels share: dS, which steps need the mask, and where dK and dV go. */
#ifndef RC_GPU_KERNELS_GRADIENTS_CUH
#define RC_GPU_KERNELS_GRADIENTS_CUH

#include "gpu/kernels/softmax.cuh"

namespace RC_PLATFORM {

/* dS = P (dP - delta). */
RC_DEVICE Pair slope_of(Pair weight, Pair dp, Pair delta) {
    return {weight.x * (dp.x - delta.x), weight.y * (dp.y - delta.y)};
}

/* Turns one query's S into P, and its dP into dS. */
template <int COUNT>
RC_DEVICE void differentiate_row(Pair (&s)[COUNT], Pair (&dp)[COUNT], float scale_log2,
                                 float lse_log2, float delta) {
#pragma unroll
    for (int c = 0; c < COUNT; c++) {
        s[c] = weight_of(s[c], scale_log2, {lse_log2, lse_log2});
        dp[c] = slope_of(s[c], dp[c], {delta, delta});
    }
}

/* The queries that a tile of keys needs no mask for. The zeros that fill a short tile must be
 * masked too: their P could overflow. */
template <int KEYS>
RC_DEVICE rc_span plain_queries(const Problem &p, const rc_tile &tile) {
    return tile.first + KEYS <= (int)p.keys.rows ? tile.all : rc_span{};
}

/* Adding is atomic, because the query heads of a group share these rows. */
template <rc_dtype T, int DIM, int KEYS, typename Part>
RC_DEVICE void deliver(const Problem &p, const Task &task, Corner corner, const Part &dk,
                       const Part &dv) {
    auto rows_of = [&](auto *tensor) {
        return head_rows<DIM>(tensor, p.kv_heads, task.kv_head, task.rows<KEYS>(p.keys));
    };
    if (p.dk) {
        store_rounded<T>(rows_of((Half *)p.dv), corner, dv, 1);
        store_rounded<T>(rows_of((Half *)p.dk), corner, dk, p.plain_scale);
    } else {
        add_atomically(rows_of((float *)p.dv_sum), corner, dv, 1);
        add_atomically(rows_of((float *)p.dk_sum), corner, dk, p.plain_scale);
    }
}

} // namespace RC_PLATFORM

#endif
