/* From one query and a block of keys to their weights. */
#include "conformance/faults/simulated/kernel.h"

#include <math.h>
#include <string.h>

static const float finite_mask_value = -5e4F;

rc_band rc_kernel_mask(const rc_kernel *kernel, const rc_site *site, rc_key_run keys) {
    int64_t token = kernel->layout->shards[site->rank].token[site->row];
    if (token == RC_PADDING)
        return (rc_band){0, 0};
    const int64_t *key = kernel->layout->key_shards[site->key_rank].token + keys.first;
    for (int64_t j = 0; j < keys.count; j++)
        kernel->seen[j] =
            (float)(key[j] != RC_PADDING && rc_mask_sees(kernel->mask, site->head, token, key[j]));
    rc_kernel_touch_keys(kernel, RC_AT_MASK, *site, keys, kernel->seen);
    rc_band band = {0, keys.count};
    if (kernel->style.finite_mask)
        return band;
    while (band.lo < band.hi && kernel->seen[band.lo] == 0)
        band.lo++;
    while (band.lo < band.hi && kernel->seen[band.hi - 1] == 0)
        band.hi--;
    int64_t tile = rc_max(kernel->style.tile, 1);
    return band.lo == band.hi
               ? band
               : (rc_band){band.lo / tile * tile, rc_min(rc_round_up(band.hi, tile), keys.count)};
}

static float capped(const rc_kernel *kernel, float score, float *cap_derivative) {
    bool narrow = kernel->style.scores == RC_SCORES_INPUT;
    float cap = (float)kernel->c->softcap, t = score / cap;
    rc_kernel_round_if(kernel, narrow, &t, 1);
    t = tanhf(t);
    if (kernel->style.exp == RC_EXP_CUBIC && kernel->c->dtype != RC_FP32)
        t *= 1 - 0x1p-12F * (1 + cosf(50 * t)) * (1 - t * t);
    rc_kernel_round_if(kernel, narrow, &t, 1);
    *cap_derivative = 1 - t * t;
    score = cap * t;
    rc_kernel_round_if(kernel, narrow, &score, 1);
    return score;
}

void rc_kernel_score(const rc_kernel *kernel, const rc_site *site, rc_key_run keys, rc_band band,
                     float *q) {
    const rc_style *style = &kernel->style;
    float factor = rc_kernel_q_factor(kernel, site),
          carried = factor * rc_kernel_k_factor(kernel, site);
    float rest = carried == 0 ? 1 : (float)kernel->c->scale / carried;
    float *scores = kernel->scores + band.lo, *cap_derivatives = kernel->cap_derivatives + band.lo;
    keys = (rc_key_run){keys.first + band.lo, band.hi - band.lo};
    rc_kernel_read(kernel, RC_AT_Q, site, q);
    rc_kernel_round_if(kernel, style->scaling == RC_SCALE_Q_BY_ROUNDED, &factor, 1);
    rc_kernel_multiply(q, factor, kernel->dim);
    rc_kernel_round_operand(kernel, factor != 1, q, kernel->dim);
    for (int64_t j = 0; j < keys.count; j++) {
        scores[j] = rc_kernel_dot(q, kernel->k + (band.lo + j) * kernel->dim, kernel->dim);
        cap_derivatives[j] = 1;
    }
    rc_kernel_touch_keys(kernel, RC_AT_PRODUCTS, *site, keys, scores);
    bool narrow = style->scores == RC_SCORES_INPUT;
    bool caps_first = rc_kernel_fault_strikes(&kernel->fault, RC_AT_CAP_BEFORE_SCALE, site, false);
    rc_kernel_round_if(kernel, narrow, scores, keys.count);
    rc_kernel_multiply(scores, caps_first ? 1 : rest, keys.count);
    rc_kernel_round_if(kernel, narrow, scores, keys.count);
    for (int64_t j = 0; kernel->c->softcap > 0 && j < keys.count; j++)
        scores[j] = capped(kernel, scores[j], &cap_derivatives[j]) * (caps_first ? rest : 1);
    rc_kernel_touch_keys(kernel, RC_AT_SCORES, *site, keys, scores);
}

float rc_kernel_masked(const rc_kernel *kernel, const rc_site *site, int64_t index) {
    if (kernel->seen[index] != 0)
        return kernel->scores[index];
    if (kernel->fault.quantity == RC_AT_CAP_AFTER_MASK &&
        rc_kernel_fault_strikes(&kernel->fault, RC_AT_CAP_AFTER_MASK, site, false)) {
        kernel->cap_derivatives[index] = 0;
        return -(float)kernel->c->softcap;
    }
    return kernel->style.finite_mask ? finite_mask_value : -INFINITY;
}

/* Good to 1e-4. It stops at the smallest exponent, and never gives 0. */
static float cubic_exp(float x) {
    float octaves = fmaxf(x * (float)M_LOG2E, -120), whole = floorf(octaves), f = octaves - whole;
    return ldexpf(1 + f * (0.69511F + f * (0.22765F + f * 0.07707F)), (int)fminf(whole, 200));
}

static float poor_exp(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return expf(x) * (1 + (float)((int32_t)(bits * 2654435761U) >> 27) * 1.25F * 0x1p-24F);
}

void rc_kernel_exp(const rc_kernel *kernel, float *x, float shift, int64_t count) {
    bool cubic = kernel->style.exp == RC_EXP_CUBIC && kernel->c->dtype != RC_FP32;
    for (int64_t j = 0; j < count; j++)
        x[j] = x[j] <= finite_mask_value && shift > finite_mask_value ? 0
               : cubic                                                ? cubic_exp(x[j] - shift)
               : kernel->style.exp == RC_EXP_POOR                     ? poor_exp(x[j] - shift)
                                                                      : expf(x[j] - shift);
}
