#include "reference/exact/panel.h"

#include "reference/base/blas.h"
#include "reference/base/integer.h"
#include "reference/base/vector.h"
#include "reference/exact/pieces.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <sched.h>
#include <string.h>

enum {
    LANES = 8,
    CACHED_KEYS = 32768, /* 8 MiB a panel */
};

static const int64_t tile_elements = (int64_t)RC_PANEL_QUERIES * RC_TILE_KEYS;

/* Tiles are [keys, width], so that the softmax runs along vectors of queries, and so that no
 * product has a transposed B. */
typedef struct {
    const rc_head_task *task;
    int64_t dim, v_dim, pitch, head;
    int64_t queries;
    int64_t width; /* `queries` and some idle ones, whose q and dout are 0 */
    int64_t tokens[RC_PANEL_QUERIES];
    rc_piece *pieces;
    int64_t piece_count;
    double max[RC_PANEL_QUERIES], total[RC_PANEL_QUERIES], delta[RC_PANEL_QUERIES];

    double *q, *q_transposed; /* times the scale */
    double *dout, *dout_transposed;
    double *sum; /* out in the forward, dq in the backward */
    double *cache;
    double *p, *ds, *cap_derivative; /* one tile each, shared by the bundle */
} panel;

typedef struct {
    const rc_piece *piece;
    int64_t first, keys;
    bool follows; /* another of the panel's */
    double *p;
    double *max; /* of the scores up to this tile, which p is relative to; NULL if not cached */
} tile;

/* The backward needs a softcap's derivative, and so the scores themselves. */
static int64_t cached_tiles(const rc_head_task *task) {
    return task->c->softcap > 0 ? 0 : rc_min(task->key_tiles, CACHED_KEYS / RC_TILE_KEYS);
}

/* In whole cache lines, for the pieces and then for their bits. */
static int64_t piece_memory(const rc_head_task *task) {
    return rc_round_up(task->key_tiles * (int64_t)(sizeof(rc_piece) / sizeof(double)), LANES);
}

static int64_t mask_memory(const rc_head_task *task) {
    return piece_memory(task) + rc_round_up(rc_head_task_length(task) / 2 + 1, LANES);
}

static int64_t panel_memory(const rc_head_task *task) {
    return RC_PANEL_QUERIES *
               (5 * rc_head_task_pitch(task->c) + cached_tiles(task) * (RC_TILE_KEYS + 1)) +
           mask_memory(task);
}

int64_t rc_panels_memory(const rc_head_task *task, int64_t count) {
    return 3 * tile_elements + count * panel_memory(task);
}

static void place_panel(panel *p, const rc_head_task *task, int64_t index, int64_t slot,
                        double *memory) {
    p->task = task;
    p->dim = task->c->head_dim;
    p->pitch = rc_head_task_pitch(task->c);
    p->head = task->first_head + index % task->heads;
    p->v_dim = rc_case_v_head_dim(task->c);
    int64_t first = (task->panels - 1 - index) / task->heads * RC_PANEL_QUERIES;
    p->queries = rc_min(RC_PANEL_QUERIES, task->queries - first);
    p->width = rc_round_up(p->queries, LANES);
    assert(p->queries > 0 && p->width > 0);
    for (int64_t i = 0; i < p->queries; i++)
        p->tokens[i] = rc_head_task_query(task, first + i);
    double *of_mask = memory + rc_panels_memory(task, slot + 1) - mask_memory(task);
    p->pieces = (rc_piece *)of_mask;
    p->piece_count = rc_pieces_list(task, p->tokens, p->queries, p->pieces,
                                    (uint32_t *)(of_mask + piece_memory(task)));

    p->p = memory;
    p->ds = memory + tile_elements;
    p->cap_derivative = memory + 2 * tile_elements;
    double **matrices[] = {&p->q,   &p->q_transposed, &p->dout, &p->dout_transposed,
                           &p->sum, &p->cache};
    for (int i = 0; i < RC_COUNT(matrices); i++)
        *matrices[i] = memory + rc_panels_memory(task, slot) + i * p->pitch * RC_PANEL_QUERIES;
}

