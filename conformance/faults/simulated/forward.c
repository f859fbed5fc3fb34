/* The simulated forward: an online softmax over each block's tiles, and the merge of the blocks. */
#include "conformance/faults/simulated/kernel.h"

#include <math.h>
#include <string.h>

/* Above the finite mask value, and below every score that is judged. */
static const float empty_below = -4e4F;

/* The weights exp(score - maximum) so far, and their sum with v. */
typedef struct {
    float maximum, total, *out;
} softmax;

static float largest_score(const rc_kernel *kernel, const rc_site *site, rc_band band) {
    bool unmasked = rc_kernel_fault_strikes(&kernel->fault, RC_AT_MAXIMUM_UNMASKED, site, true);
    float largest = -INFINITY;
    for (int64_t j = band.lo; j < band.hi; j++) {
        kernel->p[j] = rc_kernel_masked(kernel, site, j);
        float score = unmasked ? kernel->scores[j] : kernel->p[j];
        largest = score > largest ? score : largest;
    }
    return largest;
}

static void rescale(const rc_kernel *kernel, const rc_site *site, float largest, softmax *s) {
    float slack = kernel->style.maximum == RC_MAX_RUNNING ? 0 : 8 * (float)M_LN2;
    float maximum = largest > s->maximum + slack ? largest : s->maximum;
    float of_out = s->maximum == -INFINITY ? 0 : expf(s->maximum - maximum), of_total = of_out;
    rc_kernel_touch(kernel, RC_AT_OUT_RESCALING, site, &of_out, 1);
    rc_kernel_touch(kernel, RC_AT_TOTAL_RESCALING, site, &of_total, 1);
    rc_kernel_multiply(s->out, of_out, kernel->v_dim);
    s->total *= of_total;
    s->maximum = maximum;
}

static void add_tile(const rc_kernel *kernel, rc_site site, rc_key_run keys, rc_band tile,
                     softmax *s) {
    const rc_style *style = &kernel->style;
    int64_t count = tile.hi - tile.lo;
    site.key_row = keys.first + tile.lo;
    float *p = kernel->p + tile.lo, largest = largest_score(kernel, &site, tile), total = 0;
    if (largest == -INFINITY)
        return;
    rc_kernel_touch(kernel, RC_AT_MAXIMUM, &site, &largest, 1);
    rescale(kernel, &site, largest, s);
    rc_kernel_exp(kernel, p, s->maximum, count);
    rc_kernel_touch_keys(kernel, RC_AT_P, site, (rc_key_run){site.key_row, count}, p);
    rc_kernel_round_if(kernel, style->exp == RC_EXP_ROUNDED && style->weights == RC_P_ROUNDED, p,
                       count);
    for (int64_t j = 0; j < count; j++)
        total += p[j];
    /* Only a lone tile knows the whole denominator. */
    float divisor = style->weights == RC_P_NORMALISED_AND_ROUNDED && style->tile == 0 ? total : 1;
    rc_kernel_multiply(p, 1 / divisor, count);
    rc_kernel_round_operand(kernel, style->weights != RC_P_EXACT, p, count);
    for (int64_t n = 0; n < count; n++) {
        int64_t j = style->order == RC_ORDER_BACKWARDS ? tile.hi - 1 - n : tile.lo + n;
        rc_kernel_add_scaled(s->out, kernel->p[j], kernel->v + j * kernel->v_dim, kernel->v_dim);
    }
    rc_kernel_multiply(s->out, divisor, kernel->v_dim);
    rc_kernel_touch(kernel, RC_AT_TILE_TOTAL, &site, &total, 1);
    s->total += total;
}

/* Returns the lse of these keys. */
static float attend(const rc_kernel *kernel, const rc_site *site, rc_key_run keys, rc_band band,
                    float *out) {
    softmax s = {-INFINITY, 0, memset(out, 0, kernel->v_dim * sizeof *out)};
    if (kernel->style.maximum == RC_MAX_FIXED && fabsf(largest_score(kernel, site, band)) < 4)
        s.maximum = 0;
    int64_t size = kernel->style.tile > 0 ? kernel->style.tile : rc_max(band.hi - band.lo, 1);
    for (int64_t n = 0, tiles = rc_ceil_div(band.hi - band.lo, size); n < tiles; n++) {
        int64_t lo =
            band.lo + size * (kernel->style.order == RC_ORDER_BACKWARDS ? tiles - 1 - n : n);
        add_tile(kernel, *site, keys, (rc_band){lo, rc_min(lo + size, band.hi)}, &s);
    }
    if (s.maximum == -INFINITY)
        return -INFINITY;
    if (rc_kernel_fault_strikes(&kernel->fault, RC_AT_ZERO_SLOT, site, false)) {
        rescale(kernel, site, 0, &s);
        s.total += expf(-s.maximum);
    }
    rc_kernel_touch(kernel, RC_AT_TOTAL, site, &s.total, 1);
    rc_kernel_multiply(out, 1 / s.total, kernel->v_dim);
    rc_kernel_round_if(kernel, kernel->style.rounds_partials, out, kernel->v_dim);
    return s.maximum + logf(s.total);
}

