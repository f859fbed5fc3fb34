#include "tools/cli/progress.h"

#include "conformance/protocol/verify.h"
#include "conformance/suite/trial.h"
#include "tools/cli/terminal.h"

#include <string.h>

rc_status cli_select_for_runner(cli_options *options, rc_manifest *manifest, rc_error *err) {
    rc_suite suite;
    options->selection.bytes = rc_judging_bytes;
    RC_TRY(rc_suite_select(&options->selection, &options->pool, &suite, err));
    cli_results_print_duplicates(&suite);
    *manifest =
        rc_manifest_make(&suite, cli_options_rules(options, rc_rules_for_runners), &options->pool);
    return RC_OK;
}

static rc_status print_result(void *context, const rc_entry *entry, const rc_result *result,
                              double seconds, rc_error *err) {
    cli_results *results = &((cli_progress *)context)->results;
    cli_progress_clear();
    if (result->verdict == RC_VERDICT_PASS)
        cli_results_print_pass(entry, CLI_RUNNER, result, seconds, NULL);
    /* verify says this once, and not for each case. */
    results->quiet =
        result->verdict == RC_VERDICT_SKIPPED && strcmp(result->message, RC_GAVE_UP) == 0;
    return cli_results_add(results, entry, CLI_RUNNER, result, seconds, err);
}

static void show_progress(void *context, const char *activity, const rc_entry *entry) {
    const rc_manifest *manifest = ((cli_progress *)context)->manifest;
    /* Cases go by their number of ranks first. */
    int64_t before = 0;
    for (const rc_entry *e = manifest->entries; e < manifest->entries + manifest->count; e++)
        before += e->c.ranks < entry->c.ranks || (e->c.ranks == entry->c.ranks && e < entry);
    char text[64];
    snprintf(text, sizeof text, "%s %s", activity, entry->name);
    cli_progress_clear();
    cli_progress_show(before, manifest->count, text);
}

static rc_status print_bad_exit(void *context, int64_t ranks, const rc_result *result,
                                rc_error *err) {
    return cli_results_add_bad_exit(&((cli_progress *)context)->results, ranks, result, err);
}

rc_observer cli_progress_observer(cli_progress *progress) {
    return (rc_observer){print_result, show_progress, cli_print_note, progress, print_bad_exit};
}
