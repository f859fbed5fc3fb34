#include "conformance/fuzz/shrink.h"
#include "conformance/formats/case_json.h"
#include "conformance/tests/faulty.h"
#include "reference/tests/check.h"

static const char *const cluttered =
    "{\"lengths\": [9, 0, 40, 17], \"heads\": 6, \"kv_heads\": 3, \"ranks\": 5, \"seed\": 9, "
    "\"dtype\": \"fp16\", \"layout\": \"striped\", \"uneven\": \"chunk\", \"window\": [20, 0]}";

/* The shrunk case's keys that matter. */
static json_t *shrunk(const char *name, const char *pinned, rc_tensor tensor) {
    const rc_planted *fault = planted_named(name);
    const rc_implementation ring = rc_planted_implementation(fault);
    rc_target target = {.ring = &ring};
    json_t *keys = json_loads(cluttered, 0, NULL), *pins = json_loads(pinned, 0, NULL);
    rc_pool pool = {0};
    rc_error err;
    rc_failure failure = {.entry.name = name};
    rc_trials trials = {0};
    rc_result before, after;
    require_ok(rc_case_from_json(keys, &pool, &failure.entry.c, &err));
    rc_trials_run(&trials, &failure.entry.c, &ring, &before);
    failure.result = before;
    require_ok(rc_shrink(&target, pins, &pool, &failure, &err));
    rc_trials_run(&trials, &failure.entry.c, &ring, &after);
    assert_true(after.verdict == RC_VERDICT_FAIL && !after.figures[tensor].passed);
    assert_true(rc_results_fail_alike(&before, &after));
    assert_string_equal(after.message, failure.result.message);
    json_t *brief = rc_case_to_brief_json(&failure.entry.c);
    rc_trials_free(&trials);
    rc_pool_free(&pool);
    json_decref(keys);
    json_decref(pins);
    return brief;
}

static void require_keys(json_t *keys, const char *expected) {
    char *text = json_dumps(keys, 0);
    assert_string_equal(text, expected);
    free(text);
    json_decref(keys);
}

/* Padding between the two would stop the leak. */
TEST(a_leak_needs_two_documents_and_three_tokens) {
    require_keys(shrunk("document-leak", "{}", RC_OUT),
                 "{\"lengths\": [2, 1], \"heads\": 1, \"ranks\": 1}");
}

TEST(heads_by_modulo_need_two_groups_of_two) {
    require_keys(shrunk("kv-heads-by-modulo", "{}", RC_OUT),
                 "{\"lengths\": [1], \"kv_heads\": 2, \"ranks\": 1}");
}

TEST(pinned_keys_stay) {
    require_keys(shrunk("document-leak", "{\"ranks\": 5, \"dtype\": \"fp16\"}", RC_OUT),
                 "{\"lengths\": [1, 2], \"heads\": 1, \"dtype\": \"fp16\", \"ranks\": 5}");
}

TEST(crashes_are_alike_if_only_their_numbers_differ) {
    const rc_result crash = {RC_VERDICT_CRASH, .message = "rank 1\nValueError: 749 is odd"},
                    alike = {RC_VERDICT_CRASH, .message = "rank 0\nValueError: 3 is odd"},
                    other = {RC_VERDICT_CRASH, .message = "rank 1\nValueError: 749 is"};
    assert_true(rc_results_fail_alike(&crash, &alike));
    assert_false(rc_results_fail_alike(&crash, &other));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_needs_two_documents_and_three_tokens),
        cmocka_unit_test(heads_by_modulo_need_two_groups_of_two),
        cmocka_unit_test(pinned_keys_stay),
        cmocka_unit_test(crashes_are_alike_if_only_their_numbers_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
