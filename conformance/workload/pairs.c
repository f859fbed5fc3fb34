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

/* Each of the keys is seen `times` times. An owner's pairs are the sum of `changes` up to it. */
static void add_keys(const key_run *runs, rc_span keys, int64_t times, int64_t *changes) {
    for (int32_t key = keys.lo; times > 0 && key < keys.hi; key = runs[key].end) {
        const key_run run = runs[key];
        int64_t count = rc_min(run.end, keys.hi) - key, each = run.rises ? times : times * count;
        changes[run.owner] += each;
        changes[run.owner + (run.rises ? count : 1)] -= each;
    }
}

/* Neither end of a span moves back, so one sweep meets them all in order. */
static void sweep(const key_run *runs, const rc_span *spans, int64_t count, int64_t *changes) {
    int32_t key = 0;
    for (int64_t opened = 0, closed = 0; closed < count;) {
        bool opens = opened < count && spans[opened].lo < spans[closed].hi;
        int32_t next = opens ? spans[opened].lo : spans[closed].hi;
        add_keys(runs, (rc_span){key, next}, opened - closed, changes);
        key = next;
        opened += opens;
        closed += !opens;
    }
}

static int64_t gather_spans(const rc_mask_table *table, const rc_shard *queries, rc_span *spans) {
    int64_t count = 0;
    for (const int64_t *token = queries->token; token < queries->token + queries->rows; token++)
        if (*token != RC_PADDING && table->spans[*token].lo < table->spans[*token].hi)
            spans[count++] = table->spans[*token];
    return count;
}

double *rc_pairs_between_ranks(const rc_plan *plan, rc_pool *pool) {
    int64_t ranks = plan->c.ranks, changes[RC_MAX_RANKS + 1];
    rc_pool scratch = {0};
    const key_run *runs = find_runs(plan, &scratch);
    rc_span *spans = rc_pool_alloc(&scratch, rc_case_tokens(&plan->c), sizeof *spans);
    double *pairs = runs && spans ? rc_pool_zeros(pool, ranks * ranks, sizeof *pairs) : NULL;
    for (int64_t rank = 0; pairs && rank < ranks; rank++)
        for (int t = 0; t < plan->mask.count; t++) {
            const rc_mask_table *table = &plan->mask.tables[t];
            memset(changes, 0, (ranks + 1) * sizeof *changes);
            sweep(runs, spans, gather_spans(table, &plan->layout.shards[rank], spans), changes);
            for (int64_t owner = 0, sum = 0; owner < ranks; owner++) {
                sum += changes[owner];
                pairs[rank * ranks + owner] += (double)sum * (table->heads.hi - table->heads.lo);
            }
        }
    rc_pool_free(&scratch);
    return pairs;
}
