#include "conformance/suite/suite.h"
#include "conformance/suite/fixtures.h"
#include "gpu/backends.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"

static const rc_entry *find(const rc_suite *suite, const char *name, const char *suffix) {
    for (const rc_entry *entry = suite->entries; entry < suite->entries + suite->count; entry++)
        if (strncmp(entry->name, name, strlen(name)) == 0 &&
            strcmp(entry->name + strlen(name), suffix) == 0)
            return entry;
    return NULL;
}

TEST(every_fixture_is_valid_distinct_and_says_what_it_guards) {
    rc_pool pool = {0};
    rc_error err;
    rc_suite suite;
    require_ok(rc_suite_select(&(rc_selection){.with_slow = true}, &pool, &suite, &err));
    for (const rc_fixture_file *file = rc_fixture_files; file->name; file++) {
        if (!(file->folder & RC_FIXTURES_OF_SUITE))
            continue;
        const rc_entry *entry = find(&suite, file->name, "");
        require(entry && !entry->skip && *entry->guards, "%s", file->name);
    }
    rc_pool_free(&pool);
}

TEST(a_fixture_too_large_for_the_model_has_a_small_sibling) {
    rc_pool pool = {0};
    rc_error err;
    rc_suite suite;
    require_ok(rc_suite_select(&(rc_selection){.with_slow = true}, &pool, &suite, &err));
    for (const rc_entry *entry = suite.entries; entry < suite.entries + suite.count; entry++) {
        const int64_t none = 0;
        rc_case emptied = entry->c;
        emptied.lengths = &none;
        emptied.sequences = 1;
        bool too_large = rc_backend_cuda_model.takes(&entry->c, &err) != RC_OK &&
                         rc_backend_cuda_model.takes(&emptied, &err) == RC_OK;
        const rc_entry *sibling = find(&suite, entry->name, "-small");
        require(sibling || !too_large || entry->slow, "%s has no small sibling", entry->name);
        if (sibling)
            require_ok(rc_backend_cuda_model.takes(&sibling->c, &err));
    }
    rc_pool_free(&pool);
}

TEST(the_default_suite_covers_the_long_reports) {
    rc_pool pool = {0};
    rc_error err;
    rc_suite suite;
    require_ok(rc_suite_select(&(rc_selection){0}, &pool, &suite, &err));
    static const char *const reports[] = {"zigzag-2999", "lse-after-unpad", "split-1775",
                                          "split-50341", "s2-batch-2"};
    for (int i = 0; i < RC_COUNT(reports); i++) {
        assert_non_null(find(&suite, reports[i], ""));
        assert_non_null(find(&suite, reports[i], "-small"));
    }
    assert_null(find(&suite, "split-50341-chunk", ""));
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_fixture_is_valid_distinct_and_says_what_it_guards),
        cmocka_unit_test(a_fixture_too_large_for_the_model_has_a_small_sibling),
        cmocka_unit_test(the_default_suite_covers_the_long_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
