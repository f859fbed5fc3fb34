#include "conformance/results/pictures.h"
#include "conformance/tests/faulty.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"
#include "reference/tests/sees.h"

static int64_t at(const json_t *list, size_t index) {
    return json_integer_value(json_array_get(list, index));
}

static const json_t *part(const json_t *object, const char *key, const char *inner) {
    return json_object_get(json_object_get(object, key), inner);
}

static bool is_drawn(const json_t *runs, int64_t row, int64_t column) {
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        if (at(run, 0) == row && at(run, 1) <= column && column < at(run, 2))
            return true;
    }
    return false;
}

static void require_mask(const rc_case *c, const json_t *mask) {
    const json_t *queries = part(mask, "queries", "edges"), *keys = part(mask, "keys", "edges");
    const json_t *groups = json_object_get(mask, "groups");
    rc_pool pool = {0};
    const rc_mask listed = compiled(c, &pool).mask;
    int64_t head = 0;
    for (size_t g = 0; g < json_array_size(groups); g++) {
        const json_t *heads = json_object_get(json_array_get(groups, g), "heads"),
                     *runs = json_object_get(json_array_get(groups, g), "visible");
        assert_int_equal(at(heads, 0), head);
        for (int64_t row = 0; row + 1 < (int64_t)json_array_size(queries); row++)
            for (int64_t column = 0; column + 1 < (int64_t)json_array_size(keys); column++) {
                bool any = false;
                for (int64_t q = at(queries, row); q < at(queries, row + 1); q++)
                    for (int64_t k = at(keys, column); k < at(keys, column + 1); k++)
                        any |= sees_listed(c, &listed, head, q, k);
                assert_int_equal(is_drawn(runs, row, column), any);
            }
        head = at(heads, 1);
    }
    assert_int_equal(head, c->heads);
    rc_pool_free(&pool);
}

static void require_axis(const json_t *axis, const rc_shard *shards, int64_t tokens) {
    const json_t *edges = json_object_get(axis, "edges"), *ranks = json_object_get(axis, "ranks");
    assert_int_equal(at(edges, json_array_size(ranks)), tokens);
    for (size_t bin = 0; bin < json_array_size(ranks); bin++) {
        const rc_shard *shard = &shards[at(ranks, bin)];
        bool holds = false;
        for (int64_t row = 0; row < shard->rows; row++)
            holds |= shard->token[row] >= at(edges, bin) && shard->token[row] < at(edges, bin + 1);
        assert_true(holds);
    }
}

TEST(a_cell_is_drawn_if_and_only_if_it_has_a_visible_pair) {
    for (int64_t seed = 0; seed < 300; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        const rc_case c = random_wide_case(&random, seed < 280 ? 40 : 700, &lists);
        rc_pool pool = {0};
        rc_error err;
        rc_plan plan;
        require_ok(rc_plan_make(&c, &pool, &plan, &err));
        json_t *mask = rc_mask_picture(&plan);
        require_mask(&c, mask);
        require_axis(json_object_get(mask, "queries"), plan.layout.shards, rc_case_tokens(&c));
        require_axis(json_object_get(mask, "keys"), plan.layout.key_shards, rc_case_keys(&c));
        json_decref(mask);
        rc_pool_free(&pool);
    }
}

static void require_json(const json_t *got, const char *text) {
    json_t *expected = json_loads(text, 0, NULL);
    require(json_equal(got, expected), "not %s", text);
    json_decref(expected);
}

TEST(a_dropped_pair_is_in_its_cell_alone_and_in_the_close_up) {
    const rc_planted *fault = planted_named("pair-dropped");
    rc_pool pool = {0};
    rc_case c = case_of_fault("pair-dropped", &pool);
    rc_result result;
    rc_planted_judge(fault, &c, &result);
    json_t *pictures = rc_result_pictures(&c, &result);
    require_json(json_object_get(pictures, "pairs"),
                 "[{\"fault\": \"missed\", \"head\": 1, \"step\": 1,"
                 "\"queries\": {\"first\": 2500, \"last\": 2500, \"count\": 1, \"rank\": 1},"
                 "\"keys\": {\"first\": 17, \"last\": 17, \"count\": 1, \"rank\": 0}}]");
    require_json(part(json_object_get(pictures, "mask"), "keys", "pieces"),
                 "[[0, 0], [375, 1], [750, 2], [1125, 3], [1875, 2], [2250, 1], [2625, 0]]");

    const json_t *close_up = json_object_get(pictures, "close_up");
    assert_int_equal(at(part(close_up, "queries", "edges"), 12), 2500);
    assert_int_equal(at(part(close_up, "keys", "edges"), 12), 17);
    require_mask(&c, close_up);

    const json_t *out = part(pictures, "errors", "out"), *edges = json_object_get(out, "tokens");
    for (size_t head = 0; head < 2; head++)
        for (size_t bin = 0; bin < RC_MAP_TOKENS; bin++) {
            int64_t percent = at(json_array_get(json_object_get(out, "percent"), head), bin);
            const rc_place *worst = &result.figures[RC_OUT].worst;
            if (head == 1 && at(edges, bin) <= 2500 && 2500 < at(edges, bin + 1))
                assert_in_range(percent, 100 * worst->error / worst->bound,
                                100 * worst->error / worst->bound + 1);
            else
                assert_in_range(percent, 1, 100);
        }
    json_decref(pictures);

    c.layout = RC_OWN;
    pictures = rc_result_pictures(&c, &result);
    assert_true(json_is_null(part(json_object_get(pictures, "mask"), "keys", "ranks")));
    json_decref(pictures);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cell_is_drawn_if_and_only_if_it_has_a_visible_pair),
        cmocka_unit_test(a_dropped_pair_is_in_its_cell_alone_and_in_the_close_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
