#include "reference/engine/listing.h"
#include "reference/engine/plan.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"
#include "reference/tests/sees.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_ROWS = 1536, MOST_TOP_K = 512 };

static bool holds(rc_span span, int64_t index) {
    return span.lo <= index && index < span.hi;
}

/* Every second one has a pattern. */
static rc_case case_number(int64_t seed, int64_t longest, case_lists *lists) {
    test_random random = random_from(seed);
    rc_case c = random_wide_case(&random, longest, lists);
    if (seed % 2)
        random_patterns(&random, &c, longest, lists);
    c.seed = seed;
    return c;
}

static void require_ascending(const rc_runs *runs) {
    int32_t count = 0;
    for (int32_t run = 0; run < rc_runs_number(runs); run++) {
        const rc_span own = rc_runs_at(runs, run);
        assert_true(own.lo < own.hi && own.lo >= (run > 0 ? rc_runs_at(runs, run - 1).hi : 0));
        count += own.hi - own.lo;
    }
    assert_int_equal(count, runs->count);
}

static void require_list(const rc_case *c, const rc_mask *mask, int64_t query) {
    int32_t list[MOST_TOP_K];
    int64_t allowed = 0, listed = 0;
    rc_mask_list_keys(c, mask, query, list);
    for (int64_t key = 0; key < mask->keys; key++) {
        int times = 0;
        for (int64_t i = 0; i < c->top_k; i++)
            times += list[i] == key;
        assert_int_equal(times, rc_mask_sees(mask, 0, query, key));
        allowed += sees(c, 0, query, key);
        listed += times;
    }
    assert_int_equal(listed, rc_min(allowed, c->top_k));
    for (int64_t i = 0; i < c->top_k; i++)
        assert_true(i < listed ? list[i] >= 0 : list[i] == -1);
}

TEST(the_compiled_mask_is_the_predicate) {
    for (int64_t seed = 0; seed < 3000; seed++) {
        case_lists lists;
        const rc_case c = case_number(seed, 32, &lists);
        rc_pool pool = {0};
        const rc_mask mask = compiled(&c, &pool).mask;
        double pairs = 0;
        for (int64_t head = 0; head < c.heads; head++)
            for (int64_t query = 0; query < mask.queries; query++) {
                require_ascending(rc_mask_keys(&mask, head, query));
                assert_true(rc_mask_keys(&mask, head, query)->count <= mask.most_of_query.pairs);
                for (int64_t key = 0; key < mask.keys; key++) {
                    bool expected = sees_listed(&c, &mask, head, query, key);
                    require(rc_mask_sees(&mask, head, query, key) == expected &&
                                rc_runs_hold(rc_mask_queries(&mask, head, key), query) == expected,
                            "seed %" PRId64 ": head %" PRId64 ", query %" PRId64 ", key %" PRId64,
                            seed, head, query, key);
                    pairs += expected;
                }
            }
        for (int64_t key = 0; key < mask.keys; key++)
            require_ascending(rc_mask_queries(&mask, c.heads - 1, key));
        for (int64_t query = 0; c.top_k > 0 && query < mask.queries; query++)
            require_list(&c, &mask, query);
        assert_true(pairs == mask.pairs);
        rc_pool_free(&pool);
    }
}

/* How often a kernel would count each pair of one side's tables: [rows, columns]. */
static uint8_t *count_banded(const rc_span *spans, int64_t rows, int64_t columns, rc_pool *pool) {
    uint8_t *times = rc_pool_zeros(pool, rows * columns, 1);
    for (int64_t i = 0; i < rows; i++) {
        assert_true(0 <= spans[i].lo && spans[i].lo <= spans[i].hi && spans[i].hi <= columns);
        assert_true(i == 0 || (spans[i].lo >= spans[i - 1].lo && spans[i].hi >= spans[i - 1].hi));
        for (int64_t j = 0; j < columns; j++)
            times[i * columns + j] = holds(spans[i], j);
    }
    return times;
}

/* As by steps of a whole cell, which run past a run's end. */
static void count_run(const rc_listing *listing, rc_tile_run run, rc_band rows, int64_t columns,
                      uint8_t *times) {
    assert_true(run.cell == RC_NO_CELL ? (run.hi - run.lo) % RC_CELL_COLUMNS == 0
                                       : run.hi - run.lo <= RC_CELL_COLUMNS);
    for (int64_t i = 0; i < listing->tile_rows; i++)
        for (int64_t j = 0; j < rc_max(run.hi - run.lo, RC_CELL_COLUMNS); j++) {
            int64_t word = (run.cell * listing->tile_rows + i) * RC_CELL_WORDS + j / 32;
            if (run.cell == RC_NO_CELL || listing->cells[word] >> j % 32 & 1) {
                assert_true(rows.lo + i < rows.hi && run.lo + j < rc_min(run.hi, columns));
                times[(rows.lo + i) * columns + run.lo + j]++;
            }
        }
}

