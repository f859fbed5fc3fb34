/* check makes a run's inputs again, and finds its folder by name. So a folder of format 1 opens
 * only while both stay as they are here. Once a release is out, other inputs or kinds need a new
 * format number, with these kept for the old one. */
#include "conformance/inputs/sampling.h"
#include "conformance/io/json_file.h"
#include "conformance/protocol/case_file.h"
#include "conformance/tests/scratch.h"
#include "reference/tests/random.h"

TEST(format_1_keeps_its_folders_and_inputs) {
    static const struct {
        const char *folder, *digest;
    } runs[] = {
        {"000-a-case-0-normal", "903cc6b3685c73ab"},
        {"000-a-case-1-peaked", "396bccd408b3fe74"},
        {"000-a-case-2-probe-out-dv", "1b9f29863252a7cf"},
        {"000-a-case-3-probe-dq", "4951ae205d3f4573"},
        {"000-a-case-4-probe-dk", "878be43abb211c8f"},
        {"000-a-case-5-graded", "c384036cca53fe88"},
        {"000-a-case-6-extreme", "371a9e3d053ee139"},
    };
    static const int64_t lengths[] = {45, 0, 18};
    rc_entry entry = {.name = "a case", .c = rc_case_default(lengths, RC_COUNT(lengths))};
    entry.c.kv_heads = 2;
    entry.c.window[0] = 30;
    entry.c.seed = 7;
    const rc_manifest manifest = {.entries = &entry, .count = 1};
    const rc_path folder = emit_one(*state, &manifest);
    assert_int_equal(RC_KINDS, RC_COUNT(runs));
    for (int i = 0; i < RC_COUNT(runs); i++) {
        json_t *keys;
        rc_error err;
        const rc_path path = rc_path_of("%s/%s/" RC_CASE_FILE, folder.text, runs[i].folder);
        require_ok(rc_document_read(path.text, &keys, &err));
        assert_string_equal(json_string_value(json_object_get(keys, "inputs_digest")),
                            runs[i].digest);
        json_decref(keys);
    }
}

TEST(format_1_keeps_its_samples) {
    int64_t length = 50341, sum = 0;
    rc_case c = rc_case_default(&length, 1);
    c.heads = c.kv_heads = 1;
    rc_pool pool = {0};
    rc_problem problem = compiled(&c, &pool);
    assert_false(rc_sampling_applies(&c, &problem.mask));
    length = 60000;
    problem = compiled(&c, &pool);
    assert_true(rc_sampling_applies(&c, &problem.mask));
    const bool *chosen = rc_sampling_choose(&problem, &pool);
    for (int64_t token = 0; token < length; token++)
        sum += chosen[token] * token;
    assert_int_equal(sum, 23660027);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_IN_SCRATCH(format_1_keeps_its_folders_and_inputs),
                                       cmocka_unit_test(format_1_keeps_its_samples)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
