#include "conformance/repro/repro.h"
#include "conformance/files/result_json.h"
#include "tools/cli/commands.h"

#include <fnmatch.h>
#include <omp.h>

static bool is_selected(const rc_selection *selection, const char *name) {
    bool selected = selection->pattern_count == 0;
    for (int i = 0; i < selection->pattern_count; i++)
        selected = selected || fnmatch(selection->patterns[i], name, 0) == 0;
    return selected;
}

static rc_status check_pattern(const char *pattern, rc_error *err) {
    rc_error_set(err, "no report \"%.100s\"; the reports are", pattern);
    for (int i = 0; rc_repro_name(i); i++) {
        if (fnmatch(pattern, rc_repro_name(i), 0) == 0)
            return RC_OK;
        rc_error_set(err, "%s%s %s", err->message, i > 0 ? "," : "", rc_repro_name(i));
    }
    return RC_INVALID;
}

static rc_status replay(const char *name, cli_options *options, cli_outcome *outcome,
                        rc_error *err) {
    double start = omp_get_wtime();
    rc_repro_outcome replayed;
    RC_TRY(rc_repro_run(name, stdout, &options->pool, &replayed, err));
    rc_result result;
    rc_result_unjudged(&result, RC_OK,
                       replayed.reproduced ? "the fault showed, and the right path passed"
                                           : "the fault did not show, or the right path failed");
    result.verdict = replayed.reproduced ? RC_VERDICT_PASS : RC_VERDICT_FAIL;
    outcome->failed |= !replayed.reproduced;
    printf("\n%s %s: %s\n", replayed.reproduced ? "PASS" : "FAIL", name, result.message);

    char rerun[128];
    snprintf(rerun, sizeof rerun, "ringcheck repro %s", name);
    const rc_result_label label = {name, "cpu", rerun, &replayed.c, omp_get_wtime() - start};
    int failed = json_array_append_new(outcome->items, rc_result_to_json(&label, &result));
    return failed ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

static rc_status repro(cli_options *options, cli_outcome *outcome, rc_error *err) {
    for (int i = 0; i < options->selection.pattern_count; i++)
        RC_TRY(check_pattern(options->selection.patterns[i], err));
    for (int i = 0; rc_repro_name(i); i++)
        if (is_selected(&options->selection, rc_repro_name(i))) {
            fputs(json_array_size(outcome->items) > 0 ? "\n\n" : "", stdout);
            RC_TRY(replay(rc_repro_name(i), options, outcome, err));
        }
    return RC_OK;
}

const cli_command cli_repro = {
    .name = "repro",
    .summary = "Replay a field report: the fault, its cause, the right result.",
    .usage = "[REPORT...] [--json FILE]",
    .help =
        "With no REPORT it replays them all. The exit status is 0 when each fault showed and each\n"
        "right path passed.\n",
    .example = "zigzag-2999",
    .takes = TAKES_PATTERNS | TAKES_JSON,
    .json_key = "results",
    .run = repro,
};
