#include "tools/cli/conclusion.h"

#include "conformance/protocol/verify.h"
#include "conformance/results/expected.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>

static void print_refusals(const json_t *items) {
    json_t *counts = json_object(), *count;
    const char *reason;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (rc_result_verdict(item) != RC_VERDICT_REFUSED)
            continue;
        reason = rc_result_text(item, "message");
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
        cli_print_name(stdout, rc_result_text(item, "name"));
    }
    fputs(printed > 0 ? "\n" : "", stdout);
}

static void print_differences(const json_t *items) {
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!*rc_result_text(item, "difference"))
            continue;
        fputs("  ", stdout);
        cli_print_name(stdout, rc_result_text(item, "name"));
        printf(": %s\n", rc_result_text(item, "difference"));
    }
}

static void compare_with_expected(const json_t *expected, json_t *items) {
    int64_t absent = rc_expected_mark(expected, items);
    print_changes(items, RC_CHANGE_KNOWN_FAILURE, "known failures: ");
    print_changes(items, RC_CHANGE_FIXED, "fixed: ");
    print_changes(items, RC_CHANGE_NEW_FAILURE, "new failures: ");
    print_differences(items);
    print_changes(items, RC_CHANGE_NOT_REACHED, "not reached, so not known failures: ");
    print_changes(items, RC_CHANGE_LOST_PASS, "passed before, now refused or skipped: ");
    print_changes(items, RC_CHANGE_LOST_FAILURE, "failed before, now refused or skipped: ");
    if (absent > 0)
        printf("passed before, not selected now: %" PRId64 "\n", absent);
}

static void find_shortfall(const cli_results *results, char *text, size_t size) {
    int64_t least = results->options->min_judged;
    if (results->judged == 0)
        snprintf(text, size, "nothing was judged");
    else if (results->gave_up)
        snprintf(text, size, RC_GAVE_UP);
    else if (results->judged < least)
        snprintf(text, size, "%" PRId64 " judged, and --min-judged asks for %" PRId64,
                 results->judged, least);
    else if (least < 0 && 5 * results->plain_refused > 4 * results->plain)
        snprintf(text, size,
                 "the runner refused %" PRId64 " of the %" PRId64
                 " cases that have no needs, over four fifths; fit the cases to it with case "
                 "flags, or give --min-judged",
                 results->plain_refused, results->plain);
}

static void print_count(int64_t count, const char *label) {
    if (count > 0)
        printf("%" PRId64 " %s, ", count, label);
}

static void print_summary(const cli_results *results, double seconds) {
    const int64_t *counts = results->counts;
    const char *shortfall = results->outcome->shortfall;
    if (results->unreached > 0)
        printf("failed without being reached, so not judged: %" PRId64 "\n", results->unreached);
    printf("%" PRId64 " passed, %" PRId64 " failed, ", counts[RC_VERDICT_PASS],
           cli_results_failed(results));
    print_count(counts[RC_VERDICT_REFUSED], "refused");
    print_count(counts[RC_VERDICT_INCONCLUSIVE], "inconclusive");
    printf("%" PRId64 " skipped in %.0f s%s%s%s\n", counts[RC_VERDICT_SKIPPED], seconds,
           results->bad_exits > 0 ? ": the runner ended badly after its last result" : "",
           *shortfall ? ": " : "", shortfall);
}

void cli_conclude(const cli_results *results, double seconds) {
    cli_outcome *outcome = results->outcome;
    putchar('\n');
    print_refusals(outcome->items);
    if (results->options->expected)
        compare_with_expected(results->options->expected, outcome->items);
    find_shortfall(results, outcome->shortfall, sizeof outcome->shortfall);
    print_summary(results, seconds);

    outcome->failed = *outcome->shortfall;
    for (size_t i = 0; i < json_array_size(outcome->items); i++)
        outcome->failed = outcome->failed || rc_result_is_red(json_array_get(outcome->items, i));
}
