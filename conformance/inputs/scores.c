#include "conformance/inputs/scores.h"

#include "conformance/inputs/draw.h"

#include <math.h>
#include <string.h>

/* Channel LIFT of k is the same in all keys. The next two are set in the keys of even ranks, and of
 * odd. */
enum { LIFT, EVEN, ODD, OFFSET_CHANNELS };
static const double offset_in_k = 16;

/* A tilt lowers the scores of the even ranks' keys, or of the odd ranks'. */
typedef enum { PEAKED, EVEN_LOWERED, ODD_LOWERED, RAISED, LOWERED } role;

/* The power of 2 that brings the scores' spread nearest to `wanted`, within the limits. */
static double gain_for(const rc_case *c, double wanted, double least, double most) {
    double spread = fabs(c->scale) * sqrt((double)c->head_dim);
    return ldexp(1, ilogb(fmin(fmax(M_SQRT2 * wanted / spread, least), most)));
}

static double calm_gain(const rc_case *c) {
    return gain_for(c, 1, 0x1p-20, 1);
}

static void multiply(const rc_case *c, double *row, double gain) {

    for (int64_t channel = 0; channel < c->head_dim; channel++)
        row[channel] *= gain;
    rc_dtype_round(c->dtype, row, c->head_dim);
}

void rc_scores_calm(const rc_case *c, const rc_tensors *whole) {
    double gain = calm_gain(c);
    for (int64_t vector = 0; gain != 1 && vector < whole->rows * c->heads; vector++)
        multiply(c, (double *)whole->data[RC_Q] + vector * c->head_dim, gain);
}

/* The q that moves a score up by 256 to 512, where exp overflows at 88; in fp64, by four times as
 * much, as it overflows at 709. 0 if fp16 could not hold it, or a softcap would flatten it. */
static double offset_in_q(const rc_case *c) {
    double size = (c->dtype == RC_FP64 ? 2047 : 511) / (fabs(c->scale) * offset_in_k);
    bool fits =
        size >= 0x1p-14 && size < 0x1p15 && c->head_dim >= OFFSET_CHANNELS && c->softcap == 0;
    return fits ? copysign(ldexp(1, ilogb(size)), c->scale) : 0;
}

int64_t rc_scores_offset_channels(const rc_case *c) {
    return offset_in_q(c) != 0 ? OFFSET_CHANNELS : 0;
}

static role role_of(const rc_case *c, int64_t token, int64_t head) {
    static const role roles[8] = {PEAKED,       PEAKED,      PEAKED, PEAKED,
                                  EVEN_LOWERED, ODD_LOWERED, RAISED, LOWERED};
    return roles[rc_draw(c, RC_STREAM_ROLES, token, rc_head_number(c, RC_Q, head), 0).v[0] % 8];
}

/* Returns, for each token, how many earlier ones lie on odd ranks. */
static int64_t *mark_keys(const rc_case *c, const rc_layout *layout, const rc_tensors *whole,
                          rc_pool *pool) {
    int64_t *odd_before = rc_pool_zeros(pool, whole->key_rows + 1, sizeof *odd_before);
    for (const rc_shard *s = layout->key_shards;
         odd_before && s < layout->key_shards + layout->ranks; s++)
        for (int64_t row = 0; row < s->rows; row++)
            for (int64_t head = 0; s->token[row] != RC_PADDING && head < c->kv_heads; head++) {
                double *k = rc_tensor_at(c, whole, RC_K, s->token[row], head);
                k[LIFT] = offset_in_k;
                k[EVEN] = s->rank % 2 ? 0 : offset_in_k;
                k[ODD] = offset_in_k - k[EVEN];
                odd_before[s->token[row] + 1] = s->rank % 2;
            }
    for (int64_t token = 0; odd_before && token < whole->key_rows; token++)
        odd_before[token + 1] += odd_before[token];
    return odd_before;
}

/* Whether the query sees a key that its tilt does not lower. Stored inputs have no tilt in a row
 * that wraps. */
static bool keeps_a_key(const rc_mask *mask, int64_t token, int64_t head, role kind,
                        const int32_t *odd_keys) {
    const rc_runs *keys = rc_mask_keys(mask, head, token);
    int64_t odd = odd_keys[rc_mask_row(mask, head, token)];
    return !(mask->wraps && keys->gaps > 0) && (kind == EVEN_LOWERED ? odd > 0 : odd < keys->count);
}

/* Code that applies the scale in the input type moves a large score by more than 1. So a tilt only
 * lowers keys, and only where others stay; and rows that move as a whole have no gradient. */
static void offset_query(const rc_case *c, const rc_tensors *whole, int64_t token, int64_t head,
                         role kind) {
    double *q = rc_tensor_at(c, whole, RC_Q, token, head), offset = offset_in_q(c);
    q[LIFT] = kind == RAISED ? offset : kind == LOWERED ? -offset : 0;
    q[EVEN] = kind == EVEN_LOWERED ? -offset : 0;
    q[ODD] = kind == ODD_LOWERED ? -offset : 0;
    if (kind == RAISED || kind == LOWERED)
        memset(rc_tensor_at(c, whole, RC_DOUT, token, head), 0,
               rc_case_v_head_dim(c) * sizeof(double));
}

rc_status rc_scores_likely_layout(const rc_case *c, rc_pool *pool, rc_layout *layout,
                                  rc_error *err) {
    rc_case in_order = *c;
    in_order.layout = RC_CONTIGUOUS;
    in_order.uneven = RC_SPLIT;
    return c->layout == RC_OWN ? rc_layout_make(&in_order, pool, layout, err) : RC_OK;
}

rc_status rc_scores_peak(const rc_case *c, const rc_layout *layout, const rc_mask *mask,
                         const rc_tensors *whole, rc_pool *scratch, rc_error *err) {
    rc_layout tilted = *layout;
    RC_TRY(rc_scores_likely_layout(c, scratch, &tilted, err));
    bool offsets = rc_scores_offset_channels(c) > 0;
    const int64_t *odd_before = offsets ? mark_keys(c, &tilted, whole, scratch) : NULL;
    const int32_t *odd_keys = odd_before ? rc_mask_totals(mask, odd_before, scratch) : NULL;
    if (offsets && !odd_keys)
        return RC_OUT_OF_MEMORY(err);
    double peaked = gain_for(c, 8, 1, 0x1p8);
    double others = offsets ? calm_gain(c) : fmax(peaked, gain_for(c, c->softcap / 2, 1, 0x1p8));
#pragma omp parallel for if (whole->rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t token = 0; token < whole->rows; token++)
        for (int64_t head = 0; head < c->heads; head++) {
            role kind = role_of(c, token, head);
            if (offsets && (kind == EVEN_LOWERED || kind == ODD_LOWERED) &&
                !keeps_a_key(mask, token, head, kind, odd_keys))
                kind = PEAKED;
            multiply(c, rc_tensor_at(c, whole, RC_Q, token, head),
                     kind == PEAKED ? peaked : others);
            if (offsets)
                offset_query(c, whole, token, head, kind);
        }
    return RC_OK;
}
