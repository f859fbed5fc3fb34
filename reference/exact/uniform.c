/* With n keys in a row, P is 1 / n, or 1 / (n + exp(sink)), and dS is P dout[0] (v[0] - out[0]). So
 * every result is made of sums over a band of rows, and the band only slides forward. */
#include "reference/exact/uniform.h"

#include "reference/exact/attention.h"
#include "reference/vector.h"

#include <math.h>
#include <string.h>

enum { SUMS = 3 };

/* `lost` holds what each addition rounded off, so that rows which leave the band leave no trace. */
typedef struct {
    double sum[RC_MAX_HEAD_DIM], lost[RC_MAX_HEAD_DIM];
} exact_sum;

typedef struct {
    const rc_case *c;
    const rc_tensors *t;
    const rc_segment *segment;
    int64_t head, kv_head;
    double sink_weight;
    bool q_is_zero, k_is_zero; /* and so are the sums over it */
    rc_band band;
    exact_sum sums[SUMS];
} slider;

static double *row(const slider *s, rc_tensor tensor, int64_t index) {
    return rc_tensor_is_per_key(tensor)
               ? rc_tensor_at(s->c, s->t, tensor, rc_segment_key(s->segment, index), s->kv_head)
               : rc_tensor_at(s->c, s->t, tensor, rc_segment_query(s->segment, index), s->head);
}

static double denominator(const slider *s, int64_t query) {
    rc_band keys = rc_segment_keys(s->segment, query);
    return (double)(keys.hi - keys.lo) + s->sink_weight;
}

RC_VECTORISED static void add(exact_sum *to, double factor, const double *x, int64_t count) {
#pragma omp simd
    for (int64_t c = 0; c < count; c++) {
        double term = factor * x[c], sum = to->sum[c] + term, taken = sum - to->sum[c];
        to->lost[c] += (to->sum[c] - (sum - taken)) + (term - taken);
        to->sum[c] = sum;
    }
}

static double total(const slider *s, int which, int64_t channel) {
    return s->sums[which].sum[channel] + s->sums[which].lost[channel];
}

static void add_key(slider *s, int64_t index, double sign) {
    const double *v = row(s, RC_V, index), *k = row(s, RC_K, index);
    add(&s->sums[0], sign, v, rc_case_v_head_dim(s->c));
    if (s->k_is_zero)
        return;
    add(&s->sums[1], sign * v[0], k, s->c->head_dim);
    add(&s->sums[2], sign, k, s->c->head_dim);
}

static void add_query(slider *s, int64_t index, double sign) {
    const double *dout = row(s, RC_DOUT, index), *q = row(s, RC_Q, index);
    double p = sign / denominator(s, index);
    add(&s->sums[0], p, dout, rc_case_v_head_dim(s->c));
    if (s->q_is_zero)
        return;
    add(&s->sums[1], p * dout[0], q, s->c->head_dim);
    add(&s->sums[2], p * dout[0] * row(s, RC_OUT, index)[0], q, s->c->head_dim);
}

/* Sums start afresh where the band leaves all its rows behind, and at each segment's start. */
static void slide(slider *s, rc_band to, bool first, void (*add_row)(slider *, int64_t, double)) {
    if (first || to.lo >= s->band.hi) {
        size_t bytes = rc_max(s->c->head_dim, rc_case_v_head_dim(s->c)) * sizeof(double);
        s->band = (rc_band){to.lo, to.lo};
        for (exact_sum *sum = s->sums; sum < s->sums + SUMS; sum++) {
            memset(sum->sum, 0, bytes);
            memset(sum->lost, 0, bytes);
        }
    }
    while (s->band.lo < to.lo)
        add_row(s, s->band.lo++, -1);
    while (s->band.hi < to.hi)
        add_row(s, s->band.hi++, 1);
}

static void sum_over_keys(slider *s) {
    for (int64_t i = s->segment->queries.lo; i < s->segment->queries.hi; i++) {
        slide(s, rc_segment_keys(s->segment, i), i == s->segment->queries.lo, add_key);
        double weights = denominator(s, i), p = weights > 0 ? 1 / weights : 0;
        double *out = row(s, RC_OUT, i), *dq = row(s, RC_DQ, i);
        double factor = s->c->scale * p * row(s, RC_DOUT, i)[0], mean = p * total(s, 0, 0);
        *row(s, RC_LSE, i) = log(weights);
        for (int64_t c = 0, dim = rc_case_v_head_dim(s->c); c < dim; c++)
            out[c] = p * total(s, 0, c);
        for (int64_t c = 0, dim = s->c->head_dim; c < dim; c++)
            dq[c] = factor * (total(s, 1, c) - mean * total(s, 2, c));
    }
}

static void sum_over_queries(slider *s) {
    bool adds = s->head % (s->c->heads / s->c->kv_heads) > 0;
    double scale = s->c->scale;
    for (int64_t j = 0; j < s->segment->length; j++) {
        slide(s, rc_segment_queries(s->segment, j), j == 0, add_query);
        double *dk = row(s, RC_DK, j), *dv = row(s, RC_DV, j), v = row(s, RC_V, j)[0];
        for (int64_t c = 0, dim = rc_case_v_head_dim(s->c); c < dim; c++)
            dv[c] = (adds ? dv[c] : 0) + total(s, 0, c);
        for (int64_t c = 0, dim = s->c->head_dim; c < dim; c++)
            dk[c] = (adds ? dk[c] : 0) + scale * (v * total(s, 1, c) - total(s, 2, c));
    }
}

void rc_exact_uniform(const rc_case *c, const rc_seating *seating, const rc_tensors *t,
                      bool q_is_zero, bool k_is_zero) {
    int64_t group = c->heads / c->kv_heads;
#pragma omp parallel for if (t->rows * c->heads * c->head_dim > 1 << 15)
    for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++) {
        slider s = {
            .c = c, .t = t, .kv_head = kv_head, .q_is_zero = q_is_zero, .k_is_zero = k_is_zero};
        for (s.head = kv_head * group; s.head < (kv_head + 1) * group; s.head++) {
            s.sink_weight = t->sinks ? exp(t->sinks[s.head]) : 0;
            bool shifted = s.head >= seating->plain_heads;
            for (int64_t i = 0; i < seating->segment_count[shifted]; i++) {
                s.segment = &seating->segments[shifted][i];
                sum_over_keys(&s);
                sum_over_queries(&s);
            }
        }
    }
    rc_exact_dsinks(c, t, NULL);
}
