/* With P = w[a][b] r for a query of class a and a key of class b, and sums over a class's tokens in
 * a row's runs:
 *
 *   out = r sum_b w sum(v)
 *   dq  = scale r sum_b w derivative (dout . sum(v) - delta count) k_b
 *   dv  = sum_a w sum(r dout)
 *   dk  = scale sum_a w derivative (v . sum(r dout) - sum(r delta)) q_a
 */
#include "reference/exact/classes.h"

#include "reference/base/vector.h"
#include "reference/exact/attention.h"

#include <assert.h>
#include <math.h>
#include <string.h>

typedef struct {
    const rc_case *c;
    const rc_tensors *t;
    int64_t v_dim;
    rc_class_table table;
    double *deltas;           /* [tokens] */
    const rc_class_sum *sums; /* of the row in hand */
} class_task;

static void find_classes(const class_task *h, rc_tensor tensor, int64_t head, rc_classes *classes) {
    size_t bytes = h->c->head_dim * sizeof(double);
    classes->count = 0;
    for (int64_t token = 0; token < rc_tensor_rows(h->t, tensor); token++) {
        const double *row = rc_tensor_at(h->c, h->t, tensor, token, head);
        int found = 0;
        while (found < classes->count && memcmp(classes->rows[found], row, bytes) != 0)
            found++;
        assert(found < RC_MOST_CLASSES);
        if (found == classes->count)
            classes->rows[classes->count++] = row;
        classes->of_token[token] = (uint8_t)found;
    }
}

static void score_classes(const rc_case *c, rc_class_table *table) {
    for (int a = 0; a < table->queries.count; a++) {
        table->top[a] = -1;
        for (int b = 0; b < table->keys.count; b++) {
            table->scores[a][b] =
                c->scale * rc_vector_dot(table->queries.rows[a], table->keys.rows[b], c->head_dim);
            table->cap_derivatives[a][b] = 1;
            table->weights[a][b] = 0;
        }
        if (c->softcap > 0)
            rc_vector_cap_f64(table->scores[a], table->cap_derivatives[a], c->softcap,
                              table->keys.count);
    }
}

static const double *key_terms(void *context, int64_t key, double *room) {
    (void)room;
    const class_task *h = context;
    return rc_tensor_at(h->c, h->t, RC_V, key, h->table.kv_head);
}

/* r dout, and then r delta. */
static const double *query_terms(void *context, int64_t query, double *room) {
    const class_task *h = context;
    const double *dout = rc_tensor_at(h->c, h->t, RC_DOUT, query, h->table.head);
    double r = h->table.per_weight[query];
    for (int64_t channel = 0, dim = h->v_dim; channel < dim; channel++)
        room[channel] = r * dout[channel];
    room[h->v_dim] = r * h->deltas[query];
    return room;
}

/* Weights are relative to the largest that the class's first query sees. */
static void weigh_class(class_task *h, int a) {
    rc_class_table *table = &h->table;
    const double *scores = table->scores[a];
    for (int b = 0; b < table->keys.count; b++)
        if (h->sums[b].count > 0 && (table->top[a] < 0 || scores[b] > scores[table->top[a]]))
            table->top[a] = b;
    for (int b = 0; table->top[a] >= 0 && b < table->keys.count; b++)
        table->weights[a][b] = exp(scores[b] - scores[table->top[a]]);
}

static double *zeroed(const class_task *h, rc_tensor tensor, int64_t token, int64_t head) {
    return memset(rc_tensor_at(h->c, h->t, tensor, token, head), 0,
                  rc_tensor_channels(h->c, tensor) * sizeof(double));
}

static void normalise(class_task *h, int64_t token, int a) {
    rc_class_table *table = &h->table;
    double total = 0,
           sink = h->t->data[RC_SINKS] ? rc_tensor_doubles(h->t, RC_SINKS)[table->head] : -INFINITY;
    for (int b = 0; b < table->keys.count; b++)
        total += h->sums[b].count > 0 ? table->weights[a][b] * (double)h->sums[b].count : 0;
    double top = total > 0 ? table->scores[a][table->top[a]] : 0;
    total += total > 0 && h->t->data[RC_SINKS] ? exp(sink - top) : 0;
    table->per_weight[token] = total > 0 ? 1 / total : 0;
    *(double *)rc_tensor_at(h->c, h->t, RC_LSE, token, table->head) =
        total > 0 ? top + log(total) : sink;
}

