/* With n keys in a row, P is 1 / n, or 1 / (n + exp(sink)), and dS is P dout[0] (v[0] - out[0]). So
 * every result is made of sums over a row's runs. */
#include "reference/exact/uniform.h"

#include "reference/exact/attention.h"
#include "reference/exact/sliding.h"

#include <math.h>
#include <string.h>

typedef struct {
    const rc_case *c;
    const rc_tensors *t;
    const rc_runs *of_query;
    int64_t head, kv_head;
    int64_t dim, v_dim;
    double sink_weight;
    bool q_is_zero, k_is_zero; /* and so are the sums over it, which are left out */
} head_sums;

static double *row(const head_sums *s, rc_tensor tensor, int64_t token) {
    return rc_tensor_at(s->c, s->t, tensor, token,
                        rc_tensor_is_per_key(tensor) ? s->kv_head : s->head);
}

static double weight_of(const head_sums *s, int64_t query) {
    double total = s->of_query[query].count + s->sink_weight;
    return total > 0 ? 1 / total : 0;
}

static void scale_into(double *to, double factor, const double *x, int64_t count) {
    for (int64_t c = 0; c < count; c++)
        to[c] = factor * x[c];
}

/* v, v[0] k and k. */
static const double *key_terms(void *context, int64_t key, double *room) {
    const head_sums *s = context;
    const double *v = row(s, RC_V, key), *k = row(s, RC_K, key);
    if (s->k_is_zero)
        return v;
    memcpy(room, v, s->v_dim * sizeof *v);
    scale_into(room + s->v_dim, v[0], k, s->dim);
    memcpy(room + s->v_dim + s->dim, k, s->dim * sizeof *k);
    return room;
}

/* P times each of dout, dout[0] q and dout[0] out[0] q. */
static const double *query_terms(void *context, int64_t query, double *room) {
    const head_sums *s = context;
    const double *dout = row(s, RC_DOUT, query), *q = row(s, RC_Q, query), p = weight_of(s, query);
    scale_into(room, p, dout, s->v_dim);
    if (!s->q_is_zero) {
        scale_into(room + s->v_dim, p * dout[0], q, s->dim);
        scale_into(room + s->v_dim + s->dim, p * dout[0] * row(s, RC_OUT, query)[0], q, s->dim);
    }
    return room;
}

static void solve_query(void *context, int64_t query, const rc_class_sum *sums) {
    const head_sums *s = context;
    const double *of_v = sums->totals, *of_vk = of_v + s->v_dim, *of_k = of_vk + s->dim;
    double p = weight_of(s, query), *dq = row(s, RC_DQ, query);
    double factor = s->c->scale * p * row(s, RC_DOUT, query)[0], mean = p * of_v[0];
    *row(s, RC_LSE, query) = log((double)sums->count + s->sink_weight);
    scale_into(row(s, RC_OUT, query), p, of_v, s->v_dim);
    for (int64_t c = 0, dim = s->dim; c < dim; c++)
        dq[c] = s->k_is_zero ? 0 : factor * (of_vk[c] - mean * of_k[c]);
}

static void solve_key(void *context, int64_t key, const rc_class_sum *sums) {
    const head_sums *s = context;
    const double *of_dout = sums->totals, *of_q = of_dout + s->v_dim, *of_out_q = of_q + s->dim;
    bool adds = s->head % (s->c->heads / s->c->kv_heads) > 0;
    double *dk = row(s, RC_DK, key), *dv = row(s, RC_DV, key), v = row(s, RC_V, key)[0];
    double scale = s->c->scale;
    for (int64_t c = 0, dim = s->v_dim; c < dim; c++)
        dv[c] = (adds ? dv[c] : 0) + of_dout[c];
    for (int64_t c = 0, dim = s->dim; c < dim; c++)
        dk[c] = (adds ? dk[c] : 0) + (s->q_is_zero ? 0 : scale * (v * of_q[c] - of_out_q[c]));
}

static void solve_head(head_sums *s, const rc_mask *mask) {
    const rc_mask_group *group = rc_mask_group_of(mask, s->head);
    s->of_query = group->of_query;
    s->sink_weight = s->t->data[RC_SINKS] ? exp(rc_tensor_doubles(s->t, RC_SINKS)[s->head]) : 0;
    rc_sliding_run(&(rc_sliding){group->of_query, mask->queries, mask->keys,
                                 s->v_dim + (s->k_is_zero ? 0 : 2 * s->dim), 1, NULL, key_terms,
                                 solve_query, s});
    rc_sliding_run(&(rc_sliding){group->of_key, mask->keys, mask->queries,
                                 s->v_dim + (s->q_is_zero ? 0 : 2 * s->dim), 1, NULL, query_terms,
                                 solve_key, s});
}

void rc_exact_uniform(const rc_case *c, const rc_mask *mask, const rc_tensors *t, bool q_is_zero,
                      bool k_is_zero) {
    int64_t group = c->heads / c->kv_heads;
#pragma omp parallel for if (t->rows * c->heads * c->head_dim > 1 << 15)
    for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++) {
        head_sums s = {c,
                       t,
                       .kv_head = kv_head,
                       .dim = c->head_dim,
                       .v_dim = rc_case_v_head_dim(c),
                       .q_is_zero = q_is_zero,
                       .k_is_zero = k_is_zero};
        for (s.head = kv_head * group; s.head < (kv_head + 1) * group; s.head++)
            solve_head(&s, mask);
    }
    rc_exact_dsinks(c, t, NULL);
}
