#include "reference/problem/run_table.h"

#include "reference/base/integer.h"

#include <stdlib.h>
#include <string.h>

static const rc_runs nothing;

/* A table's size is not known before it is made, so it is held to the memory as it grows. */
static void *grow(rc_pool *pool, int64_t count, size_t size, int64_t so_far) {
    rc_error unheard;
    pool->exhausted |= rc_memory_check((double)(so_far + count) * (double)size, &unheard) != RC_OK;
    return pool->exhausted ? NULL : rc_pool_alloc(pool, count, size);
}

static bool make_room(rc_gap_store *s, int64_t count) {
    if (s->end - s->next >= count)
        return true;
    int64_t room = rc_max(2 * count, rc_max(s->size / 4, 256));
    int32_t *more = grow(s->pool, room, sizeof *more, s->size);
    if (more)
        *s = (rc_gap_store){s->pool, more, more, more + room, s->size + room};
    return more;
}

/* The first `known` inner edges are those that were kept last. */
static rc_runs keep(rc_gap_store *s, const int32_t *edges, int32_t count, int64_t known) {
    if (count <= 2)
        return count == 0 ? nothing : rc_runs_between(edges[0], edges[1]);
    int64_t inner = count - 2, held = s->next - s->kept, same = rc_min(known, held);
    while (same < rc_min(inner, held) && s->kept[same] == edges[same + 1])
        same++;
    if (same < inner && (same < held || s->end - s->kept < inner)) {
        if (!make_room(s, inner))
            return nothing;
        s->kept = s->next;
        same = 0;
    }
    if (same < inner) {
        memcpy(s->next, edges + 1 + same, (inner - same) * sizeof *edges);
        s->next = s->kept + inner;
    }
    return (rc_runs){edges[0], edges[count - 1], (int32_t)(inner / 2), .inner = s->kept};
}

rc_runs rc_gap_store_keep(rc_gap_store *store, const int32_t *edges, int32_t count) {
    return keep(store, edges, count, 0);
}

rc_sweep rc_sweep_make(int64_t columns, rc_pool *pool, rc_pool *scratch) {
    return (rc_sweep){{.pool = pool},
                      .edges = rc_pool_alloc(scratch, columns + 1, sizeof(int32_t)),
                      .merged = rc_pool_alloc(scratch, columns + 1, sizeof(int32_t))};
}

static int ascending(const void *left, const void *right) {
    return *(const int32_t *)left - *(const int32_t *)right;
}

/* Sorts the corners and drops those that cancel. Returns how many are left. */
static int64_t settle(int32_t *corners, int64_t count) {
    int64_t in_order = 1, left = 0;
    while (in_order < count && corners[in_order - 1] <= corners[in_order])
        in_order++;
    if (in_order < count)
        qsort(corners, count, sizeof *corners, ascending);
    for (int64_t i = 0; i < count; i++)
        if (left > 0 && corners[left - 1] == corners[i])
            left--;
        else
            corners[left++] = corners[i];
    return left;
}

/* Rewrites the edges from the first corner on, so a change at the far end costs little. */
static void toggle(rc_sweep *s, const int32_t *corners, int64_t count) {
    int32_t first = rc_edges_up_to(s->edges, s->count, corners[0] - 1), merged = 0;
    for (int64_t i = first, j = 0; i < s->count || j < count;) {
        int32_t edge = i < s->count ? s->edges[i] : INT32_MAX;
        int32_t corner = j < count ? corners[j] : INT32_MAX;
        s->merged[merged] = edge < corner ? edge : corner;
        merged += edge != corner;
        i += edge <= corner;
        j += corner <= edge;
    }
    memcpy(s->edges + first, s->merged, merged * sizeof *s->edges);
    s->count = first + merged;
    s->unchanged = (int32_t)rc_clamp(first - 1, 0, s->unchanged);
}

rc_runs rc_sweep_next(rc_sweep *s, int32_t *corners, int64_t count) {
    count = settle(corners, count);
    /* The near end moves, as that of a window does. */
    if (count >= 2 && s->count >= 2 && corners[1] < s->edges[1] &&
        (corners[0] == s->edges[0] || corners[1] == s->edges[0])) {
        s->edges[0] ^= corners[0] ^ corners[1];
        corners += 2;
        count -= 2;
    }
    if (count > 0)
        toggle(s, corners, count);
    const rc_runs row = keep(&s->store, s->edges, s->count, s->unchanged);
    s->unchanged = 2 * row.gaps;
    return row;
}

