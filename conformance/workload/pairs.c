#include "conformance/workload/pairs.h"

#include "reference/base/integer.h"

#include <string.h>

/* The keys from one on whose owner stays the same, or as in a stripe rises by 1 with each. */
typedef struct {
    int32_t owner, end;
    bool rises;
} key_run;

static key_run *find_runs(const rc_plan *plan, rc_pool *pool) {
    int64_t keys = rc_case_keys(&plan->c);
    key_run *runs = rc_pool_zeros(pool, keys, sizeof *runs);
    for (int32_t rank = 0; runs && rank < plan->c.ranks; rank++) {
        const rc_shard *shard = &plan->layout.key_shards[rank];
        for (int64_t row = 0; row < shard->rows; row++)
            if (shard->token[row] != RC_PADDING)
                runs[shard->token[row]] = (key_run){rank, (int32_t)shard->token[row] + 1, false};
    }
    for (int64_t key = keys - 2; runs && key >= 0; key--) {
        const key_run next = runs[key + 1];
        int32_t rise = next.owner - runs[key].owner;
        if (rise == 0 || rise == 1)
            runs[key] =
                (key_run){runs[key].owner, next.rises == rise ? next.end : (int32_t)key + 2, rise};
    }
    return runs;
}

/* One rank's queries, in turn. An owner's pairs are the sum of `changes` up to it. */
typedef struct {
    const key_run *runs;
    int64_t rows_left;
    int64_t *changes;
} counter;

/* Keys that join count for all the rows that are left, until they leave again. */
static void add_keys(void *context, rc_span keys, int sign) {
    const counter *c = context;
    for (int32_t key = keys.lo; key < keys.hi; key = c->runs[key].end) {
        const key_run run = c->runs[key];
        int64_t count = rc_min(run.end, keys.hi) - key,
                each = sign * c->rows_left * (run.rises ? 1 : count);
        c->changes[run.owner] += each;
        c->changes[run.owner + (run.rises ? count : 1)] -= each;
    }
}

static void count_rank(const rc_runs *of_query, const rc_shard *queries, counter c) {
    const rc_runs nothing = {0}, *before = &nothing;
    for (int64_t row = 0; row < queries->rows; row++) {
        const rc_runs *own =
            queries->token[row] == RC_PADDING ? &nothing : &of_query[queries->token[row]];
        c.rows_left = queries->rows - row;
        rc_runs_compare(before, own, add_keys, &c);
        before = own;
    }
}

double *rc_pairs_between_ranks(const rc_plan *plan, rc_pool *pool) {
    int64_t ranks = plan->c.ranks, changes[RC_MAX_RANKS + 1];
    rc_pool scratch = {0};
    const key_run *runs = find_runs(plan, &scratch);
    double *pairs = runs ? rc_pool_zeros(pool, ranks * ranks, sizeof *pairs) : NULL;
    for (int64_t rank = 0; pairs && rank < ranks; rank++)
        for (int64_t g = 0; g < plan->mask.group_count; g++) {
            const rc_mask_group *group = &plan->mask.groups[g];
            memset(changes, 0, (ranks + 1) * sizeof *changes);
            count_rank(group->of_query, &plan->layout.shards[rank],
                       (counter){runs, .changes = changes});
            for (int64_t owner = 0, sum = 0; owner < ranks; owner++) {
                sum += changes[owner];
                pairs[rank * ranks + owner] += (double)sum * (group->heads.hi - group->heads.lo);
            }
        }
    rc_pool_free(&scratch);
    return pairs;
}
