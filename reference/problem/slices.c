#include "reference/problem/slices.h"

#include "reference/base/integer.h"

#include <inttypes.h>
#include <stdlib.h>

/* The queries that see some key. */
static rc_band busy_queries(const rc_slice *s) {
    int64_t excess = (s->q.hi - s->q.lo) - (s->k.hi - s->k.lo);
    rc_band rows = {s->q.lo + (s->type & RC_SLICE_CAUSAL ? rc_max(excess, 0) : 0),
                    s->q.hi - (s->type & RC_SLICE_INV_CAUSAL ? rc_max(excess, 0) : 0)};
    bool none = s->k.lo == s->k.hi || (s->type == RC_SLICE_BI_CAUSAL && excess > 0);
    return none ? (rc_band){0, 0} : rows;
}

static rc_band keys_at(const rc_slice *s, int64_t query) {
    return (rc_band){s->k.lo + (s->type & RC_SLICE_INV_CAUSAL ? query - s->q.lo : 0),
                     s->k.hi - (s->type & RC_SLICE_CAUSAL ? s->q.hi - 1 - query : 0)};
}

static rc_band queries_in_head(const rc_case *c, const rc_slice *s, int64_t head) {
    const rc_band heads = rc_slice_heads(c, s);
    return heads.lo <= head && head < heads.hi ? busy_queries(s) : (rc_band){0, 0};
}

/* The slices of one head. */
typedef struct {
    const rc_case *c;
    int64_t head;
    int64_t *growth; /* [queries + 1]: in the sum of the slices' widths, from the row before */
} outline;

/* A side of a slice that stays at one key over some rows. `sign` is -1 for a left side. */
static void add_side(const outline *o, rc_corners *corners, rc_band rows, int64_t key, int sign) {
    rc_corners_add(corners, rows.lo, key);
    rc_corners_add(corners, rows.hi, key);
    if (corners->columns) {
        o->growth[rows.lo] += sign * key;
        o->growth[rows.hi] -= sign * key;
    }
}

/* Where two slices meet, their corners cancel, so a shape costs the same however it was cut up. */
static void list_corners(void *context, rc_corners *corners) {
    const outline *o = context;
    for (const rc_slice *s = o->c->slices; s < o->c->slices + o->c->slice_count; s++) {
        const rc_band rows = queries_in_head(o->c, s, o->head);
        int64_t left_step = s->type & RC_SLICE_INV_CAUSAL ? 1 : rows.hi - rows.lo;
        int64_t right_step = s->type & RC_SLICE_CAUSAL ? 1 : rows.hi - rows.lo;
        for (int64_t row = rows.lo; row < rows.hi; row += left_step)
            add_side(o, corners, (rc_band){row, row + left_step}, keys_at(s, row).lo, -1);
        for (int64_t row = rows.lo; row < rows.hi; row += right_step)
            add_side(o, corners, (rc_band){row, row + right_step}, keys_at(s, row).hi, 1);
    }
}

typedef struct {
    rc_band keys;
    int64_t slice;
} crossing;

static int by_first_key(const void *left, const void *right) {
    const crossing *a = left, *b = right;
    return (int)(a->keys.lo != b->keys.lo ? a->keys.lo - b->keys.lo : a->slice - b->slice);
}

/* For a query in which two slices are known to overlap. */
static rc_status name_overlap(const outline *o, int64_t query, rc_pool *scratch, rc_error *err) {
    const rc_case *c = o->c;
    crossing *all = rc_pool_alloc(scratch, c->slice_count, sizeof *all), *end = all;
    if (!all)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < c->slice_count; i++) {
        const rc_band rows = queries_in_head(c, &c->slices[i], o->head);
        if (rows.lo <= query && query < rows.hi)
            *end++ = (crossing){keys_at(&c->slices[i], query), i};
    }
    qsort(all, end - all, sizeof *all, by_first_key);
    while (all + 2 < end && all[0].keys.hi <= all[1].keys.lo)
        all++;
    return RC_FAIL(err, RC_INVALID,
                   "slices[%" PRId64 "] overlaps slices[%" PRId64 "]: both hold query %" PRId64
                   " and key %" PRId64 " in head %" PRId64 ", and a pair may be in one slice only",
                   rc_max(all[0].slice, all[1].slice), rc_min(all[0].slice, all[1].slice), query,
                   all[1].keys.lo, o->head);
}