static uint8_t *count_listed(const rc_runs *table, int64_t rows, int64_t columns, rc_pool *pool) {
    uint8_t *times = rc_pool_zeros(pool, rows * columns, 1);
    rc_listing listing = {.tile_rows = 24};
    rc_error err;
    int64_t work;
    for (int64_t first = 0; first < rows; first += listing.tile_rows)
        rc_listing_add(&listing, table, rows, first, &work);
    require_ok(rc_listing_make_room(&listing, pool, &err));
    for (int64_t first = 0; first < rows; first += listing.tile_rows) {
        const rc_tile tile = rc_listing_add(&listing, table, rows, first, &work);
        assert_true(tile.any.lo == listing.runs[tile.runs.lo].lo &&
                    tile.any.hi == listing.runs[tile.runs.hi - 1].hi);
        for (int32_t run = tile.runs.lo; run < tile.runs.hi; run++)
            count_run(&listing, listing.runs[run], (rc_band){first, rows}, columns, times);
    }
    return times;
}

/* Returns whether the block has a visible pair. Any mask may be listed. */
static bool check_block(const rc_plan *plan, const rc_mask_group *group, const rc_shard *queries,
                        const rc_shard *keys, bool listed) {
    rc_pool pool = {0};
    const uint8_t *by_query, *by_key;
    if (listed) {
        const rc_runs *local = rc_listing_localise(group->of_query, queries, keys, &pool, NULL);
        by_query = count_listed(local, queries->rows, keys->rows, &pool);
        by_key = count_listed(rc_run_table_transpose(local, queries->rows, keys->rows, &pool),
                              keys->rows, queries->rows, &pool);
    } else {
        rc_span of_query[MOST_ROWS], of_key[MOST_ROWS];
        assert_true(queries->rows <= MOST_ROWS && keys->rows <= MOST_ROWS);
        rc_spans_localise(group->of_query, queries, keys, of_query);
        rc_spans_transpose(of_query, queries->rows, of_key, keys->rows);
        by_query = count_banded(of_query, queries->rows, keys->rows, &pool);
        by_key = count_banded(of_key, keys->rows, queries->rows, &pool);
    }
    bool any = false;
    for (int64_t i = 0; i < queries->rows; i++)
        for (int64_t j = 0; j < keys->rows; j++) {
            int64_t query = queries->token[i], key = keys->token[j];
            bool expected = query != RC_PADDING && key != RC_PADDING &&
                            rc_runs_hold(&group->of_query[query], key);
            require(by_query[i * keys->rows + j] == expected &&
                        by_key[j * queries->rows + i] == expected,
                    "seed %" PRId64 ": query %" PRId64 ", key %" PRId64, plan->c.seed, query, key);
            any |= expected;
        }
    rc_pool_free(&pool);
    return any;
}

TEST(the_rings_tables_and_routes_are_the_mask) {
    for (int64_t seed = 0; seed < 2000; seed++) {
        case_lists lists;
        const rc_case c = case_number(seed, seed % 7 ? 32 : 330, &lists);
        rc_pool pool = {0};
        rc_error err;
        rc_plan plan;
        require_ok(rc_plan_make(&c, &pool, &plan, &err));
        for (int32_t owner = 0; owner < c.ranks; owner++) {
            rc_route needed = {0, 0};
            for (int32_t step = 0; step < c.ranks; step++)
                for (int64_t g = 0; g < plan.mask.group_count; g++)
                    if (check_block(&plan, &plan.mask.groups[g],
                                    &plan.layout.shards[(owner + step) % c.ranks],
                                    &plan.layout.key_shards[owner], plan.listed || seed % 3 == 0))
                        needed = (rc_route){needed.first ? needed.first : step, step};
            assert_memory_equal(&plan.routes[owner], &needed, sizeof needed);
        }
        rc_pool_free(&pool);
    }
}

static rc_band random_range(test_random *random, int64_t size) {
    int64_t lo = random_between(random, 0, size);
    return (rc_band){lo, random_between(random, lo, size)};
}

