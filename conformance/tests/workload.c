#include "conformance/workload/workload.h"
#include "conformance/workload/holdings.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

static double pairs_by_rows(const rc_plan *plan, int32_t rank, int32_t step) {
    const rc_shard *queries = &plan->layout.shards[rank];
    const rc_shard *keys = &plan->layout.key_shards[rc_plan_source(plan, rank, step)];
    double pairs = 0;
    for (const rc_mask_group *g = plan->mask.groups; g < plan->mask.groups + plan->mask.group_count;
         g++)
        for (const int64_t *query = queries->token; query < queries->token + queries->rows; query++)
            for (int64_t row = 0; *query != RC_PADDING && row < keys->rows; row++)
                pairs += rc_runs_hold(&g->of_query[*query], keys->token[row]) *
                         (g->heads.hi - g->heads.lo);
    return pairs;
}

static void require_holdings(const rc_case *c, bool of_keys, const rc_shard *shards,
                             rc_pool *pool) {
    const rc_case side = of_keys ? rc_case_of_keys(c) : *c;
    int64_t count = c->sequences + 1, expected[MOST_SEQUENCES + 1];
    const int64_t *offsets = rc_holdings_offsets(c, of_keys, count, pool);
    for (const rc_shard *s = shards; s < shards + c->ranks; s++) {
        rc_layout_offsets(&side, s->rank, expected);
        assert_memory_equal(offsets + s->rank * count, expected, count * sizeof *expected);
        for (int64_t row = 0; row < s->rows;) {
            const rc_holding h = rc_holding_at(s, row);
            for (int64_t i = 0; i < h.rows; i++)
                assert_true(s->token[row++] == h.first + i * h.stride);
        }
    }
}

TEST(work_routes_and_offsets_are_those_of_the_ring) {
    for (int64_t seed = 0; seed < 2000; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        const rc_case c = random_wide_case(&random, 60, &lists);
        rc_pool pool = {0};
        rc_error err;
        rc_workload w;
        rc_plan plan;
        require_ok(rc_workload_make(&c, &pool, &w, &err));
        require_ok(rc_plan_make(&c, &pool, &plan, &err));
        assert_true(w.plan.steps == plan.steps && w.total_pairs == plan.mask.pairs);
        assert_memory_equal(w.plan.routes, plan.routes, c.ranks * sizeof *plan.routes);
        for (int32_t rank = 0; rank < c.ranks; rank++)
            for (int32_t step = 0; step < c.ranks; step++)
                assert_true(rc_workload_pairs(&w, rank, step) == pairs_by_rows(&plan, rank, step));
        require_holdings(&c, false, plan.layout.shards, &pool);
        require_holdings(&c, true, plan.layout.key_shards, &pool);
        rc_pool_free(&pool);
    }
}

/* Of 8 causal tokens, rank 0 has 10 pairs per head and rank 1 has 10 + 16. Only rank 0's keys move:
 * 4 rows of 4 heads of 64, twice, in bf16; their gradients come back in fp32. */
TEST(two_contiguous_ranks_by_hand) {
    const int64_t length = 8;
    rc_case c = rc_case_default(&length, 1);
    c.ranks = 2;
    c.layout = RC_CONTIGUOUS;
    rc_pool pool = {0};
    rc_error err;
    rc_workload w;
    require_ok(rc_workload_make(&c, &pool, &w, &err));
    assert_true(w.imbalance == 26.0 / 18 && w.step_imbalance == 26.0 / 18);
    assert_int_equal(rc_workload_bytes(&w, RC_FORWARD, 0, RC_ALL_STEPS), 4096);
    assert_int_equal(rc_workload_bytes(&w, RC_FORWARD, 1, RC_ALL_STEPS), 0);
    assert_int_equal(rc_workload_bytes(&w, RC_BACKWARD, 0, RC_ALL_STEPS), 4096);
    assert_int_equal(rc_workload_bytes(&w, RC_BACKWARD, 1, 2), 8192);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_routes_and_offsets_are_those_of_the_ring),
        cmocka_unit_test(two_contiguous_ranks_by_hand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