/* A pair in two slices cancels, so its row has fewer keys than its slices' widths add up to. */
static rc_status compile_group(const rc_case *c, const rc_mask *mask, rc_mask_group *group,
                               rc_pool *pool, rc_pool *scratch, rc_error *err) {
    outline o = {c, group->heads.lo, rc_pool_zeros(scratch, mask->queries + 1, sizeof(int64_t))};
    group->of_query =
        o.growth ? rc_run_table_of_corners(mask->queries, mask->keys, list_corners, &o, pool)
                 : NULL;
    if (!group->of_query)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t query = 0, width = 0; query < mask->queries; query++)
        if ((width += o.growth[query]) != group->of_query[query].count)
            return name_overlap(&o, query, scratch, err);
    return RC_OK;
}

static rc_status check_memory(const rc_case *c, const rc_mask *mask, rc_error *err) {
    int64_t diagonals = 0;
    for (const rc_slice *s = c->slices; s < c->slices + c->slice_count; s++)
        diagonals += __builtin_popcountll(s->type) * (busy_queries(s).hi - busy_queries(s).lo);
    if (diagonals > RC_MAX_ROWS)
        return RC_FAIL(err, RC_INVALID,
                       "slices: their diagonal edges cross %" PRId64 " queries in all, above the "
                       "limit of %d",
                       diagonals, RC_MAX_ROWS);
    double per_query = 2 * sizeof(int64_t) + (double)mask->group_count * sizeof(rc_runs);
    return rc_memory_check(
        per_query * (double)mask->queries + 2 * sizeof(int32_t) * (double)diagonals, err);
}

rc_status rc_slices_compile(const rc_case *c, rc_pool *pool, rc_mask *mask, rc_error *err) {
    bool starts_group[RC_MAX_HEADS + 1] = {0};
    for (const rc_slice *s = c->slices; s < c->slices + c->slice_count; s++)
        starts_group[rc_slice_heads(c, s).lo] = starts_group[rc_slice_heads(c, s).hi] = true;
    *mask = rc_mask_of_groups(c, starts_group, pool);
    rc_status status = mask->groups ? check_memory(c, mask, err) : RC_OUT_OF_MEMORY(err);
    for (int64_t g = 0; status == RC_OK && g < mask->group_count; g++) {
        rc_pool scratch = {0};
        status = compile_group(c, mask, &mask->groups[g], pool, &scratch, err);
        rc_pool_free(&scratch);
    }
    return status;
}

static rc_status check_range(int64_t index, const char *name, rc_band range, int64_t count,
                             const char *things, rc_error *err) {
    if (range.hi <= count)
        return RC_OK;
    return RC_FAIL(err, RC_INVALID,
                   "slices[%" PRId64 "]: %s [%" PRId64 ", %" PRId64 "] runs past the %" PRId64
                   " %s",
                   index, name, range.lo, range.hi, count, things);
}

rc_status rc_slices_check(const rc_case *c, rc_error *err) {
    int64_t queries = rc_case_tokens(c), keys = rc_case_keys(c);
    for (int64_t i = 0; i < c->slice_count; i++) {
        const rc_slice *s = &c->slices[i];
        RC_TRY(check_range(i, "q", s->q, queries, "queries of the stream", err));
        RC_TRY(check_range(i, "k", s->k, keys, "keys of the stream", err));
        RC_TRY(check_range(i, "heads", s->heads, rc_case_all_heads(c), "query heads", err));
    }
    rc_pool pool = {0};
    rc_status status = c->slice_count > 1 ? rc_slices_compile(c, &pool, &(rc_mask){0}, err) : RC_OK;
    rc_pool_free(&pool);
    return status;
}
