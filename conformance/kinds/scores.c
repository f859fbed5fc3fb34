#include "conformance/kinds/scores.h"

#include "conformance/kinds/draw.h"

#include <math.h>
#include <string.h>

/* Channel LIFT of k is the same in all keys. Channel TILT is set in the keys of even ranks. */
enum { LIFT, TILT, OFFSET_CHANNELS };
static const double offset_in_k = 16;

typedef enum { PEAKED, TILTED, RAISED, LOWERED } role;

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
 * much, as it overflows at 709. 0 if fp16 could not hold it. */
static double offset_in_q(const rc_case *c) {
    double size = (c->dtype == RC_FP64 ? 2047 : 511) / (fabs(c->scale) * offset_in_k);
    bool fits = size >= 0x1p-14 && size < 0x1p15 && c->head_dim >= OFFSET_CHANNELS;
    return fits ? copysign(ldexp(1, ilogb(size)), c->scale) : 0;
}

int64_t rc_scores_offset_channels(const rc_case *c) {
    return offset_in_q(c) != 0 ? OFFSET_CHANNELS : 0;
}

static role role_of(const rc_case *c, int64_t token, int64_t head) {
    static const role roles[8] = {PEAKED, PEAKED, PEAKED, PEAKED, TILTED, TILTED, RAISED, LOWERED};
    return roles[rc_draw(c, RC_STREAM_ROLES, token, head, 0).v[0] % 8];
}

/* Returns, for each token, how many earlier ones lie on odd ranks. */
static int64_t *mark_keys(const rc_case *c, const rc_layout *layout, const rc_tensors *whole,
                          rc_pool *pool) {
    int64_t *odd_before = rc_pool_zeros(pool, whole->rows + 1, sizeof *odd_before);
    for (const rc_shard *s = layout->shards; odd_before && s < layout->shards + layout->ranks; s++)
        for (int64_t row = 0; row < s->rows; row++)
            for (int64_t head = 0; s->token[row] != RC_PADDING && head < c->kv_heads; head++) {
                double *k = rc_tensor_at(c, whole, RC_K, s->token[row], head);
                k[LIFT] = offset_in_k;
                k[TILT] = s->rank % 2 ? 0 : offset_in_k;
                odd_before[s->token[row] + 1] = s->rank % 2;
            }
    for (int64_t token = 0; odd_before && token < whole->rows; token++)
        odd_before[token + 1] += odd_before[token];
    return odd_before;
}

/* May say no for a band that wraps round. */
static bool sees_an_odd_rank(rc_seat query, const int64_t *odd_before) {
    rc_band keys = rc_seat_keys(query);
    int64_t first = rc_segment_token(query.segment, keys.lo);
    int64_t last = rc_segment_token(query.segment, keys.hi - 1);
    return last - first == keys.hi - 1 - keys.lo && odd_before[last + 1] > odd_before[first];
}

/* Code that applies the scale in the input type moves a large score by more than 1. So a tilt only
 * lowers keys, and only where others stay; and rows that move as a whole have no gradient. */
static void offset_query(const rc_case *c, const rc_tensors *whole, int64_t token, int64_t head,
                         role kind) {
    double *q = rc_tensor_at(c, whole, RC_Q, token, head), offset = offset_in_q(c);
    q[LIFT] = kind == RAISED ? offset : kind == LOWERED ? -offset : 0;
    q[TILT] = kind == TILTED ? -offset : 0;
    if (q[LIFT] != 0)
        memset(rc_tensor_at(c, whole, RC_DOUT, token, head), 0, c->head_dim * sizeof(double));
}

rc_status rc_scores_peak(const rc_case *c, const rc_layout *layout, const rc_seating *seating,
                         const rc_tensors *whole, rc_error *err) {
    rc_pool pool = {0};
    bool offsets = rc_scores_offset_channels(c) > 0;
    const int64_t *odd_before = offsets ? mark_keys(c, layout, whole, &pool) : NULL;
    if (offsets && !odd_before)
        return RC_OUT_OF_MEMORY(err);
    double calm = calm_gain(c), peaked = gain_for(c, 8, 1, 0x1p8);
#pragma omp parallel for if (whole->rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t token = 0; token < whole->rows; token++)
        for (int64_t head = 0; head < c->heads; head++) {
            role kind = offsets ? role_of(c, token, head) : PEAKED;
            if (kind == TILTED &&
                !sees_an_odd_rank(rc_seating_find(seating, head, token), odd_before))
                kind = PEAKED;
            multiply(c, rc_tensor_at(c, whole, RC_Q, token, head), kind == PEAKED ? peaked : calm);
            if (offsets)
                offset_query(c, whole, token, head, kind);
        }
    rc_pool_free(&pool);
    return RC_OK;
}
