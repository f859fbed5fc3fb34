#include "tools/cli/conclusion.h"

#include "conformance/files/expected.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>

static const char *text_of(const json_t *item, const char *field) {
    return json_string_value(json_object_get(item, field));
}

static void print_refusals(const json_t *items) {
    json_t *counts = json_object(), *count;
    const char *reason;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (rc_result_verdict(item) != RC_VERDICT_REFUSED)
            continue;
        reason = text_of(item, "message");
        json_object_set_new(counts, reason,
                            json_integer(json_integer_value(json_object_get(counts, reason)) + 1));
    }
    json_object_foreach(counts, reason, count) {
        printf("%" JSON_INTEGER_FORMAT " refused: ", json_integer_value(count));
        cli_print_text(stdout, reason);
        putchar('\n');
    }
    json_decref(counts);
}

static void print_changes(const json_t *items, rc_change change, const char *label) {
    int printed = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (rc_result_change(item) != change)
            continue;
        fputs(printed++ > 0 ? ", " : label, stdout);
        cli_print_name(stdout, text_of(item, "name"));
    }
    fputs(printed > 0 ? "\n" : "", stdout);
}

static void compare_with_expected(const json_t *expected, json_t *items) {
    int64_t absent = rc_expected_mark(expected, items);
    print_changes(items, RC_CHANGE_KNOWN_FAILURE, "known failures: ");
    print_changes(items, RC_CHANGE_FIXED, "fixed: ");
    print_changes(items, RC_CHANGE_NEW_FAILURE, "new failures: ");
    print_changes(items, RC_CHANGE_LOST_PASS, "passed before, now refused or skipped: ");
    if (absent > 0)
        printf("passed before, not selected now: %" PRId64 "\n", absent);
}

void cli_conclude(const cli_results *results, double seconds) {
    const cli_options *options = results->options;
    cli_outcome *outcome = results->outcome;
    const int64_t *counts = results->counts;
    int64_t failed = cli_results_failed(results), judged = counts[RC_VERDICT_PASS] + failed;
    putchar('\n');
    print_refusals(outcome->items);
    if (options->expected)
        compare_with_expected(options->expected, outcome->items);
    printf("%" PRId64 " passed, %" PRId64 " failed, ", counts[RC_VERDICT_PASS], failed);
    if (counts[RC_VERDICT_REFUSED] > 0)
        printf("%" PRId64 " refused, ", counts[RC_VERDICT_REFUSED]);
    printf("%" PRId64 " skipped in %.0f s", counts[RC_VERDICT_SKIPPED], seconds);
    if (judged == 0)
        snprintf(outcome->shortfall, sizeof outcome->shortfall, "nothing was judged");
    else if (judged < options->min_judged)
        snprintf(outcome->shortfall, sizeof outcome->shortfall,
                 "%" PRId64 " judged, and --min-judged asks for %" PRId64, judged,
                 options->min_judged);
    printf("%s%s\n", *outcome->shortfall ? ": " : "", outcome->shortfall);

    outcome->failed = outcome->failed || *outcome->shortfall;
    for (size_t i = 0; i < json_array_size(outcome->items); i++)
        outcome->failed = outcome->failed || rc_result_is_red(json_array_get(outcome->items, i));
}
