#include "reference/exact/attention.h"

#include "reference/base/blas.h"
#include "reference/base/integer.h"
#include "reference/exact/panel.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum {
    /* Multiply-adds below which waking or joining other threads costs more than it saves. */
    PARALLEL_WORK = 1 << 19,
    /* Elements of k above which threads share one task, and so one copy of its keys. */
    MOST_SOLO_ELEMENTS = 1 << 20,
};

/* A segment, and those of its queries that are wanted. */
typedef struct {
    rc_segment segment;
    int64_t queries;
    const int64_t *query_tokens;
    double pairs; /* that they cost in one head */
} task;

/* The heads that have one mask. A head task runs on one thread or on all of them,
 * with the same arithmetic either way. */
typedef struct {
    rc_head_task common; /* the fields that all tasks share */
    int64_t first_head, end_head;
    int64_t first_kv_head, kv_heads;
    task *segments; /* longest first */
    int64_t segment_count;
    int64_t shared_tasks; /* the first few, which all threads run together */
    int64_t solo_run;     /* how many of the others a thread takes at a time */
    rc_head_task_keys shared_keys, *solo_keys;
    double **memory; /* per thread */
    atomic_int_fast64_t next_panel;
} head_group;

static rc_head_task task_at(const head_group *h, int64_t index, rc_head_task_keys keys) {
    rc_head_task s = h->common;
    int64_t group = s.c->heads / s.c->kv_heads;
    const task *t = &h->segments[index / h->kv_heads];
    s.segment = t->segment;
    s.queries = t->queries;
    s.query_tokens = t->query_tokens;
    s.kv_head = h->first_kv_head + index % h->kv_heads;
    s.first_head = rc_max(s.kv_head * group, h->first_head);
    s.heads = rc_min((s.kv_head + 1) * group, h->end_head) - s.first_head;
    s.keys = keys;
    s.panels = rc_ceil_div(s.queries, RC_PANEL_QUERIES) * s.heads;
    s.key_tiles = rc_ceil_div(rc_head_task_length(&s), RC_TILE_KEYS);
    return s;
}

static void run_shared(head_group *h, const rc_head_task *s, double *memory) {
    /* Several bundles a thread, so that all threads end together. */
    int64_t bundle = rc_clamp(s->panels / (4 * (int64_t)omp_get_num_threads()), 1, RC_MAX_BUNDLE);
#pragma omp single nowait
    *s->keys.drawing = h->next_panel = 0;
#pragma omp for
    for (int64_t tile = 0; tile < s->key_tiles; tile++)
        rc_head_task_load(s, tile);
    for (int64_t first; (first = atomic_fetch_add(&h->next_panel, bundle)) < s->panels;)
        rc_panels_run(s, first, rc_min(bundle, s->panels - first), memory);
#pragma omp barrier
#pragma omp for
    for (int64_t tile = 0; tile < s->key_tiles; tile++)
        rc_head_task_store(s, tile);
}

static void run_solo(const rc_head_task *s, double *memory) {
    atomic_store_explicit(s->keys.drawing, 0, memory_order_relaxed);
    for (int64_t tile = 0; tile < s->key_tiles; tile++)
        rc_head_task_load(s, tile);
    for (int64_t first = 0; first < s->panels; first += RC_MAX_BUNDLE)
        rc_panels_run(s, first, rc_min(RC_MAX_BUNDLE, s->panels - first), memory);
    for (int64_t tile = 0; tile < s->key_tiles; tile++)
        rc_head_task_store(s, tile);
}

static void run_team(void *context) {
    head_group *h = context;
    int thread = omp_get_thread_num();
    int64_t shared = h->shared_tasks;
    for (int64_t index = 0; index < shared; index++) {
        rc_head_task s = task_at(h, index, h->shared_keys);
        run_shared(h, &s, h->memory[thread]);
    }
#pragma omp for schedule(dynamic, h->solo_run)
    for (int64_t index = shared; index < h->segment_count * h->kv_heads; index++) {
        rc_head_task s = task_at(h, index, h->solo_keys[thread]);
        run_solo(&s, h->memory[thread]);
    }
}

static int64_t length_of(const task *t) {
    return t->segment.keys.hi - t->segment.keys.lo;
}

static int longest_first(const void *left, const void *right) {
    const task *a = left, *b = right;
    return (int)(length_of(a) != length_of(b) ? length_of(b) - length_of(a)
                                              : a->segment.keys.lo - b->segment.keys.lo);
}

/* Of one product, over all the group's heads. */
static double work_of(const head_group *h, const task *t) {
    return t->pairs * (double)((h->end_head - h->first_head) * h->common.c->head_dim);
}

static bool fits_solo(const head_group *h, const task *t) {
    return length_of(t) * h->common.c->head_dim <= MOST_SOLO_ELEMENTS;
}

/* Sharing moves dk and dv between cores, which costs up to a fifth. So a task is shared only if
 * it is long, or if alone on one thread it would keep the others waiting. */
static int64_t count_shared(const head_group *h, double total_work, int threads) {
    int64_t count = 0;
    for (; count < h->segment_count; count++) {
        double work = work_of(h, &h->segments[count]) / (double)h->kv_heads;
        bool unbalances = work > PARALLEL_WORK && work * 4 * threads > total_work;
        if (!unbalances && fits_solo(h, &h->segments[count]))
            break;
    }
    /* One segment's tasks are equal, so whole rounds of them keep nobody waiting. */
    bool has_rounds = count > 0 && fits_solo(h, &h->segments[count - 1]);
    return count * h->kv_heads - (has_rounds ? h->kv_heads / threads * threads : 0);
}

