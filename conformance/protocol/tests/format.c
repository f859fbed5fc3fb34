/* check makes a run's inputs again, and finds its folder by name. So a folder of format 1 opens
 * only while both stay as they are here. Once a release is out, other inputs or kinds need a new
 * format number, with these kept for the old one. */
#include "conformance/files/document.h"
#include "conformance/protocol/case_file.h"
#include "conformance/protocol/tests/scratch.h"
#include "reference/integer.h"

TEST(format_1_keeps_its_folders_and_inputs) {
    static const struct {
        const char *folder, *digest;
    } runs[] = {
        {"000-a-case-0-normal", "903cc6b3685c73ab"},
        {"000-a-case-1-peaked", "396bccd408b3fe74"},
        {"000-a-case-2-probe-out-dv", "1b9f29863252a7cf"},
        {"000-a-case-3-probe-dq", "4951ae205d3f4573"},
        {"000-a-case-4-probe-dk", "878be43abb211c8f"},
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

int main(void) {
    const struct CMUnitTest tests[] = {TEST_IN_SCRATCH(format_1_keeps_its_folders_and_inputs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
