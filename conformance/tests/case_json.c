#include "conformance/formats/case_json.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

static rc_status parse(const char *text, rc_pool *pool, rc_case *c, rc_error *err) {
    json_t *object = json_loads(text, 0, NULL);
    require(object, "not JSON: %s", text);
    rc_status status = rc_case_from_json(object, pool, c, err);
    json_decref(object);
    return status == RC_OK ? rc_case_check(c, err) : status;
}

TEST(defaults_follow_the_other_keys) {
    rc_pool pool = {0};
    rc_error err;
    rc_case c;
    require_ok(parse("{\"lengths\": 7, \"heads\": 6.0, \"head_dim\": 16, \"scale\": null}", &pool,
                     &c, &err));
    assert_true(c.sequences == 1 && c.lengths[0] == 7 && c.kv_heads == 6 && c.scale == 0.25);
    assert_true(c.dtype == RC_BF16 && c.causal && c.window[0] == -1 && c.window[1] == -1);
    assert_true(c.ranks == 4 && c.layout == RC_ZIGZAG && c.scope == RC_PER_SEQUENCE &&
                c.uneven == RC_PAD);
    rc_pool_free(&pool);
}

TEST(every_case_survives_a_round_trip) {
    for (int64_t seed = 0; seed < 500; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = random_case(&random, 5000, lists.lengths), again;
        if (seed % 2)
            random_patterns(&random, &c, 5000, &lists);
        c.causal_block = c.causal ? c.causal_block : 1;
        rc_pool pool = {0};
        rc_error err;
        json_t *object = rc_case_to_json(&c);
        char *text = json_dumps(object, 0);
        require_ok(parse(text, &pool, &again, &err));
        assert_true(rc_case_hash(&again) == rc_case_hash(&c) && again.seed == c.seed);
        free(text);
        json_decref(object);
        rc_pool_free(&pool);
    }
}

TEST(a_bad_slice_is_named) {
    static const char *const bad[][2] = {
        {"3", "slices[1]: a slice is an object"},
        {"{\"q\": [4, 8], \"type\": \"full\"}", "slices[1]: k is missing"},
        {"{\"q\": [4, 8.5], \"k\": [0, 1], \"type\": \"full\"}", "slices[1]: q is not two whole"},
        {"{\"q\": [6, 4], \"k\": [0, 1], \"type\": \"full\"}", "slices[1]: q [6, 4] ends before"},
        {"{\"q\": [4, 8], \"k\": [0, 1], \"type\": \"casual\"}", "slices[1]: type must be one of"},
        {"{\"q\": [4, 8], \"k\": [0, 1], \"tpye\": \"full\"}", "slices[1]: unknown key \"tpye\""},
        {"{\"q\": [4, 8], \"k\": [0, 9], \"type\": \"full\"}",
         "slices[1]: k [0, 9] runs past the 8"},
        {"{\"q\": [4, 8], \"k\": [0, 1], \"type\": \"full\", \"heads\": [0, 5]}",
         "slices[1]: heads [0, 5] runs past the 4"},
        {"{\"q\": [3, 8], \"k\": [3, 8], \"type\": \"causal\"}",
         "slices[1] overlaps slices[0]: both hold query 3 and key 3"},
    };
    for (int i = 0; i < RC_COUNT(bad); i++) {
        rc_pool pool = {0};
        rc_error err;
        rc_case c;
        char text[256];
        snprintf(text, sizeof text,
                 "{\"lengths\": 8, \"slices\": [{\"q\": [0, 4], \"k\": [0, 4], \"type\": "
                 "\"causal\"}, %s]}",
                 bad[i][0]);
        require_error(parse(text, &pool, &c, &err), RC_INVALID, bad[i][1]);
        rc_pool_free(&pool);
    }
}

