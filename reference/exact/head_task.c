#include "reference/exact/head_task.h"

#include "reference/base/integer.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LINE = 8 }; /* doubles in a cache line */

/* Short tasks wait on memory more than they compute. So reads prefetch the next head's row, which
 * the thread's next task will want, and writes of whole lines go round the cache, which spares
 * fetching them first. */

const double *rc_head_task_read(const rc_head_task *task, rc_tensor tensor, int64_t token,
                                int64_t head) {
    const double *row = rc_tensor_at(task->c, task->t, tensor, token, head);
    int64_t dim = rc_tensor_channels(task->c, tensor);
    if (head + 1 < rc_tensor_heads(task->c, tensor))
        for (int64_t c = 0; c < dim; c += LINE)
            __builtin_prefetch(row + dim + c, 0, 2);
    return row;
}

void rc_head_task_write(const rc_head_task *task, rc_tensor tensor, int64_t token, int64_t head,
                        const double *row) {
    double *to = rc_tensor_at(task->c, task->t, tensor, token, head);
    int64_t count = rc_tensor_channels(task->c, tensor);
#ifdef __SSE2__
    if (count % LINE == 0 && (uintptr_t)to % (LINE * sizeof *to) == 0) {
        for (int64_t c = 0; c < count; c += 2)
            _mm_stream_pd(to + c, _mm_loadu_pd(row + c));
        return;
    }
#endif
    memcpy(to, row, count * sizeof *to);
}

rc_head_task_keys rc_head_task_keys_alloc(const rc_case *c, int64_t length, rc_pool *pool) {
    rc_head_task_keys keys = {
        .tickets = rc_pool_alloc(pool, rc_ceil_div(length, RC_TILE_KEYS), sizeof *keys.tickets),
        .drawing = rc_pool_zeros(pool, 1, sizeof *keys.drawing),
        .turns = rc_pool_alloc(pool, rc_ceil_div(length, RC_TILE_KEYS), sizeof *keys.turns),
    };
    double **rows[] = {&keys.k, &keys.v, &keys.dk, &keys.dv};
    for (int i = 0; i < RC_COUNT(rows); i++)
        *rows[i] = rc_pool_alloc(pool, length * rc_head_task_pitch(c), sizeof(double));
    return keys;
}

void rc_head_task_load(const rc_head_task *task, int64_t key_tile) {
    const rc_head_task_keys *keys = &task->keys;
    int64_t pitch = rc_head_task_pitch(task->c), first = key_tile * RC_TILE_KEYS;
    int64_t end = rc_min(first + RC_TILE_KEYS, rc_head_task_length(task));
    for (int64_t j = first; j < end; j++) {
        memcpy(keys->k + j * pitch,
               rc_head_task_read(task, RC_K, task->segment.keys.lo + j, task->kv_head),
               task->c->head_dim * sizeof(double));
        memcpy(keys->v + j * pitch,
               rc_head_task_read(task, RC_V, task->segment.keys.lo + j, task->kv_head),
               rc_case_v_head_dim(task->c) * sizeof(double));
    }
    memset(keys->dk + first * pitch, 0, (end - first) * pitch * sizeof(double));
    memset(keys->dv + first * pitch, 0, (end - first) * pitch * sizeof(double));
    atomic_init(&keys->turns[key_tile], 0);
    keys->tickets[key_tile] = 0;
}

void rc_head_task_store(const rc_head_task *task, int64_t key_tile) {
    if (!task->t->data[RC_DOUT])
        return;
    /* Earlier heads of this KV head, under another mask, have run already. */
    bool adds = task->first_head != task->kv_head * (task->c->heads / task->c->kv_heads);
    const rc_head_task_keys *keys = &task->keys;
    int64_t pitch = rc_head_task_pitch(task->c), first = key_tile * RC_TILE_KEYS;
    for (int64_t j = first; j < rc_min(first + RC_TILE_KEYS, rc_head_task_length(task)); j++) {
        for (rc_tensor tensor = RC_DK; tensor <= RC_DV; tensor++) {
            double *sum = (tensor == RC_DK ? keys->dk : keys->dv) + j * pitch;
            const double *earlier =
                rc_tensor_at(task->c, task->t, tensor, task->segment.keys.lo + j, task->kv_head);
            for (int64_t c = 0; adds && c < rc_tensor_channels(task->c, tensor); c++)
                sum[c] += earlier[c];
            rc_head_task_write(task, tensor, task->segment.keys.lo + j, task->kv_head, sum);
        }
    }
}
