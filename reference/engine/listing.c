#include "reference/engine/listing.h"

#include <assert.h>

enum { MOST_TILE_ROWS = 256 };

/* A rank's keys without its padding, and one row's corners among them. */
typedef struct {
    int32_t *tokens, *rows;
    int32_t count, next; /* `next` is at the end of the last run */
    int32_t *corners;
    int64_t corner_count;
} localiser;

/* Runs come in order, and most lie close together, so the search widens from the last. */
static int32_t first_from(localiser *l, int32_t token) {
    int32_t reach = 1;
    while (l->next < l->count && l->tokens[l->next] < token) {
        int32_t ahead = (int32_t)rc_min(reach, l->count - l->next);
        l->next += l->tokens[l->next + ahead - 1] < token
                       ? ahead
                       : rc_edges_up_to(l->tokens + l->next, ahead, token - 1);
        reach *= 2;
    }
    return l->next;
}

/* Padding ends a sequence, so none lies between two keys of one run. */
static void add_corners(void *context, rc_span tokens, int sign) {
    (void)sign;
    localiser *l = context;
    if (l->next == l->count || tokens.hi <= l->tokens[l->next])
        return;
    int32_t first = first_from(l, tokens.lo), end = first_from(l, tokens.hi);
    if (first < end) {
        l->corners[l->corner_count++] = l->rows[first];
        l->corners[l->corner_count++] = l->rows[end - 1] + 1;
    }
}

static bool fill_table(const rc_runs *of_query, const rc_shard *queries, localiser *l,
                       rc_sweep *sweep, bool until_any, rc_runs *table) {
    const rc_runs nothing = {0}, *before = &nothing;
    for (int64_t row = 0; row < queries->rows; row++) {
        int64_t token = queries->token[row];
        const rc_runs *own = token == RC_PADDING ? &nothing : &of_query[token];
        l->next = 0;
        l->corner_count = 0;
        rc_runs_compare(before, own, add_corners, l);
        table[row] = rc_sweep_next(sweep, l->corners, l->corner_count);
        if (until_any && table[row].lo < table[row].hi)
            return true;
        before = own;
    }
    return false;
}

rc_runs *rc_listing_localise(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                             rc_pool *pool, bool *until_any) {
    rc_runs *table = rc_pool_alloc(pool, queries->rows, sizeof *table);
    rc_sweep sweep = rc_sweep_make(keys->rows, pool, pool);
    localiser l = {rc_pool_alloc(pool, keys->rows, sizeof(int32_t)),
                   rc_pool_alloc(pool, keys->rows, sizeof(int32_t)),
                   .corners = rc_pool_alloc(pool, 2 * keys->rows, sizeof(int32_t))};
    if (pool->exhausted)
        return NULL;
    for (int32_t row = 0; row < keys->rows; row++)
        if (keys->token[row] != RC_PADDING) {
            l.tokens[l.count] = (int32_t)keys->token[row];
            l.rows[l.count++] = row;
        }
    bool any = fill_table(of_query, queries, &l, &sweep, until_any, table);
    if (until_any)
        *until_any = any;
    return pool->exhausted ? NULL : table;
}