static rc_status run_tasks(head_group *h, rc_pool *pool, rc_error *err) {
    const rc_case *c = h->common.c;
    double work = 0;
    for (int64_t i = 0; i < h->segment_count; i++)
        work += work_of(h, &h->segments[i]);
    int threads = work < PARALLEL_WORK ? 1 : rc_blas_threads();
    h->shared_tasks = count_shared(h, work, threads);
    int64_t first_solo = h->shared_tasks / h->kv_heads;
    task longest_solo = first_solo < h->segment_count ? h->segments[first_solo] : (task){0};
    /* Neighbouring heads are neighbours in memory, but no run may be much of a thread's share. */
    double runs = work / (16.0 * threads) / (work_of(h, &longest_solo) / (double)h->kv_heads + 1);
    h->solo_run = rc_clamp((int64_t)runs, 1, 16);

    h->shared_keys =
        rc_head_task_keys_alloc(c, h->shared_tasks > 0 ? length_of(h->segments) : 0, pool);
    rc_head_task largest = task_at(h, 0, h->shared_keys);
    h->solo_keys = rc_pool_alloc(pool, threads, sizeof *h->solo_keys);
    h->memory = rc_pool_alloc(pool, threads, sizeof *h->memory);
    for (int thread = 0; thread < threads && h->solo_keys && h->memory; thread++) {
        h->solo_keys[thread] = rc_head_task_keys_alloc(c, length_of(&longest_solo), pool);
        h->memory[thread] =
            rc_pool_alloc(pool, rc_panels_memory(&largest, RC_MAX_BUNDLE), sizeof(double));
    }
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    rc_blas_parallel(threads, run_team, h);
    return RC_OK;
}

static rc_status list_tasks(head_group *h, const rc_segment *segments, const bool *chosen,
                            rc_pool *pool, rc_error *err) {
    int64_t *tokens = rc_pool_alloc(pool, chosen ? h->common.t->rows : 0, sizeof *tokens);
    h->segments = rc_pool_alloc(pool, h->segment_count, sizeof *h->segments);
    if (!tokens || !h->segments)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < h->segment_count; i++) {
        task *t = &h->segments[i];
        *t = (task){segments[i], .query_tokens = chosen ? tokens : NULL};
        for (int64_t query = segments[i].queries.lo; query < segments[i].queries.hi; query++)
            if (!chosen || chosen[query]) {
                if (chosen)
                    *tokens++ = query;
                t->queries++;
                t->pairs += (double)rc_runs_reach(&h->common.of_query[query], RC_PANEL_QUERIES) +
                            RC_PANEL_QUERIES;
            }
    }
    qsort(h->segments, h->segment_count, sizeof *h->segments, longest_first);
    return RC_OK;
}

static rc_status run_group(head_group *h, const rc_mask *mask, const bool *chosen, rc_pool *pool,
                           rc_error *err) {
    const rc_case *c = h->common.c;
    const rc_mask_group *masked = rc_mask_group_of(mask, h->first_head);
    int64_t group = c->heads / c->kv_heads;
    h->common.of_query = masked->of_query;
    h->end_head = rc_min(masked->heads.hi - mask->first_head, c->heads);
    h->first_kv_head = h->first_head / group;
    h->kv_heads = rc_ceil_div(h->end_head, group) - h->first_kv_head;
    const rc_segment *segments = rc_segment_list(mask, masked, pool, &h->segment_count);
    if (!segments)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(list_tasks(h, segments, chosen, pool, err));
    return h->segment_count > 0 ? run_tasks(h, pool, err) : RC_OK;
}

double rc_exact_bytes(const rc_case *c, rc_tensors shape) {
    shape.dtype = RC_FP64;
    return 1.5 * rc_tensors_bytes(c, shape);
}

/* A sink is a key whose value is 0, so its dS is -P delta. */
void rc_exact_dsinks(const rc_case *c, const rc_tensors *t, const bool *chosen) {
    for (int64_t head = 0; t->data[RC_SINKS] && t->data[RC_DOUT] && head < c->heads; head++) {
        long double sum = 0;
        for (int64_t token = 0; token < t->rows; token++) {
            if (chosen && !chosen[token])
                continue;
            const double *out = rc_tensor_at(c, t, RC_OUT, token, head),
                         *dout = rc_tensor_at(c, t, RC_DOUT, token, head);
            double delta = 0;
            for (int64_t channel = 0; channel < rc_case_v_head_dim(c); channel++)
                delta += out[channel] * dout[channel];
            sum -= exp(rc_tensor_doubles(t, RC_SINKS)[head] -
                       *(double *)rc_tensor_at(c, t, RC_LSE, token, head)) *
                   delta;
        }
        rc_tensor_doubles(t, RC_DSINKS)[head] = (double)sum;
    }
}

rc_status rc_exact_attention(const rc_case *c, const rc_tensors *t, rc_error *err) {
    rc_pool pool = {0};
    rc_mask mask;
    rc_status status = rc_mask_make(c, &pool, &mask, err);
    if (status == RC_OK)
        status = rc_exact_attention_of(c, &mask, t, NULL, NULL, err);
    rc_pool_free(&pool);
    return status;
}

rc_status rc_exact_attention_of(const rc_case *c, const rc_mask *mask, const rc_tensors *t,
                                const bool *chosen, const rc_exact_observer *observer,
                                rc_error *err) {
    for (int64_t head = 0; head < c->heads;) {
        head_group h = {.common = {.c = c, .t = t, .observer = observer}, .first_head = head};
        rc_pool pool = {0};
        rc_status status = run_group(&h, mask, chosen, &pool, err);
        rc_pool_free(&pool);
        RC_TRY(status);
        head = h.end_head;
    }
    rc_exact_dsinks(c, t, chosen);
    return RC_OK;
}