/* Leaves each row's corners just before its end. */
static bool collect(rc_corners *corners, int64_t rows, void (*list)(void *, rc_corners *),
                    void *context, rc_pool *scratch) {
    list(context, corners);
    int64_t total = 0;
    for (int64_t row = 0; row <= rows; row++) {
        total += corners->ends[row];
        corners->ends[row] = total - corners->ends[row];
    }
    corners->columns = grow(scratch, total, sizeof *corners->columns, 0);
    if (corners->columns)
        list(context, corners);
    return corners->columns;
}

rc_runs *rc_run_table_of_corners(int64_t rows, int64_t columns,
                                 void (*list)(void *context, rc_corners *corners), void *context,
                                 rc_pool *pool) {
    rc_pool scratch = {0};
    rc_runs *table = rc_pool_alloc(pool, rows, sizeof *table);
    rc_corners corners = {.ends = rc_pool_zeros(&scratch, rows + 1, sizeof(int64_t))};
    rc_sweep sweep = rc_sweep_make(columns, pool, &scratch);
    if (table && !scratch.exhausted && collect(&corners, rows, list, context, &scratch))
        for (int64_t row = 0, first = 0; row < rows && !pool->exhausted;
             first = corners.ends[row++])
            table[row] = rc_sweep_next(&sweep, corners.columns + first, corners.ends[row] - first);
    pool->exhausted |= scratch.exhausted;
    rc_pool_free(&scratch);
    if (!table || pool->exhausted)
        return NULL;
    rc_run_table_count(table, rows);
    return table;
}

typedef struct {
    const rc_runs *table;
    int64_t rows, row;
    rc_corners *corners;
} transposition;

static void add_transposed(void *context, rc_span columns, int sign) {
    (void)sign;
    const transposition *t = context;
    rc_corners_add(t->corners, columns.lo, t->row);
    rc_corners_add(t->corners, columns.hi, t->row);
}

/* A shape has the same corners whichever way it is read. */
static void list_transposed(void *context, rc_corners *corners) {
    transposition t = *(const transposition *)context;
    t.corners = corners;
    for (t.row = 0; t.row <= t.rows; t.row++)
        rc_runs_compare(t.row > 0 ? &t.table[t.row - 1] : &nothing,
                        t.row < t.rows ? &t.table[t.row] : &nothing, add_transposed, &t);
}

rc_runs *rc_run_table_transpose(const rc_runs *table, int64_t rows, int64_t columns,
                                rc_pool *pool) {
    return rc_run_table_of_corners(columns, rows, list_transposed,
                                   &(transposition){table, .rows = rows}, pool);
}

typedef struct {
    const int64_t *before; /* NULL counts each column as 1 */
    int64_t total;
} tally;

static void add_to_tally(void *context, rc_span columns, int sign) {
    tally *t = context;
    t->total += sign * (t->before ? t->before[columns.hi] - t->before[columns.lo]
                                  : columns.hi - columns.lo);
}

/* From the total of the row before, where that spares walking their gaps. */
static int32_t total_of(const rc_runs *table, int64_t row, tally *t) {
    const rc_runs *own = &table[row];
    if (row > 0 && own->gaps > 1 && own->inner == own[-1].inner) {
        rc_runs_compare(own - 1, own, add_to_tally, t);
    } else {
        t->total = 0;
        for (int32_t run = 0; run < rc_runs_number(own); run++)
            add_to_tally(t, rc_runs_at(own, run), 1);
    }
    return (int32_t)t->total;
}

void rc_run_table_count(rc_runs *table, int64_t rows) {
    tally t = {0};
    for (int64_t row = 0; row < rows; row++)
        table[row].count = total_of(table, row, &t);
}

void rc_run_table_total(const rc_runs *table, int64_t rows, const int64_t *before,
                        int32_t *totals) {
    tally t = {.before = before};
    for (int64_t row = 0; row < rows; row++)
        totals[row] = total_of(table, row, &t);
}
