/* With n keys in a row, P is 1 / n, or 1 / (n + exp(sink)), and dS is P dout[0] (v[0] - out[0]). So
 * every result is made of sums over a band of rows, and the band only slides forward. */
#include "reference/exact/uniform.h"

#include "reference/exact/attention.h"
#include "reference/exact/sliding.h"

#include <math.h>

enum { SUMS = 3 };

typedef struct {
    const rc_case *c;
    const rc_tensors *t;
    const rc_segment *segment;
    int64_t head, kv_head;
    double sink_weight;
    bool q_is_zero, k_is_zero; /* and so are the sums over it */
    rc_sliding_sum sums[SUMS];
} head_sums;

static double *row(const head_sums *s, rc_tensor tensor, int64_t index) {
    return rc_tensor_is_per_key(tensor)
               ? rc_tensor_at(s->c, s->t, tensor, rc_segment_key(s->segment, index), s->kv_head)
               : rc_tensor_at(s->c, s->t, tensor, rc_segment_query(s->segment, index), s->head);
}

static double denominator(const head_sums *s, int64_t query) {
    rc_band keys = rc_segment_keys(s->segment, query);
    return (double)(keys.hi - keys.lo) + s->sink_weight;
}

static double total(const head_sums *s, int which, int64_t channel) {
    return rc_sliding_sum_at(&s->sums[which], channel);
}

static void clear(void *context) {
    head_sums *s = context;
    for (int i = 0; i < SUMS; i++)
        rc_sliding_sum_clear(&s->sums[i], rc_max(s->c->head_dim, rc_case_v_head_dim(s->c)));
}

static void add_key(void *context, int64_t index, double sign) {
    head_sums *s = context;
    const double *v = row(s, RC_V, index), *k = row(s, RC_K, index);
    rc_sliding_sum_add(&s->sums[0], sign, v, rc_case_v_head_dim(s->c));
    if (s->k_is_zero)
        return;
    rc_sliding_sum_add(&s->sums[1], sign * v[0], k, s->c->head_dim);
    rc_sliding_sum_add(&s->sums[2], sign, k, s->c->head_dim);
}

static void add_query(void *context, int64_t index, double sign) {
    head_sums *s = context;
    const double *dout = row(s, RC_DOUT, index), *q = row(s, RC_Q, index);
    double p = sign / denominator(s, index);
    rc_sliding_sum_add(&s->sums[0], p, dout, rc_case_v_head_dim(s->c));
    if (s->q_is_zero)
        return;
    rc_sliding_sum_add(&s->sums[1], p * dout[0], q, s->c->head_dim);
    rc_sliding_sum_add(&s->sums[2], p * dout[0] * row(s, RC_OUT, index)[0], q, s->c->head_dim);
}

static void sum_over_keys(head_sums *s) {
    rc_slider keys = {clear, add_key, .context = s};
    for (int64_t i = s->segment->queries.lo; i < s->segment->queries.hi; i++) {
        rc_slider_move(&keys, rc_segment_keys(s->segment, i), i == s->segment->queries.lo);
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

static void sum_over_queries(head_sums *s) {
    rc_slider queries = {clear, add_query, .context = s};
    bool adds = s->head % (s->c->heads / s->c->kv_heads) > 0;
    double scale = s->c->scale;
    for (int64_t j = 0; j < s->segment->length; j++) {
        rc_slider_move(&queries, rc_segment_queries(s->segment, j), j == 0);
        double *dk = row(s, RC_DK, j), *dv = row(s, RC_DV, j), v = row(s, RC_V, j)[0];
        for (int64_t c = 0, dim = rc_case_v_head_dim(s->c); c < dim; c++)
            dv[c] = (adds ? dv[c] : 0) + total(s, 0, c);
        for (int64_t c = 0, dim = s->c->head_dim; c < dim; c++)
            dk[c] = (adds ? dk[c] : 0) + scale * (v * total(s, 1, c) - total(s, 2, c));
    }
}

void rc_exact_uniform(const rc_case *c, const rc_mask_index *mask_index, const rc_tensors *t,
                      bool q_is_zero, bool k_is_zero) {
    int64_t group = c->heads / c->kv_heads;
#pragma omp parallel for if (t->rows * c->heads * c->head_dim > 1 << 15)
    for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++) {
        head_sums s = {
            .c = c, .t = t, .kv_head = kv_head, .q_is_zero = q_is_zero, .k_is_zero = k_is_zero};
        for (s.head = kv_head * group; s.head < (kv_head + 1) * group; s.head++) {
            s.sink_weight = t->sinks ? exp(t->sinks[s.head]) : 0;
            bool shifted = s.head >= mask_index->plain_heads;
            for (int64_t i = 0; i < mask_index->segment_count[shifted]; i++) {
                s.segment = &mask_index->segments[shifted][i];
                sum_over_keys(&s);
                sum_over_queries(&s);
            }
        }
    }
    rc_exact_dsinks(c, t, NULL);
}