static tile tile_at(const panel *p, int64_t number) {
    const rc_piece *piece = &p->pieces[number];
    tile t = {piece, piece->first, piece->keys, number > 0, .p = p->p};
    if (number < cached_tiles(p->task)) {
        t.max = p->cache + number * (RC_TILE_KEYS + 1) * p->width;
        assert(t.max);
        t.p = t.max + p->width;
    }
    return t;
}

RC_VECTORISED static void load_queries(const panel *p, rc_tensor tensor, double factor,
                                       double *rows, double *transposed) {
    int64_t dim = rc_tensor_channels(p->task->c, tensor), pitch = p->pitch, width = p->width;
    for (int64_t i = 0; i < p->queries; i++) {
        const double *from = rc_head_task_read(p->task, tensor, p->tokens[i], p->head);
        for (int64_t c = 0; c < dim; c++)
            rows[i * pitch + c] = factor * from[c];
    }
    memset(rows + p->queries * pitch, 0, (width - p->queries) * pitch * sizeof(double));
    for (int64_t first = 0; first < width; first += LANES)
        for (int64_t c = 0; c < dim; c++)
            for (int64_t i = first; i < first + LANES; i++)
                transposed[c * width + i] = rows[i * pitch + c];
}

/* result[keys, width] = key_rows . query_columns: the scores, or dP. */
static void pair_products(const panel *p, tile t, int64_t dim, const double *key_rows,
                          const double *query_columns, double *result) {
    rc_blas_product_f64(
        (rc_product){t.keys, p->width, dim, .a = {key_rows + t.first * p->pitch, p->pitch, false},
                     .b = {query_columns, p->width, false}, .c = result, .c_stride = p->width});
}

/* The panel's sum gains weights' . key_rows: P V, or dS K. */
static void sum_over_keys(const panel *p, tile t, int64_t dim, const double *weights,
                          const double *key_rows) {
    rc_blas_product_f64((rc_product){p->queries, dim, t.keys, .a = {weights, p->width, true},
                                     .b = {key_rows + t.first * p->pitch, p->pitch, false},
                                     .c = p->sum, .c_stride = p->pitch, .accumulate = t.follows});
}

/* key_sums gains weights . query_rows: dv, or dk. */
static void sum_over_queries(const panel *p, tile t, int64_t dim, const double *weights,
                             const double *query_rows, double *key_sums) {
    rc_blas_product_f64((rc_product){t.keys, dim, p->queries, .a = {weights, p->width, false},
                                     .b = {query_rows, p->pitch, false},
                                     .c = key_sums + t.first * p->pitch, .c_stride = p->pitch,
                                     .accumulate = true});
}

/* Leaves the scores in p->p. */
RC_VECTORISED static void masked_scores(const panel *p, tile t) {
    pair_products(p, t, p->dim, p->task->keys.k, p->q_transposed, p->p);
    if (p->task->c->softcap > 0)
        rc_vector_cap_f64(p->p, p->cap_derivative, p->task->c->softcap, t.keys * p->width);
    for (int64_t j = 0, width = p->width; t.piece->seen && j < t.keys; j++) {
        double *row = p->p + j * width;
        uint64_t seen = t.piece->seen[j];
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            row[i] = seen >> i & 1 ? row[i] : -INFINITY;
    }
}

/* t.p = exp(scores - max) */
RC_VECTORISED static void exponentiate(const panel *p, tile t) {
    int64_t width = p->width;
    double *scores = p->p;
    for (int64_t j = 0; j < t.keys; j++)
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            scores[j * width + i] -= p->max[i];
    rc_vector_exp_f64(t.p, scores, t.keys * width);
}