rc_status rc_listing_make_room(rc_listing *listing, rc_pool *pool, rc_error *err) {
    int64_t words = rc_listing_cell_words(listing);
    RC_TRY(rc_memory_check((double)words * sizeof(uint32_t), err));
    if (listing->run_count > INT32_MAX)
        return RC_FAIL(err, RC_UNAVAILABLE, "the mask has too many tiles for one block");
    *listing = (rc_listing){listing->tile_rows,
                            rc_pool_alloc(pool, listing->run_count, sizeof(rc_tile_run)),
                            .cells = rc_pool_zeros(pool, words, sizeof(uint32_t))};
    return pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

/* Sets the bits from `lo` to `hi` - 1. */
static void set_bits(uint32_t *words, int32_t lo, int32_t hi) {
    for (int32_t word = lo / 32; 32 * word < hi; word++)
        words[word] |= (UINT32_MAX << rc_max(lo - 32 * word, 0)) &
                       (UINT32_MAX >> rc_max(32 * word + 32 - hi, 0));
}

/* The tile's rows, each with its first run that is not yet wholly listed. */
typedef struct {
    const rc_runs *rows;
    int64_t count;
    int32_t run[MOST_TILE_ROWS];
} tile_rows;

/* Of the columns from `from` on: the first that any row has, or INT32_MAX, and the end of those
 * after it that all have. */
static rc_span next_columns(tile_rows *t, int32_t from) {
    int32_t first = INT32_MAX, last_start = 0, end = INT32_MAX;
    for (int64_t i = 0; i < t->count; i++) {
        const rc_runs *row = &t->rows[i];
        while (t->run[i] < rc_runs_number(row) && rc_runs_at(row, t->run[i]).hi <= from)
            t->run[i]++;
        const rc_span own = t->run[i] < rc_runs_number(row) ? rc_runs_at(row, t->run[i])
                                                            : (rc_span){INT32_MAX, INT32_MAX};
        first = (int32_t)rc_min(first, rc_max(own.lo, from));
        last_start = (int32_t)rc_max(last_start, own.lo);
        end = (int32_t)rc_min(end, own.hi);
    }
    return (rc_span){first, last_start <= first ? end : first};
}

/* Returns the end of the cell's last column that any row has. */
static int32_t fill_cell(const tile_rows *t, int32_t lo, uint32_t *cell) {
    int32_t end = 0;
    for (int64_t i = 0; i < t->count; i++, cell += RC_CELL_WORDS)
        for (int32_t run = t->run[i]; run < rc_runs_number(&t->rows[i]); run++) {
            const rc_span own = rc_runs_at(&t->rows[i], run);
            if (own.lo - lo >= RC_CELL_COLUMNS)
                break;
            int32_t hi = (int32_t)rc_min(own.hi - lo, RC_CELL_COLUMNS);
            set_bits(cell, (int32_t)rc_max(own.lo - lo, 0), hi);
            end = (int32_t)rc_max(end, hi);
        }
    return lo + end;
}

static void append(rc_listing *listing, rc_tile_run run) {
    if (listing->runs)
        listing->runs[listing->run_count] = run;
    listing->run_count++;
}

rc_tile rc_listing_add(rc_listing *listing, const rc_runs *table, int64_t rows, int64_t first,
                       int64_t *columns) {
    assert(listing->tile_rows <= MOST_TILE_ROWS);
    tile_rows t = {table + first, .count = rc_min(listing->tile_rows, rows - first)};
    rc_tile tile = {(int32_t)first, .runs.lo = (int32_t)listing->run_count};
    *columns = 0;
    int32_t done = 0;
    for (rc_span next; (next = next_columns(&t, done)).lo < INT32_MAX;) {
        /* The rows that fill up a short tile see nothing. */
        int32_t cells = t.count == listing->tile_rows ? (next.hi - next.lo) / RC_CELL_COLUMNS : 0;
        done = next.lo + (int32_t)rc_max(cells, 1) * RC_CELL_COLUMNS;
        rc_tile_run run = {next.lo, done, cells > 0 ? RC_NO_CELL : (int32_t)++listing->cell_count};
        if (cells == 0 && listing->cells)
            run.hi = fill_cell(&t, run.lo,
                               listing->cells + run.cell * listing->tile_rows * RC_CELL_WORDS);
        append(listing, run);
        tile.any = (rc_span){*columns == 0 ? run.lo : tile.any.lo, run.hi};
        *columns += run.hi - run.lo;
    }
    if (*columns == 0)
        append(listing, (rc_tile_run){0, 0, 0});
    tile.runs.hi = (int32_t)listing->run_count;
    return tile;
}