TEST(a_bad_case_names_its_key) {
    static const char *const bad[][2] = {
        {"[1]", "one JSON object"},
        {"{}", "lengths is missing"},
        {"{\"lengths\": []}", "lengths: [] is not a list"},
        {"{\"lengths\": [1.5]}", "lengths: [1.5]"},
        {"{\"lengths\": [-1]}", "lengths: -1 is out of range"},
        {"{\"lengths\": [1073741824, 1]}", "total"},
        {"{\"lengths\": [4], \"kvheads\": 2}", "nearest known one is \"kv_heads\""},
        {"{\"lengths\": [4], \"kv_heads\": 3}", "kv_heads (3) must divide heads (4)"},
        {"{\"lengths\": [4], \"head_dim\": 257}", "head_dim: 257"},
        {"{\"lengths\": [4], \"head_dim\": 0}", "head_dim: 0"},
        {"{\"lengths\": [4], \"causal\": \"yes\"}", "causal: \"yes\" is not true or false"},
        {"{\"lengths\": [4], \"window\": [3]}", "window: [3]"},
        {"{\"lengths\": [4], \"window\": [-2, 0]}", "window: -2"},
        {"{\"lengths\": [4], \"layout\": 1}", "one of contiguous, zigzag, striped"},
        {"{\"lengths\": [4], \"s2_wrap\": true}", "even s2_group"},
        {"{\"lengths\": [6], \"s2_wrap\": true, \"s2_group\": 4}", "sequence 0 has 6"},
        {"{\"lengths\": [4], \"name\": 3}", "name must be text"},
    };
    for (int i = 0; i < RC_COUNT(bad); i++) {
        rc_pool pool = {0};
        rc_error err;
        rc_case c;
        require_error(parse(bad[i][0], &pool, &c, &err), RC_INVALID, bad[i][1]);
        rc_pool_free(&pool);
    }
}

static rc_status from_flag(const char *key, const char *text, rc_pool *pool, rc_case *c,
                           rc_error *err) {
    json_t *object = json_pack("{si}", "lengths", 1);
    rc_status status = rc_case_key_set(object, key, text, err);
    if (status == RC_OK)
        status = rc_case_from_json(object, pool, c, err);
    json_decref(object);
    return status;
}

TEST(flags_read_as_people_type_them) {
    static const char *const lists[] = {"64,32",    "64, 32",   " 64 ,32 ",
                                        "[64, 32]", "(64, 32)", "64,32,"};
    static const char *const halves[] = {"fp16", "F16", "float16", "torch.float16", "torch.half"};
    static const char *const bad[][2] = {{"lengths", "12abc"},  {"lengths", "64 32"},
                                         {"lengths", "64,,32"}, {"lengths", ""},
                                         {"lengths", "[64"},    {"heads", "1.5"},
                                         {"heads", "0x10"},     {"scale", "nan"},
                                         {"scale", "inf"},      {"scale", "0,5"},
                                         {"dtype", "fp8"},      {"window", "255"},
                                         {"causal", "maybe"},   {"seed", "99999999999999999999"}};
    rc_pool pool = {0};
    rc_error err;
    rc_case c;
    for (int i = 0; i < RC_COUNT(lists); i++) {
        require_ok(from_flag("lengths", lists[i], &pool, &c, &err));
        assert_true(c.sequences == 2 && c.lengths[0] == 64 && c.lengths[1] == 32);
    }
    for (int i = 0; i < RC_COUNT(halves); i++) {
        require_ok(from_flag("dtype", halves[i], &pool, &c, &err));
        assert_int_equal(c.dtype, RC_FP16);
    }
    for (int i = 0; i < RC_COUNT(bad); i++)
        require_error(from_flag(bad[i][0], bad[i][1], &pool, &c, &err), RC_INVALID, bad[i][0]);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_follow_the_other_keys),
        cmocka_unit_test(every_case_survives_a_round_trip),
        cmocka_unit_test(a_bad_slice_is_named),
        cmocka_unit_test(a_bad_case_names_its_key),
        cmocka_unit_test(flags_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