/* Turns scores into weights, and brings the sums so far to the new maximum. */
RC_VECTORISED static void update_softmax(panel *p, tile t) {
    int64_t width = p->width, dim = p->v_dim, pitch = p->pitch;
    const double *scores = p->p;
    double decay[RC_PANEL_QUERIES];
    memcpy(decay, p->max, width * sizeof(double));
    for (int64_t j = 0; j < t.keys; j++)
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            p->max[i] = scores[j * width + i] > p->max[i] ? scores[j * width + i] : p->max[i];
    exponentiate(p, t);
    for (int64_t i = 0; i < width; i++)
        decay[i] -= p->max[i];
    rc_vector_exp_f64(decay, decay, width);

    double total[RC_PANEL_QUERIES] = {0};
    for (int64_t j = 0; j < t.keys; j++)
        for (int64_t i = 0; i < width; i++)
            total[i] += t.p[j * width + i];
    for (int64_t i = 0; i < width; i++)
        p->total[i] = p->total[i] * decay[i] + total[i];
    for (int64_t i = 0; i < p->queries && t.follows; i++)
        if (decay[i] != 1)
            for (int64_t c = 0; c < dim; c++)
                p->sum[i * pitch + c] *= decay[i];
}

static void begin_forward(panel *p) {
    load_queries(p, RC_Q, p->task->c->scale, p->q, p->q_transposed);
    const double *sinks = p->task->t->data[RC_SINKS];
    for (int64_t i = 0; i < p->width; i++) {
        /* Finite, so that a query which has seen nothing yet does not subtract -inf from -inf. */
        p->max[i] = sinks ? sinks[p->head] : -DBL_MAX;
        p->total[i] = sinks ? 1 : 0;
    }
    if (p->piece_count == 0)
        memset(p->sum, 0, p->queries * p->pitch * sizeof(double));
}

static void forward_tile(panel *p, tile t) {
    masked_scores(p, t);
    update_softmax(p, t);
    sum_over_keys(p, t, p->v_dim, t.p, p->task->keys.v);
    if (t.max)
        memcpy(t.max, p->max, p->width * sizeof(double));
}

/* Multiplies one query's sum by `factor`, and writes it as its row of the tensor. */
RC_VECTORISED static void write_sum(const panel *p, int64_t query, rc_tensor tensor,
                                    double factor) {
    double *sum = p->sum + query * p->pitch;
    for (int64_t c = 0, dim = rc_tensor_channels(p->task->c, tensor); c < dim; c++)
        sum[c] *= factor;
    rc_head_task_write(p->task, tensor, p->tokens[query], p->head, sum);
}

static void end_forward(const panel *p) {
    for (int64_t i = 0; i < p->queries; i++) {
        double lse = p->max[i] + log(p->total[i]);
        write_sum(p, i, RC_OUT, p->total[i] > 0 ? 1 / p->total[i] : 0);
        rc_head_task_write(p->task, RC_LSE, p->tokens[i], p->head, &lse);
    }
}

/* Leaves the softmax's final weights in p->p. */
RC_VECTORISED static void final_weights(const panel *p, tile t) {
    int64_t width = p->width;
    double factor[RC_PANEL_QUERIES] = {0}, *weights = p->p;
    if (!t.max) {
        masked_scores(p, t);
        exponentiate(p, t);
    }
    for (int64_t i = 0; t.max && i < width; i++)
        factor[i] = t.max[i] - p->max[i];
    rc_vector_exp_f64(factor, factor, width);
    for (int64_t i = 0; i < width; i++)
        factor[i] = i < p->queries && p->total[i] > 0 ? factor[i] / p->total[i] : 0;
    for (int64_t j = 0; j < t.keys; j++)
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            weights[j * width + i] = t.p[j * width + i] * factor[i];
}

static void show(const panel *p, tile t, void (*watch)(void *, const rc_exact_tile *)) {
    const rc_exact_tile shown = {
        p->head,  p->queries, t.keys, p->tokens, p->task->segment.keys.lo + t.first,
        p->width, p->p,       p->ds};
    watch(p->task->observer->context, &shown);
}

static void show_weights(panel *p, tile t) {
    final_weights(p, t);
    show(p, t, p->task->observer->weights);
}

