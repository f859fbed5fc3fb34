/* Builds tables of runs, one rc_runs to a row, in time and memory that follow the rows and how they
 * differ. All of it lives in a pool; test that before using a table. */
#ifndef RC_PROBLEM_RUN_TABLE_H
#define RC_PROBLEM_RUN_TABLE_H

#include "reference/base/pool.h"
#include "reference/problem/runs.h"

/* Keeps the gaps of successive rows. Start from `rc_gap_store store = {.pool = pool}`. */
typedef struct {
    rc_pool *pool;
    int32_t *kept, *next, *end; /* the last row's gaps start at `kept`, and free room at `next` */
    int64_t size;
} rc_gap_store;

/* The runs between these ascending edges, which it copies as far as the last row lacks them. Empty
 * if the pool runs out. */
rc_runs rc_gap_store_keep(rc_gap_store *store, const int32_t *edges, int32_t count);

/* Makes each row from the one before and its corners: the edges that only one of the two has. */
typedef struct {
    rc_gap_store store;
    int32_t *edges, *merged;
    int32_t count;
    int32_t unchanged; /* inner edges, since the store last took any */
} rc_sweep;

/* For edges from 0 to `columns`. Its own room lives in `scratch`. */
rc_sweep rc_sweep_make(int64_t columns, rc_pool *pool, rc_pool *scratch);

/* The corners may come in any order, and two that are equal cancel. It spoils them. */
rc_runs rc_sweep_next(rc_sweep *sweep, int32_t *corners, int64_t count);

/* Collects corners by row. Those of the row past the last are dropped. */
typedef struct {
    int64_t *ends;
    int32_t *columns; /* NULL while they are only counted */
} rc_corners;

static inline void rc_corners_add(rc_corners *corners, int64_t row, int64_t column) {
    if (corners->columns)
        corners->columns[corners->ends[row]] = (int32_t)column;
    corners->ends[row]++;
}

/* Calls `list` twice, for the same corners. The table has its counts. */
rc_runs *rc_run_table_of_corners(int64_t rows, int64_t columns,
                                 void (*list)(void *context, rc_corners *corners), void *context,
                                 rc_pool *pool);

/* For each column, the rows that hold it. The table has its counts. */
rc_runs *rc_run_table_transpose(const rc_runs *table, int64_t rows, int64_t columns, rc_pool *pool);

/* Sets each row's count. */
void rc_run_table_count(rc_runs *table, int64_t rows);

/* For each row, the total of its columns' values. `before` has the total up to each column. */
void rc_run_table_total(const rc_runs *table, int64_t rows, const int64_t *before, int32_t *totals);

#endif
