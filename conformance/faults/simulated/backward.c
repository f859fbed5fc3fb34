/* The simulated backward of one block. */
#include "conformance/faults/simulated/kernel.h"

#include <math.h>
#include <string.h>

/* As in PyTorch's CPU kernel, a 16-bit sum of a gradient is rounded after so many terms. */
enum { TERMS_PER_ROUNDING = 256 };

static float delta_of(const rc_kernel *kernel, rc_site site) {
    const rc_kernel_fault *f = &kernel->fault;
    const rc_site own = site;
    if (rc_kernel_fault_strikes(f, RC_AT_DELTA, &site, false)) {
        int64_t rows = kernel->ranks[site.rank].rows, by = (int64_t)f->by;
        site.row = f->change == RC_ROWS_AWAY ? (site.row + by + rows) % rows : site.row;
        site.head = f->change == RC_HEADS_AWAY ? (site.head + by) % kernel->c->heads : site.head;
    }
    float out[RC_MAX_HEAD_DIM];
    rc_kernel_read(kernel, RC_AT_OUT, &site, out);
    float delta =
        rc_kernel_dot(rc_kernel_at(kernel, kernel->ranks, RC_DOUT, site.rank, site.row, site.head),
                      out, kernel->v_dim);
    rc_kernel_touch(kernel, RC_AT_DELTA, &own, &delta, 1);
    return delta;
}

static void find_weights(const rc_kernel *kernel, const rc_site *site, rc_key_run keys,
                         rc_band band, float lse) {
    bool by_product = rc_kernel_fault_strikes(&kernel->fault, RC_AT_MASK_BY_PRODUCT, site, false);
    for (int64_t j = band.lo; j < band.hi; j++)
        kernel->p[j] = by_product ? kernel->scores[j] : rc_kernel_masked(kernel, site, j);
    float *p = kernel->p + band.lo, *rounded = kernel->rounded_p + band.lo;
    rc_kernel_exp(kernel, p, lse, keys.count);
    for (int64_t j = band.lo; by_product && j < band.hi; j++)
        kernel->p[j] *= kernel->seen[j];
    rc_kernel_touch_keys(kernel, RC_AT_P, *site, keys, p);
    memcpy(rounded, p, keys.count * sizeof *p);
    rc_kernel_round_operand(kernel, kernel->style.weights != RC_P_EXACT, rounded, keys.count);
}

static void find_ds(const rc_kernel *kernel, const rc_site *site, rc_key_run keys, rc_band band,
                    const float *dout) {
    const rc_style *style = &kernel->style;
    float *ds = kernel->ds, delta = delta_of(kernel, *site);
    float factor = style->scales_ds_first ? (float)kernel->c->scale : 1;
    const float *p = style->ds_from_rounded_p ? kernel->rounded_p : kernel->p;
    for (int64_t j = band.lo; j < band.hi; j++)
        ds[j] = kernel->p[j] == 0
                    ? 0
                    : rc_kernel_dot(dout, kernel->v + j * kernel->v_dim, kernel->v_dim);
    rc_kernel_round_if(kernel, style->rounds_dp, ds + band.lo, keys.count);
    rc_kernel_touch_keys(kernel, RC_AT_DP, *site, keys, ds + band.lo);
    for (int64_t j = band.lo; j < band.hi; j++)
        ds[j] = factor * kernel->cap_derivatives[j] * p[j] * (ds[j] - delta);
    rc_kernel_touch_keys(kernel, RC_AT_DS, *site, keys, ds + band.lo);
    rc_kernel_round_operand(kernel, style->weights != RC_P_EXACT, ds + band.lo, keys.count);
}

static void add_partial(const rc_kernel *kernel, const rc_site *site, rc_tensor tensor,
                        float *partial) {
    bool of_key = rc_tensor_is_per_key(tensor);
    int64_t channels = rc_tensor_channels(kernel->c, tensor);
    rc_kernel_round_if(kernel, kernel->style.rounds_partials, partial, channels);
    rc_kernel_touch(kernel, RC_AT_BLOCK_DQ + (tensor - RC_DQ), site, partial, channels);
    rc_kernel_mix(kernel,
                  rc_kernel_at(kernel, kernel->ranks, tensor, of_key ? site->key_rank : site->rank,
                               of_key ? site->key_row : site->row, site->head),
                  1, partial, 1, channels);
}

