#include "conformance/results/same_failure.h"
#include "conformance/results/expected.h"
#include "conformance/results/result_json.h"
#include "conformance/tests/faulty.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"

static json_t *result_of(const char *name, int64_t length, int64_t seed) {
    const rc_planted *fault = planted_named(name);
    rc_pool pool = {0};
    rc_case c = case_of_fault(name, &pool);
    rc_result result;
    c.lengths = &length;
    c.seed = seed;
    rc_planted_judge(fault, &c, &result);
    require(result.verdict == RC_VERDICT_FAIL, "%s passed", name);
    json_t *item = rc_result_to_json(&(rc_result_label){name, "cpu", "", &c, 0}, &result);
    rc_pool_free(&pool);
    return item;
}

/* Those whose figures vary most with the seed. */
TEST(another_seed_is_the_same_failure) {
    static const char *const faults[] = {"other-layout",     "kv-heads-by-modulo",   "lse-in-bf16",
                                         "dv-one-rank-late", "scale-1-percent-high", "one-nan"};
    enum { SEEDS = 4 };
    for (int f = 0; f < RC_COUNT(faults); f++) {
        json_t *results[SEEDS];
        rc_error difference;
        for (int seed = 0; seed < SEEDS; seed++)
            results[seed] = result_of(faults[f], 600, seed);
        for (int i = 0; i < SEEDS * SEEDS; i++)
            require(rc_failure_is_same(results[i / SEEDS], results[i % SEEDS], &difference),
                    "%s, from seed %d to %d: %s", faults[f], i / SEEDS, i % SEEDS,
                    difference.message);
        for (int seed = 0; seed < SEEDS; seed++)
            json_decref(results[seed]);
    }
}

static bool is_same(json_t *before, json_t *now) {
    static const char form[] = "{ss si s{si} s{so}}";
    json_t *a = json_pack(form, "verdict", "fail", "judged_runs", 2, "case", "seed", 0, "tensors",
                          "out", before),
           *b = json_pack(form, "verdict", "fail", "judged_runs", 2, "case", "seed", 0, "tensors",
                          "out", now);
    bool same = rc_failure_is_same(a, b, &(rc_error){""});
    json_decref(a);
    json_decref(b);
    return same;
}

static json_t *kind_at(double worst) {
    return json_pack("{sb sf sf si}", "passed", worst <= 1, "worst", worst, "rms", 0.3,
                     "wrong_rows", worst > 1);
}

static json_t *wrong_by(double normal, double peaked) {
    return json_pack("{sb s{so so}}", "passed", false, "kinds", "normal", kind_at(normal), "peaked",
                     kind_at(peaked));
}

TEST(a_large_kind_hides_nothing_in_another) {
    assert_false(is_same(wrong_by(0.3, 1e9), wrong_by(50, 1e9)));
    assert_false(is_same(wrong_by(5, 1e9), wrong_by(50, 0.3)));
}

TEST(a_race_may_strike_another_run) {
    assert_true(is_same(wrong_by(0.3, 40), wrong_by(50, 0.3)));
    assert_false(is_same(wrong_by(0.3, 40), wrong_by(500, 0.3)));
}

static json_t *tensor_at(double error, bool passed) {
    return json_pack("{sb sf sf sf sf sf sf}", "passed", passed, "error", error, "bound", 1.0,
                     "rms", 0.1, "rms_bound", 0.6, "bias", 0.0, "bias_bound", 0.3);
}

TEST(only_a_tensor_at_its_limit_may_cross_it) {
    assert_true(is_same(tensor_at(0.95, true), tensor_at(1.05, false)));
    assert_false(is_same(tensor_at(0.4, true), tensor_at(1.05, false)));
    assert_false(is_same(tensor_at(0.95, true), tensor_at(2, false)));
    assert_false(is_same(tensor_at(0.95, true), tensor_at(0.95, false)));
}

static bool is_same_reason(const char *verdict, const char *before, const char *now) {
    static const char form[] = "{ss ss si si s{}}";
    json_t *a = json_pack(form, "verdict", verdict, "message", before, "judged_runs", 0,
                          "unjudged_runs", 7, "tensors"),
           *b = json_pack(form, "verdict", verdict, "message", now, "judged_runs", 0,
                          "unjudged_runs", 7, "tensors");
    bool same = rc_failure_is_same(a, b, &(rc_error){""});
    json_decref(a);
    json_decref(b);
    return same;
}

TEST(runs_with_no_results_must_lack_them_for_the_same_reason) {
    const char *no_dk = "in 000-a-0-normal, out.0.safetensors: no tensor \"dk\"";
    assert_true(
        is_same_reason("fail", no_dk, "in 003-a-1-peaked, out.1.safetensors: no tensor \"dk\""));
    assert_false(is_same_reason("fail", no_dk,
                                "in 000-a-0-normal, out.0.safetensors: not a safetensors file"));
    const char *raised = "rank 0 raised an error in 000-a-0-normal";
    assert_true(
        is_same_reason("crash", raised, "rank 1 raised an error in 002-a-0-normal, as did 1 more"));
    assert_false(is_same_reason(
        "crash", raised,
        "the runner exited with status 1: 000-a-0-normal/out.0.safetensors is missing"));
}

TEST(a_wrong_lse_is_not_fixed_by_leaving_it_out) {
    json_t *earlier = json_pack("[{ss ss s{s{sb}}}]", "name", "a", "verdict", "fail", "tensors",
                                "lse", "passed", false);
    json_t *now = json_pack("[{ss ss s{} s{}}]", "name", "a", "verdict", "pass", "tensors", "case");
    rc_expected_mark(earlier, now);
    assert_int_equal(rc_result_change(json_array_get(now, 0)), RC_CHANGE_LOST_FAILURE);
    json_decref(earlier);
    json_decref(now);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_seed_is_the_same_failure),
        cmocka_unit_test(runs_with_no_results_must_lack_them_for_the_same_reason),
        cmocka_unit_test(a_wrong_lse_is_not_fixed_by_leaving_it_out),
        cmocka_unit_test(a_large_kind_hides_nothing_in_another),
        cmocka_unit_test(a_race_may_strike_another_run),
        cmocka_unit_test(only_a_tensor_at_its_limit_may_cross_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
