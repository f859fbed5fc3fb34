#include "conformance/faults/masks.h"

#include "reference/base/integer.h"

#include <inttypes.h>

/* Either part may be NULL. */
typedef struct {
    rc_span (*span)(const rc_case *c, int table, int32_t token, rc_span right);
    void (*localise)(const rc_mask_table *, const rc_shard *, const rc_shard *, rc_span *);
} mask_change;

static rc_status change_mask(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err) {
    const mask_change *change = context;
    rc_mask *mask = &plan->mask;
    RC_TRY(rc_mask_make(&plan->c, pool, mask, err));
    for (int t = 0; change->span && t < mask->count; t++)
        for (int32_t token = 0, tokens = (int32_t)rc_case_tokens(&plan->c); token < tokens; token++)
            mask->tables[t].spans[token] =
                change->span(&plan->c, t, token, mask->tables[t].spans[token]);
    mask->localise = change->localise ? change->localise : mask->localise;
    return RC_OK;
}

static rc_span start_one_early(const rc_case *c, int table, int32_t token, rc_span right) {
    (void)c, (void)table, (void)token;
    return (rc_span){(int32_t)rc_max(right.lo - 1, 0), right.hi};
}

const rc_plan_change rc_start_one_early = {change_mask,
                                           &(const mask_change){.span = start_one_early}};

static rc_status join_documents(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err) {
    (void)context;
    const int64_t tokens = rc_case_tokens(&plan->c);
    rc_case joined = plan->c;
    joined.sequences = 1;
    joined.lengths = &tokens;
    return rc_mask_make(&joined, pool, &plan->mask, err);
}

const rc_plan_change rc_one_document = {join_documents, NULL};

static void by_halves(const rc_mask_table *table, const rc_shard *queries, const rc_shard *keys,
                      rc_span *spans) {
    bool causal = table->spans[0].hi == 1;
    for (int64_t row = 0; row < queries->rows; row++) {
        int64_t end = keys->rank == queries->rank  ? (causal ? row + 1 : keys->rows)
                      : keys->rank < queries->rank ? keys->rows / 2
                      : row >= queries->rows / 2   ? keys->rows
                                                   : 0;
        spans[row] = (rc_span){0, (int32_t)end};
    }
}

const rc_plan_change rc_zigzag_by_halves = {change_mask,
                                            &(const mask_change){.localise = by_halves}};

static void causal_by_rows(const rc_mask_table *table, const rc_shard *queries,
                           const rc_shard *keys, rc_span *spans) {
    (void)table;
    for (int64_t row = 0; row < queries->rows; row++)
        spans[row] = (rc_span){0, (int32_t)rc_min(row + 1, keys->rows)};
}

const rc_plan_change rc_causal_by_rows = {change_mask,
                                          &(const mask_change){.localise = causal_by_rows}};

/* The span of a rank's last token gives the window's width. */
static void window_by_rows(const rc_mask_table *table, const rc_shard *queries,
                           const rc_shard *keys, rc_span *spans) {
    for (int64_t row = 0, seen = 0; row < queries->rows; row++) {
        const rc_span widest = table->spans[queries->token[queries->rows - 1]];
        while (seen < keys->rows && keys->token[seen] <= queries->token[row])
            seen++;
        spans[row] =
            (rc_span){(int32_t)rc_clamp(row + 1 - (widest.hi - widest.lo), 0, seen), (int32_t)seen};
    }
}

const rc_plan_change rc_window_by_rows = {change_mask,
                                          &(const mask_change){.localise = window_by_rows}};

static rc_span cut_s2_late(const rc_case *c, int table, int32_t token, rc_span right) {
    int64_t cut = (token + c->s2_group / 2 - 1) / c->s2_group * c->s2_group - c->s2_group / 2 + 1;
    return table == 0 ? right : (rc_span){(int32_t)rc_max(cut, 0), right.hi};
}

const rc_plan_change rc_s2_cut_late = {change_mask, &(const mask_change){.span = cut_s2_late}};

static rc_status reshape_into_groups(rc_plan *plan, const void *context, rc_pool *pool,
                                     rc_error *err) {
    (void)context;
    int64_t length = plan->c.lengths[0], group = length / 4;
    if (group == 0)
        return RC_FAIL(err, RC_FAILED, "a length of %" PRId64 " gives groups of 0: division by 0",
                       length);
    if (length % group != 0)
        return RC_FAIL(err, RC_FAILED,
                       "%" PRId64 " tokens cannot be reshaped to [%" PRId64 ", %" PRId64
                       "], which holds %" PRId64,
                       length, length / group, group, length / group * group);
    rc_case grouped = plan->c;
    grouped.s2_group = group;
    return rc_mask_make(&grouped, pool, &plan->mask, err);
}

const rc_plan_change rc_s2_by_reshaping = {reshape_into_groups, NULL};
