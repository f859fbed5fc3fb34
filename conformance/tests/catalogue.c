/* The suite catches every known kind of fault, and docs/reports.md says where. */
#include "conformance/faults/registry.h"
#include "conformance/replay/repro.h"
#include "conformance/suite/suite.h"
#include "reference/base/integer.h"
#include "reference/cpu/backend.h"
#include "reference/tests/check.h"

static rc_field_report report_named(const char *name, rc_pool *pool) {
    rc_field_report report;
    rc_error err;
    require_ok(rc_field_report_read(name, pool, &report, &err));
    require_ok(rc_repro_check(&report, &err));
    return report;
}

static bool runs_by_default(const char *fixture, rc_pool *pool) {
    rc_suite suite;
    rc_error err;
    require_ok(rc_suite_select(&(rc_selection){0}, pool, &suite, &err));
    for (int64_t i = 0; i < suite.count; i++)
        if (strcmp(suite.entries[i].name, fixture) == 0)
            return !suite.entries[i].skip;
    return false;
}

/* No small case reaches these limits. */
static bool needs_a_slow_fixture(const char *kind) {
    return strcmp(kind, "int32-element-offset") == 0 || strcmp(kind, "too-many-sequences") == 0;
}

TEST(each_form_of_each_kind_is_caught_by_its_fixtures) {
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++) {
        if (!fault->what)
            continue;
        rc_pool pool = {0};
        const rc_reported_cases cases = report_named(fault->name, &pool).cases;
        int catches = 0;
        for (const rc_reported_case *one = cases.each; one < cases.each + cases.count; one++) {
            if (!one->fixture || !rc_known_fault_fits(fault, fault->name, &one->c))
                continue;
            rc_result result;
            rc_planted_judge_with_sums(&fault->planted, &one->c, fault->only_if_wide_sums, &result);
            require(result.verdict == fault->verdict, "%s on %s: %s: %s", fault->name, one->fixture,
                    rc_verdict_names[result.verdict], result.message);
            require(runs_by_default(one->fixture, &pool) != needs_a_slow_fixture(fault->name),
                    "%s is in the wrong folder", one->fixture);
            catches++;
        }
        require(catches > 0, "no fixture catches %s: %s", fault->name, fault->what);
        rc_pool_free(&pool);
    }
}

/* Or the verdicts above could come from the planting, and not from the fault. */
TEST(a_fault_passes_where_nothing_triggers_it) {
    static const struct {
        const char *kind, *keys;
    } harmless[] = {
        {"floor-local-length", "{}"},
        {"short-sequence-slice", "{\"lengths\": [7]}"},
        {"real-offsets-on-padded-rows", "{\"lengths\": [4, 7]}"},
        {"padding-treated-as-real", "{\"lengths\": [7]}"},
        {"document-boundaries-dropped", "{\"lengths\": [0, 8]}"},
        {"zigzag-halves-without-causal", "{\"causal\": false, \"ranks\": 1}"},
        {"striped-diagonal", "{\"ranks\": 1}"},
        {"window-unshifted", "{\"window\": [2, 0], \"ranks\": 1}"},
        {"option-dropped", "{\"window\": [7, 0]}"},
        {"lse-layout", "{\"lengths\": [8, 8], \"heads\": 1}"},
        {"empty-plus-empty", "{\"layout\": \"striped\"}"},
        {"empty-partial-not-neutral", "{\"causal\": false}"},
        {"merge-exp-overflow", "{\"softcap\": 5}"},
        {"stale-kv-in-backward", "{\"ranks\": 1}"},
        {"idle-rows-unwritten", "{}"},
        {"dq-through-bf16", "{}"},
        {"sixteen-bit-running-sums", "{\"lengths\": [256], \"ranks\": 32}"},
        {"receive-sized-like-own-shard", "{\"ranks\": 4}"},
        {"idle-rank-skips-exchange", "{}"},
        {"read-before-wait", "{\"window\": [0, 0]}"},
        {"strided-view-sent-as-dense", "{\"row_stride\": 128}"},
        {"int32-element-offset", "{\"row_stride\": 715827882}"}, /* row 3 starts at 2^31 - 2 */
        {"s2-group-must-divide", "{\"s2_group\": 2}"},
        {"key-mask-not-reordered",
         "{\"slices\": [{\"q\": [0, 8], \"k\": [0, 8], \"type\": \"full\"}]}"},
        {"key-list-in-local-rows", "{\"top_k\": 2, \"ranks\": 1}"},
    };
    for (int i = 0; i < RC_COUNT(harmless); i++) {
        rc_pool pool = {0};
        rc_error err;
        rc_case c;
        json_t *base = json_pack("{s[i] si si}", "lengths", 8, "heads", 2, "ranks", 2);
        require_ok(rc_fault_case_with(base, harmless[i].keys, &pool, &c, &err));
        int planted = 0;
        for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++)
            if (rc_known_fault_fits(fault, harmless[i].kind, &c)) {
                rc_result result;
                rc_planted_judge_with_sums(&fault->planted, &c, false, &result);
                require(result.verdict == RC_VERDICT_PASS, "%s: %s", fault->name, result.message);
                planted++;
            }
        require(planted > 0, "%s does not fit %s", harmless[i].kind, harmless[i].keys);
        rc_pool_free(&pool);
    }
}