static float log_add(float a, float b) {
    return b == -INFINITY ? a : fmaxf(a, b) + log1pf(expf(-fabsf(a - b)));
}

/* A kernel joins its splits in the wide type, and rounds again. */
static float attend_in_splits(const rc_kernel *kernel, const rc_site *site, rc_key_run keys,
                              float *out) {
    float q[RC_MAX_HEAD_DIM], part[RC_MAX_HEAD_DIM], lse = -INFINITY;
    const rc_band band = rc_kernel_mask(kernel, site, keys);
    int64_t splits = kernel->style.splits, count = band.hi - band.lo;
    rc_kernel_score(kernel, site, keys, band, q);
    if (splits <= 1)
        return attend(kernel, site, keys, band, out);
    memset(out, 0, kernel->v_dim * sizeof *out);
    for (int64_t n = 0; n < splits; n++) {
        const rc_band some = {band.lo + n * count / splits, band.lo + (n + 1) * count / splits};
        float own = attend(kernel, site, keys, some, part), both = log_add(lse, own);
        if (own == -INFINITY)
            continue;
        rc_kernel_multiply(out, expf(lse - both), kernel->v_dim);
        rc_kernel_add_scaled(out, expf(own - both), part, kernel->v_dim);
        lse = both;
    }
    rc_kernel_round_if(kernel, kernel->style.rounds_partials, out, kernel->v_dim);
    return lse;
}

static void merge(const rc_kernel *kernel, const rc_site *site, int64_t turns) {
    const rc_case *c = kernel->c;
    int64_t dim = kernel->v_dim;
    const float *lses = kernel->lses + site->row * turns;
    float *out = rc_kernel_at(kernel, kernel->ranks, RC_OUT, site->rank, site->row, site->head);
    float sink =
        c->sinks ? (float)rc_tensor_doubles(kernel->ranks, RC_SINKS)[site->head] : -INFINITY;
    float whole = sink, lse = sink;
    for (int64_t turn = 0; turn < turns; turn++)
        whole = log_add(whole, lses[turn]);
    whole = whole < empty_below ? -INFINITY : whole;
    for (int64_t turn = 0; whole != -INFINITY && turn < turns; turn++) {
        float own = lses[turn], *x = kernel->outs + (site->row * turns + turn) * dim;
        if (own == -INFINITY)
            continue;
        float merged = log_add(lse, own), weight = 1 / (1 + expf(lse - own));
        if (kernel->style.merge == RC_MERGE_BY_DIFFERENCE) {
            for (int64_t d = 0; d < dim; d++)
                out[d] -= weight * (out[d] - x[d]);
            rc_kernel_round_if(kernel, kernel->style.sums != RC_SUMS_WIDE, out, dim);
        } else if (kernel->style.merge == RC_MERGE_BY_LSE) {
            rc_kernel_mix(kernel, out, expf(lse - merged), x, expf(own - merged), dim);
        } else {
            rc_kernel_mix(kernel, out, 1, x, expf(own - whole), dim);
        }
        lse = merged;
    }
    rc_kernel_round_if(kernel, true, out, dim);
    *rc_kernel_at(kernel, kernel->ranks, RC_LSE, site->rank, site->row, site->head) = whole;
    if (c->sinks)
        rc_tensor_doubles(&kernel->ranks[site->rank], RC_DSINKS)[site->head] -=
            expf(sink - whole) * rc_kernel_dot(rc_kernel_at(kernel, kernel->ranks, RC_DOUT,
                                                            site->rank, site->row, site->head),
                                               out, dim);
}

void rc_kernel_forward(const rc_kernel *kernel, int64_t rank, int64_t head) {
    rc_site site = {RC_IN_FORWARD, rank, .head = head};
    int64_t turns = kernel->c->ranks * rc_kernel_parts(kernel), rows = kernel->ranks[rank].rows;
    for (int64_t turn = 0; turn < turns; turn++) {
        const rc_key_run keys = rc_kernel_turn(kernel, turn, &site);
        for (site.row = 0; site.row < rows; site.row++) {
            float *lse = &kernel->lses[site.row * turns + turn];
            float *out = kernel->outs + (site.row * turns + turn) * kernel->v_dim;
            if (rc_kernel_reloads_at(kernel, site.row))
                rc_kernel_load_keys(kernel, site, keys);
            *lse = attend_in_splits(kernel, &site, keys, out);
            rc_kernel_touch(kernel, RC_AT_BLOCK_LSE, &site, lse, 1);
            rc_kernel_touch(kernel, RC_AT_BLOCK_OUT, &site, out, kernel->v_dim);
        }
    }
    for (site.row = 0; site.row < rows; site.row++)
        merge(kernel, &site, turns);
}
