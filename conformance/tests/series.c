#include "conformance/fuzz/series.h"
#include "conformance/formats/case_json.h"
#include "gpu/backends.h"
#include "reference/cpu/backend.h"
#include "reference/problem/layout.h"
#include "reference/tests/check.h"

static rc_series series_with(const char *pins) {
    return (rc_series){7, 300, 16, json_loads(pins, 0, NULL), &rc_backend_cpu};
}

static rc_case drawn(const rc_series *series, int64_t number, rc_pool *pool) {
    rc_error err;
    rc_case c;
    require_ok(rc_series_draw(series, number, pool, &c, &err));
    require_ok(rc_case_check(&c, &err));
    return c;
}

TEST(a_series_uses_every_key_and_keeps_to_its_limits) {
    const rc_series series = series_with("{}");
    json_t *used = json_object();
    int empty_sequences = 0, empty_ranks = 0, beside_a_tile = 0;
    for (int64_t number = 0; number < 400; number++) {
        rc_pool pool = {0};
        rc_error err;
        rc_layout layout;
        const rc_case c = drawn(&series, number, &pool);
        assert_true(rc_case_tokens(&c) <= 300 && rc_case_keys(&c) <= 300 && c.ranks <= 16);
        require_ok(rc_layout_make(&c, &pool, &layout, &err));
        empty_sequences += c.lengths[0] == 0;
        empty_ranks += layout.shards[c.ranks - 1].rows == 0;
        beside_a_tile += c.lengths[0] > 1 && (c.lengths[0] + 1) % 64 <= 2;
        json_object_update_new(used, rc_case_to_brief_json(&c));
        rc_pool_free(&pool);
    }
    for (const rc_key *known = rc_keys; known->name; known++)
        require(json_object_get(used, known->name), "%s is never drawn", known->name);
    assert_true(empty_sequences >= 10 && empty_ranks >= 10 && beside_a_tile >= 10);
    json_decref(used);
    json_decref(series.pins);
}

TEST(a_case_follows_from_the_seed_and_its_number) {
    rc_series series = series_with("{}");
    rc_pool pool = {0};
    const rc_case first = drawn(&series, 5, &pool), next = drawn(&series, 6, &pool),
                  again = drawn(&series, 5, &pool);
    series.seed++;
    const rc_case other = drawn(&series, 5, &pool);
    assert_true(rc_case_hash(&first) == rc_case_hash(&again) && first.seed == again.seed);
    assert_true(rc_case_hash(&first) != rc_case_hash(&next));
    assert_true(rc_case_hash(&first) != rc_case_hash(&other));
    rc_pool_free(&pool);
    json_decref(series.pins);
}

TEST(pins_hold_and_the_backend_takes_every_case) {
    rc_series series = series_with(
        "{\"heads\": 6, \"ulysses\": 3, \"s2_wrap\": true, \"kv_lengths\": [8, 0, 16]}");
    series.backend = &rc_backend_cuda_model;
    rc_pool pool = {0};
    rc_error err;
    for (int64_t number = 0; number < 10; number++) {
        const rc_case c = drawn(&series, number, &pool);
        assert_true(c.heads == 6 && c.ulysses == 3 && c.s2_wrap && rc_case_keys(&c) == 24);
        require_ok(rc_backend_cuda_model.takes(&c, &err));
    }
    json_object_set_new(series.pins, "kv_heads", json_integer(4));
    require_error(rc_series_draw(&series, 0, &pool, &(rc_case){0}, &err), RC_INVALID,
                  "must divide heads");
    rc_pool_free(&pool);
    json_decref(series.pins);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_series_uses_every_key_and_keeps_to_its_limits),
        cmocka_unit_test(a_case_follows_from_the_seed_and_its_number),
        cmocka_unit_test(pins_hold_and_the_backend_takes_every_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