RC_VECTORISED static void begin_backward(panel *p) {
    load_queries(p, RC_DOUT, 1, p->dout, p->dout_transposed);
    memset(p->delta, 0, p->width * sizeof(double));
    for (int64_t i = 0, dim = p->v_dim, pitch = p->pitch; i < p->queries; i++) {
        double delta = 0;
#pragma omp simd reduction(+ : delta)
        for (int64_t c = 0; c < dim; c++)
            delta += p->dout[i * pitch + c] * p->sum[i * pitch + c];
        p->delta[i] = delta;
    }
}

/* dS = P (dP - delta) */
RC_VECTORISED static void score_gradients(const panel *p, tile t) {
    int64_t width = p->width;
    double *ds = p->ds, *weights = p->p;
    pair_products(p, t, p->v_dim, p->task->keys.v, p->dout_transposed, ds);
    for (int64_t j = 0; j < t.keys; j++)
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            ds[j * width + i] = weights[j * width + i] * (ds[j * width + i] - p->delta[i]);
}

static void backward_tile(panel *p, tile t) {
    const rc_head_task_keys *keys = &p->task->keys;
    final_weights(p, t);
    score_gradients(p, t);
    double *ds = p->task->c->softcap > 0 ? p->cap_derivative : p->ds;
    for (int64_t i = 0; ds != p->ds && i < t.keys * p->width; i++)
        ds[i] *= p->ds[i];
    sum_over_keys(p, t, p->dim, ds, keys->k);

    while (atomic_load_explicit(&keys->turns[t.piece->tile], memory_order_acquire) !=
           t.piece->ticket)
        sched_yield();
    sum_over_queries(p, t, p->v_dim, p->p, p->dout, keys->dv);
    sum_over_queries(p, t, p->dim, ds, p->q, keys->dk);
    if (p->task->observer)
        show(p, t, p->task->observer->gradients);
    atomic_store_explicit(&keys->turns[t.piece->tile], t.piece->ticket + 1, memory_order_release);
}

static void end_backward(const panel *p) {
    for (int64_t i = 0; i < p->queries; i++)
        write_sum(p, i, RC_DQ, p->task->c->scale);
}

/* By tile, and by panel within that. */
static void for_each_tile(panel *panels, int64_t count, void (*work)(panel *p, tile t)) {
    int64_t done[RC_MAX_BUNDLE] = {0};
    for (;;) {
        int64_t next = -1, lowest = INT64_MAX;
        for (int64_t i = 0; i < count; i++)
            if (done[i] < panels[i].piece_count && panels[i].pieces[done[i]].tile < lowest) {
                lowest = panels[i].pieces[done[i]].tile;
                next = i;
            }
        if (next < 0)
            return;
        work(&panels[next], tile_at(&panels[next], done[next]++));
    }
}

static void draw_tickets(const rc_head_task_keys *keys, int64_t first, const panel *panels,
                         int64_t count) {
    while (atomic_load_explicit(keys->drawing, memory_order_acquire) != first)
        sched_yield();
    for (const panel *p = panels; p < panels + count; p++)
        for (rc_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++)
            piece->ticket = keys->tickets[piece->tile]++;
    atomic_store_explicit(keys->drawing, first + count, memory_order_release);
}

void rc_panels_run(const rc_head_task *task, int64_t first, int64_t count, double *memory) {
    assert(count >= 1 && count <= RC_MAX_BUNDLE);
    panel panels[RC_MAX_BUNDLE];
    for (int64_t i = 0; i < count; i++)
        place_panel(&panels[i], task, first + i, i, memory);
    draw_tickets(&task->keys, first, panels, count);
    for (int64_t i = 0; i < count; i++)
        begin_forward(&panels[i]);
    for_each_tile(panels, count, forward_tile);
    for (int64_t i = 0; i < count; i++)
        end_forward(&panels[i]);
    if (task->observer)
        for_each_tile(panels, count, show_weights);
    if (!task->t->data[RC_DOUT])
        return;
    for (int64_t i = 0; i < count; i++)
        begin_backward(&panels[i]);
    for_each_tile(panels, count, backward_tile);
    for (int64_t i = 0; i < count; i++)
        end_backward(&panels[i]);
}
