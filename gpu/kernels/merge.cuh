/* The forward's epilogue: it merges a block's result with the earlier ring steps', in fp32. */
#ifndef RC_GPU_KERNELS_MERGE_CUH
#define RC_GPU_KERNELS_MERGE_CUH

#include "gpu/kernels/softmax.cuh"

namespace RC_PLATFORM {

/* The merged row is `earlier` times the earlier blocks' normalised output, plus `own` times this
 * block's unnormalised one. */
struct Shares {
    float lse, earlier, own;
};

RC_DEVICE Shares shares_of(Softmax row, float earlier_lse) {
    float total = quad_sum(row.total);
    float own_lse = fmaf(row.top, LN_2, logf(total));
    float top = finite_or_zero(fmaxf(own_lse, earlier_lse));
    float own = fast_exp2((own_lse - top) * LOG2_E);
    float earlier = fast_exp2((earlier_lse - top) * LOG2_E);
    float both = own + earlier;
    return {top + logf(both), both == 0 ? 0 : fast_divide(earlier, both),
            total == 0 ? 0 : fast_divide(own, both * total)};
}

/* A lane's share of what the earlier blocks left of a row. */
template <int DIM>
struct Earlier {
    float lse; /* 0 in all of a quad but its first lane */
    Pair sum[DIM / 8];
};

/* For a warp's rows of a task. `r` counts them in eights, as in Sums. */
template <typename Width>
class Merger {
    static constexpr int DIM = Width::MOST;
    Rows<float, Width> sums;
    Rows<Half, Width> rounded_out;
    float *lse;
    Corner warp, own;
    int flags;

    /* One lane reads and writes a row's lse, so the two cannot race. */
    RC_DEVICE bool leads_quad() const {
        return own.col == 0;
    }

  public:
    RC_DEVICE Merger(const Problem &p, const Task &task, rc_span rows, Corner corner)
        : sums(head_rows((float *)p.out_sum, p.heads, Width(p.v_head_dim), task.head, rows)),
          rounded_out(head_rows((Half *)p.out, p.heads, Width(p.v_head_dim), task.head, rows)),
          lse((float *)p.lse + task.head * p.queries.rows + rows.lo), warp(corner),
          own(lane_corner(corner)), flags(task.tile.flags) {}

    /* Only loads, so that a caller can have them in flight before it needs them. */
    RC_DEVICE Earlier<DIM> earlier(int r) const {
        int row = own.row + 8 * r;
        bool resumes = row < sums.count && !(flags & RC_TILE_FIRST);
        Earlier<DIM> e;
        e.lse = !leads_quad() ? 0 : resumes ? load_global(lse + row) : -INFINITY;
        const Pair *sum = sums.template at<Pair>(row, own.col);
#pragma unroll
        for (int c = 0; c < DIM / 8; c++)
            e.sum[c] = resumes && sums.width.has(8 * c) ? load_global(sum + 8 * c / 2) : Pair{};
        return e;
    }

    /* Normalises `out` and merges the earlier blocks into it. Updates lse, and out_sum unless this
     * block is the last. */
    RC_DEVICE void merge(int r, const Earlier<DIM> &e, Softmax softmax,
                         Pair (&out)[DIM / 8]) const {
        int row = own.row + 8 * r;
        Shares shares = shares_of(softmax, quad_sum(e.lse));
        if (row < sums.count && leads_quad())
            store_global(lse + row, shares.lse);
#pragma unroll
        for (int c = 0; c < DIM / 8; c++)
            out[c] = {fmaf(out[c].x, shares.own, e.sum[c].x * shares.earlier),
                      fmaf(out[c].y, shares.own, e.sum[c].y * shares.earlier)};
        Pair *sum = sums.template at<Pair>(row, own.col);
        if (row < sums.count && !(flags & RC_TILE_LAST))
#pragma unroll
            for (int c = 0; c < DIM / 8; c++)
                if (sums.width.has(8 * c))
                    store_global(sum + 8 * c / 2, out[c]);
    }

    template <rc_dtype T, int ROWS>
    RC_DEVICE void round_if_last(const Sums<ROWS, DIM> &out) const {
        if (flags & RC_TILE_LAST)
            store_rounded<T>(rounded_out, warp, out, 1);
    }
};

} // namespace RC_PLATFORM

#endif
