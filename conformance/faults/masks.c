#include "conformance/faults/masks.h"

#include "reference/base/integer.h"

#include <inttypes.h>

/* Either part may be NULL. */
typedef struct {
    rc_runs (*keys)(const rc_case *c, int64_t group, int32_t token, rc_runs right);
    rc_localiser *localise;
} mask_change;

static rc_status change_mask(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err) {
    const mask_change *change = context;
    rc_mask *mask = &plan->mask;
    RC_TRY(rc_mask_make(&plan->c, pool, mask, err));
    for (int64_t g = 0; change->keys && g < mask->group_count; g++)
        for (int32_t token = 0; token < mask->queries; token++)
            mask->groups[g].of_query[token] =
                change->keys(&plan->c, g, token, mask->groups[g].of_query[token]);
    plan->localise = change->localise ? change->localise : plan->localise;
    return RC_OK;
}

static rc_runs start_one_early(const rc_case *c, int64_t group, int32_t token, rc_runs right) {
    (void)c, (void)group, (void)token;
    return rc_runs_between(rc_max(right.lo - 1, 0), right.hi);
}

const rc_plan_change rc_start_one_early = {change_mask,
                                           &(const mask_change){.keys = start_one_early}};

static rc_status join_documents(rc_plan *plan, const void *context, rc_pool *pool, rc_error *err) {
    (void)context;
    const int64_t tokens = rc_case_tokens(&plan->c);
    rc_case joined = plan->c;
    joined.sequences = 1;
    joined.lengths = &tokens;
    return rc_mask_make(&joined, pool, &plan->mask, err);
}

const rc_plan_change rc_one_document = {join_documents, NULL};

static void by_halves(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                      rc_span *spans) {
    bool causal = of_query[0].hi == 1;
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

static void causal_by_rows(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                           rc_span *spans) {
    (void)of_query;
    for (int64_t row = 0; row < queries->rows; row++)
        spans[row] = (rc_span){0, (int32_t)rc_min(row + 1, keys->rows)};
}

const rc_plan_change rc_causal_by_rows = {change_mask,
                                          &(const mask_change){.localise = causal_by_rows}};

/* The span of a rank's last token gives the window's width. */
static void window_by_rows(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                           rc_span *spans) {
    for (int64_t row = 0, seen = 0; row < queries->rows; row++) {
        const rc_runs widest = of_query[queries->token[queries->rows - 1]];
        while (seen < keys->rows && keys->token[seen] <= queries->token[row])
            seen++;
        spans[row] =
            (rc_span){(int32_t)rc_clamp(row + 1 - (widest.hi - widest.lo), 0, seen), (int32_t)seen};
    }
}

const rc_plan_change rc_window_by_rows = {change_mask,
                                          &(const mask_change){.localise = window_by_rows}};

static rc_runs cut_late(const rc_case *c, int64_t group, int32_t token, rc_runs right) {
    int64_t cut = (token + c->s2_group / 2 - 1) / c->s2_group * c->s2_group - c->s2_group / 2 + 1;
    return group == 0 ? right : rc_runs_between(rc_max(cut, 0), right.hi);
}

const rc_plan_change rc_shifted_cut_late = {change_mask, &(const mask_change){.keys = cut_late}};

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

const rc_plan_change rc_groups_by_reshaping = {reshape_into_groups, NULL};

/* Each key row takes the mask of the token that has its place among all the ranks' rows. */
static rc_status number_keys_by_rank(rc_plan *plan, const void *context, rc_pool *pool,
                                     rc_error *err) {
    (void)context;
    rc_layout renumbered;
    RC_TRY(rc_layout_make(&plan->c, pool, &renumbered, err));
    plan->layout.key_shards = renumbered.key_shards;
    for (int64_t rank = 0, place = 0; rank < plan->c.ranks; rank++)
        for (int64_t row = 0; row < renumbered.key_shards[rank].rows; row++)
            renumbered.key_shards[rank].token[row] = place++;
    return RC_OK;
}

const rc_plan_change rc_mask_in_rank_order = {number_keys_by_rank, NULL};

static void list_own_rows(void *context, rc_corners *corners) {
    const rc_plan *plan = context;
    for (const rc_shard *own = plan->layout.shards; own < plan->layout.shards + plan->c.ranks;
         own++)
        for (const int64_t *query = own->token; query < own->token + own->rows; query++) {
            rc_runs_walk listed = {.runs = rc_mask_keys(&plan->mask, 0, *query)};
            for (int64_t n = 0, row;
                 n < listed.runs->count && (row = rc_runs_nth(&listed, n)) < own->rows; n++)
                for (int corner = 0; corner < 4; corner++)
                    rc_corners_add(corners, *query + corner / 2, own->token[row] + corner % 2);
        }
}

static rc_status look_up_in_own_rows(rc_plan *plan, const void *context, rc_pool *pool,
                                     rc_error *err) {
    (void)context;
    rc_mask_group *group = rc_pool_alloc(pool, 1, sizeof *group);
    rc_runs *rows =
        rc_run_table_of_corners(plan->mask.queries, plan->mask.keys, list_own_rows, plan, pool);
    if (!group || !rows)
        return RC_OUT_OF_MEMORY(err);
    *group = (rc_mask_group){plan->mask.groups->heads, .of_query = rows};
    plan->mask.groups = group;
    return RC_OK;
}

const rc_plan_change rc_list_in_own_rows = {look_up_in_own_rows, NULL};