static void solve_query(void *context, int64_t token, const rc_class_sum *of_keys) {
    class_task *h = context;
    h->sums = of_keys;
    const rc_class_table *table = &h->table;
    int a = table->queries.of_token[token];
    if (table->top[a] < 0)
        weigh_class(h, a);
    normalise(h, token, a);
    const double r = table->per_weight[token], *weights = table->weights[a];
    double *out = zeroed(h, RC_OUT, token, table->head);
    for (int b = 0; b < table->keys.count; b++)
        if (h->sums[b].count > 0)
            rc_vector_blend(out, 1, r * weights[b], h->sums[b].totals, h->v_dim);
    if (!h->t->data[RC_DOUT])
        return;
    const double *dout = rc_tensor_at(h->c, h->t, RC_DOUT, token, table->head);
    double *dq = zeroed(h, RC_DQ, token, table->head), delta = rc_vector_dot(dout, out, h->v_dim);
    h->deltas[token] = delta;
    for (int b = 0; b < table->keys.count; b++) {
        const rc_class_sum *sums = &of_keys[b];
        if (sums->count == 0)
            continue;
        double dp = rc_vector_dot(dout, sums->totals, h->v_dim) - delta * (double)sums->count;
        rc_vector_blend(dq, 1, h->c->scale * r * weights[b] * table->cap_derivatives[a][b] * dp,
                        table->keys.rows[b], h->c->head_dim);
    }
}

static void solve_key(void *context, int64_t token, const rc_class_sum *of_queries) {
    const class_task *h = context;
    const rc_class_table *table = &h->table;
    const rc_case *c = h->c;
    bool first = table->head % (c->heads / c->kv_heads) == 0;
    const double *v = rc_tensor_at(c, h->t, RC_V, token, table->kv_head);
    double *dk = first ? zeroed(h, RC_DK, token, table->kv_head)
                       : rc_tensor_at(c, h->t, RC_DK, token, table->kv_head);
    double *dv = first ? zeroed(h, RC_DV, token, table->kv_head)
                       : rc_tensor_at(c, h->t, RC_DV, token, table->kv_head);
    for (int a = 0, b = table->keys.of_token[token]; a < table->queries.count; a++) {
        const rc_class_sum *sums = &of_queries[a];
        if (sums->count == 0)
            continue;
        double dp = rc_vector_dot(v, sums->totals, h->v_dim) - sums->totals[h->v_dim];
        rc_vector_blend(dv, 1, table->weights[a][b], sums->totals, h->v_dim);
        rc_vector_blend(dk, 1, c->scale * table->weights[a][b] * table->cap_derivatives[a][b] * dp,
                        table->queries.rows[a], c->head_dim);
    }
}

static void solve_head(class_task *h, const rc_mask *mask) {
    const rc_class_table *t = &h->table;
    const rc_mask_group *group = rc_mask_group_of(mask, t->head);
    rc_sliding_run(&(rc_sliding){group->of_query, mask->queries, mask->keys, h->v_dim,
                                 t->keys.count, t->keys.of_token, key_terms, solve_query, h});
    if (h->t->data[RC_DOUT])
        rc_sliding_run(&(rc_sliding){group->of_key, mask->keys, mask->queries, h->v_dim + 1,
                                     t->queries.count, t->queries.of_token, query_terms, solve_key,
                                     h});
}

static void solve_kv_head(class_task *h, const rc_mask *mask, int64_t kv_head,
                          const rc_class_observer *observer) {
    rc_class_table *table = &h->table;
    int64_t group = h->c->heads / h->c->kv_heads;
    table->kv_head = kv_head;
    find_classes(h, RC_K, kv_head, &table->keys);
    for (table->head = kv_head * group; table->head < (kv_head + 1) * group; table->head++) {
        find_classes(h, RC_Q, table->head, &table->queries);
        score_classes(h->c, table);
        solve_head(h, mask);
        observer->head_done(observer->context, table);
    }
}

static class_task *task_in(rc_pool *pool, const rc_case *c, const rc_tensors *t) {
    class_task *h = rc_pool_alloc(pool, 1, sizeof *h);
    if (!h)
        return NULL;
    h->c = c;
    h->t = t;
    h->v_dim = rc_case_v_head_dim(c);
    h->deltas = rc_pool_alloc(pool, t->rows, sizeof(double));
    h->table.per_weight = rc_pool_alloc(pool, t->rows, sizeof(double));
    h->table.queries.of_token = rc_pool_alloc(pool, t->rows, 1);
    h->table.keys.of_token = rc_pool_alloc(pool, t->key_rows, 1);
    return pool->exhausted ? NULL : h;
}

rc_status rc_exact_by_classes(const rc_case *c, const rc_mask *mask, const rc_tensors *t,
                              const rc_class_observer *observer, rc_error *err) {
    bool exhausted = false;
#pragma omp parallel for reduction(| : exhausted) if (t->rows * c->heads * c->head_dim > 1 << 15)
    for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++) {
        rc_pool pool = {0};
        class_task *h = task_in(&pool, c, t);
        if (h)
            solve_kv_head(h, mask, kv_head, observer);
        exhausted |= !h;
        rc_pool_free(&pool);
    }
    if (exhausted)
        return RC_OUT_OF_MEMORY(err);
    rc_exact_dsinks(c, t, NULL);
    return RC_OK;
}
