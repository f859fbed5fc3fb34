#include "reference/problem/mask.h"

#include "reference/base/integer.h"
#include "reference/problem/patterns.h"
#include "reference/problem/slices.h"

#include <math.h>

/* The reference takes this many queries at a time, so each pays for the others' keys too. */
enum { PANEL = 32 };

rc_mask rc_mask_of_groups(const rc_case *c, const bool *starts_group, rc_pool *pool) {
    int32_t heads = (int32_t)rc_case_all_heads(c);
    rc_mask mask = {rc_case_tokens(c), rc_case_keys(c),
                    .groups = rc_pool_zeros(pool, heads, sizeof(rc_mask_group))};
    for (int32_t head = 0; mask.groups && head < heads; head++) {
        if (head == 0 || starts_group[head])
            mask.groups[mask.group_count++].heads.lo = head;
        mask.groups[mask.group_count - 1].heads.hi = head + 1;
    }
    return mask;
}

static void fill_group(rc_query q, const rc_mask_group *group) {
    const rc_case *c = q.c;
    q.head = group->heads.lo;
    for (q.sequence = 0; q.sequence < c->sequences; q.first_key += q.keys, q.sequence++) {
        q.keys = rc_case_kv_length(c, q.sequence);
        for (q.position = q.keys - c->lengths[q.sequence]; q.position < q.keys; q.position++) {
            group->of_query[q.token] = rc_patterns_apply(&q);
            q.token++;
        }
    }
    rc_run_table_count(group->of_query, q.token);
}

static void extend(rc_mask_extent *most, const rc_runs *row) {
    *most = (rc_mask_extent){rc_max(most->pairs, row->count), rc_max(most->gaps, row->gaps)};
}

static void add_totals(rc_mask *mask, const rc_mask_group *group) {
    int64_t pairs = 0, paneled = 0;
    for (const rc_runs *row = group->of_query; row < group->of_query + mask->queries; row++) {
        pairs += row->count;
        paneled += row->gaps > 1 ? rc_runs_reach(row, PANEL) : row->count;
        extend(&mask->most_of_query, row);
    }
    mask->pairs += (double)pairs * (group->heads.hi - group->heads.lo);
    mask->paneled_pairs += (double)paneled * (group->heads.hi - group->heads.lo);
}

static rc_status compile(const rc_case *c, rc_pool *pool, rc_pool *scratch, rc_mask *mask,
                         rc_error *err) {
    rc_mask slices;
    rc_gap_store store = {.pool = pool};
    rc_query q = {c, .slices = c->slices ? &slices : NULL, .store = &store};
    bool starts_group[RC_MAX_HEADS] = {0};
    if (c->slices)
        RC_TRY(rc_slices_compile(c, pool, &slices, err));
    rc_patterns_group_heads(c, q.slices, starts_group);
    *mask = rc_mask_of_groups(c, starts_group, pool);
    RC_TRY(rc_memory_check((double)(mask->group_count * mask->queries) * sizeof(rc_runs), err));
    q.edges = rc_pool_alloc(scratch, mask->keys + 4, sizeof *q.edges);
    for (int64_t g = 0; g < mask->group_count; g++) {
        rc_mask_group *group = &mask->groups[g];
        group->of_query = rc_pool_alloc(pool, mask->queries, sizeof *group->of_query);
        if (!group->of_query || !q.edges)
            return RC_OUT_OF_MEMORY(err);
        fill_group(q, group);
        add_totals(mask, group);
    }
    mask->first_head = c->earlier_heads;
    rc_patterns_describe(c, mask);
    return pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

rc_status rc_mask_make(const rc_case *c, rc_pool *pool, rc_mask *mask, rc_error *err) {
    rc_pool scratch = {0};
    RC_TRY(rc_memory_check(rc_mask_bytes(c) / 4, err));
    rc_status status = compile(c, pool, &scratch, mask, err);
    rc_pool_free(&scratch);
    return status;
}

rc_status rc_mask_transpose(rc_mask *mask, rc_pool *pool, rc_error *err) {
    for (rc_mask_group *g = mask->groups; g < mask->groups + mask->group_count; g++) {
        g->of_key = rc_run_table_transpose(g->of_query, mask->queries, mask->keys, pool);
        if (!g->of_key)
            return RC_OUT_OF_MEMORY(err);
        for (int64_t key = 0; key < mask->keys; key++)
            extend(&mask->most_of_key, &g->of_key[key]);
    }
    return RC_OK;
}

int32_t *rc_mask_totals(const rc_mask *mask, const int64_t *before, rc_pool *pool) {
    int32_t *totals = rc_pool_alloc(pool, mask->group_count * mask->queries, sizeof *totals);
    for (int64_t g = 0; totals && g < mask->group_count; g++)
        rc_run_table_total(mask->groups[g].of_query, mask->queries, before,
                           totals + g * mask->queries);
    return totals;
}

/* A listed key has two edges on either side, and four corners on the way from one to the other. */
double rc_mask_bytes(const rc_case *c) {
    double listed = (double)rc_case_tokens(c) * (double)rc_min(c->top_k, rc_patterns_look_back(c));
    return (double)(rc_case_tokens(c) + rc_case_keys(c)) * sizeof(rc_runs) +
           8 * sizeof(int32_t) * listed;
}

double rc_mask_pairs(const rc_case *c, bool paneled) {
    rc_pool pool = {0};
    rc_mask mask;
    rc_error unheard;
    bool made = rc_mask_make(c, &pool, &mask, &unheard) == RC_OK;
    rc_pool_free(&pool);
    return !made ? INFINITY : paneled ? mask.paneled_pairs : mask.pairs;
}

void rc_mask_list_keys(const rc_case *c, const rc_mask *mask, int64_t token, int32_t *list) {
    const rc_runs *keys = token < 0 ? &(rc_runs){0} : rc_mask_keys(mask, 0, token);
    int64_t count = 0;
    for (int32_t run = 0; run < rc_runs_number(keys); run++)
        for (rc_span span = rc_runs_at(keys, run); span.lo < span.hi; span.lo++, count++) {
            uint64_t random = rc_patterns_draw(c, token, c->top_k + 1 + count) >> 32;
            int64_t place = (int64_t)(random * (uint64_t)(count + 1) >> 32);
            list[count] = place < count ? list[place] : span.lo;
            list[place] = span.lo;
        }
    while (count < c->top_k)
        list[count++] = -1;
}

void rc_mask_list_all_keys(const rc_case *c, const rc_mask *mask, const int64_t *tokens,
                           int64_t count, int32_t *lists) {
#pragma omp parallel for if (count * c->top_k > 1 << 16)
    for (int64_t i = 0; i < count; i++)
        rc_mask_list_keys(c, mask, tokens[i], lists + i * c->top_k);
}
