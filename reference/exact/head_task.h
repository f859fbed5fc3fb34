/* A head task: one segment and KV head, with the query heads that use both. Tasks share no result,
 * but for a KV head whose query heads have different masks. */
#ifndef RC_EXACT_HEAD_TASK_H
#define RC_EXACT_HEAD_TASK_H

#include "reference/exact/attention.h"
#include "reference/exact/segment.h"

#include <stdatomic.h>

/* OpenBLAS's AVX-512 kernels skip packing for products of up to 10^6 multiply-adds, and then reach
 * 95% of the FMA limit, against 70%. These sizes keep the largest head within that. */
enum { RC_PANEL_QUERIES = RC_EXACT_MAX_QUERIES, RC_TILE_KEYS = 120 };

/* A head task's keys side by side, which the products read faster than the tensors' strided rows.
 */
typedef struct {
    double *k, *v, *dk, *dv; /* [length, pitch] */
    /* Panels add to a tile's dk and dv in their own order. Each draws a ticket there. */
    atomic_int_fast64_t *turns;   /* per key tile: the ticket that is served */
    int64_t *tickets;             /* per key tile: the next to be drawn */
    atomic_int_fast64_t *drawing; /* the panel that draws next */
} rc_head_task_keys;

/* Its queries are cut into panels, numbered from the last queries to the first, which puts the
 * heaviest first, and by head within that. Its keys are cut into tiles. */
typedef struct {
    const rc_case *c;
    const rc_tensors *t;
    const rc_exact_observer *observer;
    const rc_runs *of_query;
    rc_segment segment;
    int64_t queries;
    const int64_t *query_tokens; /* ascending; NULL for all of the segment's */
    int64_t kv_head, first_head, heads;
    rc_head_task_keys keys;
    int64_t panels, key_tiles;
} rc_head_task;

static inline int64_t rc_head_task_length(const rc_head_task *s) {
    return s->segment.keys.hi - s->segment.keys.lo;
}

static inline int64_t rc_head_task_query(const rc_head_task *s, int64_t number) {
    return s->query_tokens ? s->query_tokens[number] : s->segment.queries.lo + number;
}

/* The distance between our own rows of either head size: an odd number of cache lines, so that a
 * column of them spreads over all the cache's sets. */
static inline int64_t rc_head_task_pitch(const rc_case *c) {
    return ((rc_max(c->head_dim, rc_case_v_head_dim(c)) + 7) / 8 | 1) * 8;
}

/* Serves any task of up to `length` tokens. Test the pool before using it. */
rc_head_task_keys rc_head_task_keys_alloc(const rc_case *c, int64_t length, rc_pool *pool);

/* Load every key tile before the first panel, and store every one after the last. */
void rc_head_task_load(const rc_head_task *task, int64_t key_tile);
void rc_head_task_store(const rc_head_task *task, int64_t key_tile);

/* One row of an input. */
const double *rc_head_task_read(const rc_head_task *task, rc_tensor tensor, int64_t token,
                                int64_t head);

/* Writes one row of a result. Other threads see it after the next OpenMP barrier. */
void rc_head_task_write(const rc_head_task *task, rc_tensor tensor, int64_t token, int64_t head,
                        const double *row);

#endif