static void add_query(const rc_kernel *kernel, const rc_site *site, rc_key_run keys) {
    float q[RC_MAX_HEAD_DIM], dout[RC_MAX_HEAD_DIM], dq[RC_MAX_HEAD_DIM] = {0}, lse;
    const rc_band band = rc_kernel_mask(kernel, site, keys);
    const rc_key_run within = {keys.first + band.lo, band.hi - band.lo};
    rc_kernel_read(kernel, RC_AT_LSE, site, &lse);
    if (within.count == 0 || isinf(lse))
        return;
    rc_kernel_read(kernel, RC_AT_DOUT, site, dout);
    rc_kernel_round_operand(kernel, false, dout, kernel->v_dim);
    rc_kernel_score(kernel, site, keys, band, q);
    find_weights(kernel, site, within, band, lse);
    find_ds(kernel, site, within, band, dout);

    float scale = (float)kernel->c->scale, left = kernel->style.scales_ds_first ? 1 : scale;
    float per_k = scale == 0 ? 0 : left / rc_kernel_k_factor(kernel, site);
    float per_q = scale == 0 ? 0 : left / rc_kernel_q_factor(kernel, site);
    for (int64_t j = band.lo, dim = kernel->dim; site->kernels & RC_IN_DK_DV && j < band.hi; j++) {
        rc_kernel_add_scaled(kernel->dk + j * dim, per_q * kernel->ds[j], q, dim);
        rc_kernel_add_scaled(kernel->dv + j * kernel->v_dim, kernel->rounded_p[j], dout,
                             kernel->v_dim);
    }
    if (!(site->kernels & RC_IN_DQ))
        return;
    for (int64_t j = band.lo; j < band.hi; j++) {
        rc_kernel_add_scaled(dq, per_k * kernel->ds[j], kernel->k + j * kernel->dim, kernel->dim);
        if (j % TERMS_PER_ROUNDING == TERMS_PER_ROUNDING - 1)
            rc_kernel_round_if(kernel, kernel->style.sums != RC_SUMS_WIDE, dq, kernel->dim);
    }
    add_partial(kernel, site, RC_DQ, dq);
}

static void add_head(const rc_kernel *kernel, rc_site site, rc_key_run keys) {
    for (site.row = 0; site.row < kernel->ranks[site.rank].rows; site.row++) {
        if (rc_kernel_reloads_at(kernel, site.row))
            rc_kernel_load_keys(kernel, site, keys);
        add_query(kernel, &site, keys);
        bool rounds = kernel->style.sums != RC_SUMS_WIDE &&
                      site.row % TERMS_PER_ROUNDING == TERMS_PER_ROUNDING - 1;
        rc_kernel_round_if(kernel, rounds, kernel->dk, keys.count * kernel->dim);
        rc_kernel_round_if(kernel, rounds, kernel->dv, keys.count * kernel->v_dim);
    }
}

void rc_kernel_backward(const rc_kernel *kernel, int64_t rank, int64_t kv_head, int64_t turn) {
    rc_site site = {RC_IN_BACKWARD, .rank = rank};
    const rc_key_run keys = rc_kernel_turn(kernel, turn, &site);
    int64_t group = kernel->c->heads / kernel->c->kv_heads;
    unsigned faulty = kernel->fault.kernels & RC_IN_BACKWARD;
    const unsigned kernels[] = {faulty, RC_IN_BACKWARD & ~faulty};
    memset(kernel->dk, 0, keys.count * kernel->dim * sizeof(float));
    memset(kernel->dv, 0, keys.count * kernel->v_dim * sizeof(float));
    for (int i = 0; i < RC_COUNT(kernels); i++) {
        site.kernels = kernels[i];
        for (site.head = kv_head * group; site.kernels && site.head < (kv_head + 1) * group;
             site.head++)
            add_head(kernel, site, keys);
    }
    site.kernels = RC_IN_DK_DV;
    site.head = kv_head * group;
    for (int64_t j = 0; j < keys.count; j++) {
        site.key_row = keys.first + j;
        add_partial(kernel, &site, RC_DK, kernel->dk + j * kernel->dim);
        add_partial(kernel, &site, RC_DV, kernel->dv + j * kernel->v_dim);
    }
}
