#include "reference/engine/plan.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"
#include "reference/tests/sees.h"

#include <inttypes.h>

enum { MOST_ROWS = 512 };

static bool holds(rc_span span, int64_t index) {
    return span.lo <= index && index < span.hi;
}

static void require_rising(const rc_span *spans, int64_t count, int64_t limit) {
    for (int64_t i = 0; i < count; i++) {
        assert_true(0 <= spans[i].lo && spans[i].lo <= spans[i].hi && spans[i].hi <= limit);
        assert_true(i == 0 || (spans[i].lo >= spans[i - 1].lo && spans[i].hi >= spans[i - 1].hi));
    }
}

/* Returns the block's visible pairs. */
static int64_t check_block(const rc_plan *plan, const rc_shard *queries, const rc_shard *keys) {
    const rc_mask *mask = &plan->mask;
    rc_span of_query[RC_MAX_TABLES][MOST_ROWS], of_key[RC_MAX_TABLES][MOST_ROWS];
    assert_true(queries->rows <= MOST_ROWS && keys->rows <= MOST_ROWS);
    for (int t = 0; t < mask->count; t++) {
        mask->localise(&mask->tables[t], queries, keys, of_query[t]);
        rc_mask_transpose(of_query[t], queries->rows, of_key[t], keys->rows);
        require_rising(of_query[t], queries->rows, keys->rows);
        require_rising(of_key[t], keys->rows, queries->rows);
    }
    int64_t pairs = 0;
    for (int64_t head = 0; head < plan->c.heads; head++)
        for (int64_t i = 0; i < queries->rows; i++)
            for (int64_t j = 0; j < keys->rows; j++) {
                int64_t query = queries->token[i], key = keys->token[j];
                int expected =
                    query != RC_PADDING && key != RC_PADDING && sees(&plan->c, head, query, key);
                int by_query = 0, by_key = 0;
                for (int t = 0; t < mask->count; t++) {
                    by_query += holds(mask->tables[t].heads, head) && holds(of_query[t][i], j);
                    by_key += holds(mask->tables[t].heads, head) && holds(of_key[t][j], i);
                }
                require(by_query == expected && by_key == expected,
                        "seed %" PRId64 ": head %" PRId64 ", query %" PRId64 ", key %" PRId64,
                        plan->c.seed, head, query, key);
                pairs += expected;
            }
    return pairs;
}

TEST(intervals_and_routes_agree_with_the_predicate) {
    for (int64_t seed = 0; seed < 2000; seed++) {
        case_lists lists;
        int64_t pairs = 0;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, 32, &lists);
        c.seed = seed;
        rc_pool pool = {0};
        rc_error err;
        rc_plan plan;
        require_ok(rc_plan_make(&c, &pool, &plan, &err));
        for (int32_t owner = 0; owner < c.ranks; owner++) {
            rc_route needed = {0, 0};
            for (int32_t step = 0; step < c.ranks; step++) {
                const rc_shard *shards = plan.layout.shards;
                int64_t seen = check_block(&plan, &shards[(owner + step) % c.ranks],
                                           &plan.layout.key_shards[owner]);
                needed = seen > 0 ? (rc_route){needed.first ? needed.first : step, step} : needed;
                pairs += seen;
            }
            assert_memory_equal(&plan.routes[owner], &needed, sizeof needed);
        }
        assert_int_equal(pairs, (int64_t)rc_mask_pairs(&c));
        rc_pool_free(&pool);
    }
}

/* Pins the predicate itself, to which everything else is held. */
TEST(the_predicate_cuts_and_rolls_as_specified) {
    const int64_t length = 8;
    rc_case c = rc_case_default(&length, 1);
    c.heads = c.kv_heads = 2;
    c.s2_group = 4;
    assert_true(sees(&c, 0, 3, 0) && !sees(&c, 0, 4, 3) && sees(&c, 0, 7, 4));
    assert_true(sees(&c, 1, 1, 0) && !sees(&c, 1, 2, 1) && sees(&c, 1, 5, 2) && !sees(&c, 1, 6, 5));
    assert_false(sees(&c, 1, 0, 7));
    c.s2_wrap = true;
    assert_true(sees(&c, 1, 0, 6) && sees(&c, 1, 1, 7) && !sees(&c, 1, 0, 1) && !sees(&c, 1, 0, 5));
    assert_true(!sees(&c, 1, 7, 0) && !sees(&c, 0, 0, 7));
    c = rc_case_default(&length, 1);
    c.window[0] = 2;
    c.window[1] = 1;
    assert_true(sees(&c, 0, 5, 3) && !sees(&c, 0, 5, 2) && !sees(&c, 0, 5, 6));
    c.causal = false;
    assert_true(sees(&c, 0, 5, 6) && !sees(&c, 0, 5, 7));

    const int64_t more = 10, fewer = 5, prefix = 3;
    c = rc_case_default(&length, 1);
    c.kv_lengths = &more;
    assert_true(sees(&c, 0, 0, 2) && !sees(&c, 0, 0, 3) && sees(&c, 0, 7, 9));
    c.kv_lengths = &fewer;
    assert_true(!sees(&c, 0, 2, 0) && sees(&c, 0, 3, 0) && !sees(&c, 0, 3, 1));
    c.kv_lengths = NULL;
    c.prefix_lengths = &prefix;
    assert_true(sees(&c, 0, 0, 2) && !sees(&c, 0, 2, 3) && sees(&c, 0, 3, 3) && !sees(&c, 0, 3, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_and_routes_agree_with_the_predicate),
        cmocka_unit_test(the_predicate_cuts_and_rolls_as_specified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