/* Empty sequences take their places on the axis too, and cost nothing. */
TEST(a_launch_axis_ends_at_65535_and_our_ring_has_none) {
    static const int64_t lengths[65536] = {[0] = 4, [65534] = 4, [65535] = 4};
    const rc_known_fault *fault = rc_known_fault_named("too-many-sequences");
    rc_case c = rc_case_default(lengths, RC_COUNT(lengths) - 1);
    rc_result result;
    rc_planted_judge_with_sums(&fault->planted, &c, false, &result);
    assert_int_equal(result.verdict, RC_VERDICT_PASS);
    c.sequences++;
    rc_planted_judge_with_sums(&fault->planted, &c, false, &result);
    require_text(result.message, "cannot launch 65536 sequences");

    const rc_implementation ring = rc_implementation_ring(&rc_backend_cpu);
    rc_trials trials = {0};
    rc_trials_run(&trials, &c, &ring, &result);
    rc_trials_free(&trials);
    assert_int_equal(result.verdict, RC_VERDICT_PASS);
}

/* The caller frees it. */
static char *table_row(const rc_known_fault *fault, const rc_field_report *report) {
    char *row;
    size_t length;
    FILE *text = open_memstream(&row, &length);
    require(text, "out of memory");
    fprintf(text, "\n| `%s` | %s |", fault->name, report->title);
    for (int64_t i = 0; i < report->cases.count; i++)
        if (report->cases.each[i].fixture)
            fprintf(text, " `%s`", report->cases.each[i].fixture);
    fprintf(text, " | %s |", rc_verdict_names[fault->verdict]);
    for (int64_t i = 0; i < report->source_count; i++)
        fprintf(text, " [%d](%s)", (int)i + 1, report->sources[i]);
    fprintf(text, "%s%s |\n", report->source_count == 0 ? " none" : "",
            report->inferred ? " (inferred)" : "");
    fclose(text);
    return row;
}

TEST(the_docs_say_which_fixture_catches_each_kind) {
    char *page = NULL;
    FILE *file = fopen(RC_REPORTS_PAGE, "r");
    require(file && getdelim(&page, &(size_t){0}, '\0', file) > 0, "cannot read " RC_REPORTS_PAGE);
    fclose(file);
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++) {
        if (!fault->what)
            continue;
        rc_pool pool = {0};
        const rc_field_report report = report_named(fault->name, &pool);
        char *row = table_row(fault, &report);
        require(strstr(page, row), RC_REPORTS_PAGE " lacks this row:%s", row);
        free(row);
        rc_pool_free(&pool);
    }
    free(page);
}

TEST(every_report_is_valid) {
    rc_pool pool = {0};
    int reports = 0;
    while (rc_field_report_name(reports))
        report_named(rc_field_report_name(reports++), &pool);
    assert_true(reports >= 35);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_each_kind_is_caught_by_its_fixtures),
        cmocka_unit_test(a_fault_passes_where_nothing_triggers_it),
        cmocka_unit_test(a_launch_axis_ends_at_65535_and_our_ring_has_none),
        cmocka_unit_test(the_docs_say_which_fixture_catches_each_kind),
        cmocka_unit_test(every_report_is_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