TEST(slices_are_refused_exactly_if_they_share_a_pair) {
    const int64_t length = 7, keys = 9;
    int refused = 0;
    for (int64_t seed = 0; seed < 20000; seed++) {
        test_random random = random_from(seed);
        rc_slice slices[4];
        rc_case c = rc_case_default(&length, 1);
        c.kv_lengths = &keys;
        c.slices = slices;
        c.slice_count = random_between(&random, 2, RC_COUNT(slices));
        for (rc_slice *s = slices; s < slices + c.slice_count; s++) {
            *s = (rc_slice){.q = random_range(&random, length)};
            s->k = random_range(&random, keys);
            s->heads = seed % 3 ? (rc_band){0, -1} : random_range(&random, c.heads);
            s->type = random_between(&random, 0, RC_SLICE_TYPES - 1);
        }
        bool overlap = false;
        for (int64_t i = 0; i < c.heads * length * keys; i++)
            overlap |=
                slices_holding(&c, i % c.heads, i / c.heads % length, i / c.heads / length) > 1;
        rc_error err;
        assert_int_equal(rc_case_check(&c, &err), overlap ? RC_INVALID : RC_OK);
        int64_t numbers[5], count = 0;
        for (char *at = err.message; overlap && count < 5 && (at = strpbrk(at, "0123456789"));)
            numbers[count++] = strtoll(at, &at, 10);
        for (int named = 0; overlap && named < 2; named++)
            assert_true(count == 5 && numbers[0] != numbers[1] &&
                        slice_holds(&slices[numbers[named]], numbers[4], numbers[2], numbers[3]));
        refused += overlap;
    }
    assert_in_range(refused, 1000, 19000);
}

/* A column for each key, or a row for each query, would otherwise take rows times slices. */
TEST(a_million_slices_of_one_triangle_compile_to_it) {
    const int64_t length = 1 << 20;
    rc_pool pool = {0};
    rc_slice *slices = rc_pool_alloc(&pool, length, sizeof *slices);
    rc_case c = rc_case_default(&length, 1);
    c.causal = false;
    c.slices = slices;
    c.slice_count = length;
    for (int by_column = 0; by_column < 2; by_column++) {
        for (int64_t i = 0; i < length; i++)
            slices[i] = (rc_slice){{i, by_column ? length : i + 1},
                                   {by_column ? i : 0, i + 1},
                                   {0, -1},
                                   RC_SLICE_FULL};
        const rc_mask mask = compiled(&c, &pool).mask;
        assert_true(mask.pairs == (double)(c.heads * length * (length + 1)) / 2 &&
                    rc_mask_is_banded(&mask));
    }
    /* Every other key is hidden, so the rows have 2^38 gaps, and must share them. */
    for (c.slice_count = 0; 2 * c.slice_count < length; c.slice_count++)
        slices[c.slice_count] = slices[2 * c.slice_count];
    const rc_mask mask = compiled(&c, &pool).mask;
    assert_int_equal(mask.most_of_query.gaps, length / 2 - 1);
    assert_int_equal(mask.most_of_key.gaps, 0);
    rc_pool_free(&pool);
}

/* A stored folder's lists are made again when it is checked. */
TEST(top_k_keeps_its_lists_and_spreads_them) {
    const int64_t length = 4000;
    rc_case c = rc_case_default(&length, 1);
    c.causal = false;
    c.top_k = 4;
    c.seed = 7;
    rc_pool pool = {0};
    const rc_mask mask = compiled(&c, &pool).mask;
    int32_t list[4], in_tenth[10] = {0};
    for (int64_t query = 0; query < length; query++) {
        rc_mask_list_keys(&c, &mask, query, list);
        for (int i = 0; i < RC_COUNT(list); i++)
            in_tenth[10 * (int64_t)list[i] / length]++;
    }
    for (int i = 0; i < RC_COUNT(in_tenth); i++)
        assert_in_range(in_tenth[i], 1400, 1800);
    require(memcmp(list, (int32_t[]){3143, 2376, 2550, 1478}, sizeof list) == 0, "%d, %d, %d, %d",
            list[0], list[1], list[2], list[3]);
    rc_pool_free(&pool);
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

    c.prefix_lengths = NULL;
    c.causal_block = 3;
    assert_true(sees(&c, 0, 3, 5) && !sees(&c, 0, 3, 6) && !sees(&c, 0, 2, 3));
    c.causal_block = c.window[0] = 1;
    c.sink_tokens = 2;
    assert_true(sees(&c, 0, 7, 1) && !sees(&c, 0, 7, 2) && sees(&c, 0, 7, 6) && !sees(&c, 0, 0, 1));

    rc_slice wide = {{1, 3}, {2, 6}, {1, 2}, RC_SLICE_BI_CAUSAL};
    assert_true(slice_holds(&wide, 1, 1, 2) && slice_holds(&wide, 1, 1, 4) &&
                !slice_holds(&wide, 1, 1, 5));
    assert_true(!slice_holds(&wide, 1, 2, 2) && slice_holds(&wide, 1, 2, 5) &&
                !slice_holds(&wide, 0, 2, 5));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_compiled_mask_is_the_predicate),
        cmocka_unit_test(the_rings_tables_and_routes_are_the_mask),
        cmocka_unit_test(slices_are_refused_exactly_if_they_share_a_pair),
        cmocka_unit_test(a_million_slices_of_one_triangle_compile_to_it),
        cmocka_unit_test(top_k_keeps_its_lists_and_spreads_them),

        cmocka_unit_test(the_predicate_cuts_and_rolls_as_specified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
