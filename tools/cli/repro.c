#include "conformance/replay/repro.h"
#include "conformance/io/text.h"
#include "conformance/results/result_json.h"
#include "tools/cli/results.h"
#include "tools/cli/terminal.h"

#include <fnmatch.h>
#include <omp.h>
#include <string.h>

typedef struct {
    rc_field_report report;
    const char *skip; /* why it is not to run, or NULL */
    bool reproduced;
} chosen_report;

typedef struct {
    chosen_report *each;
    int count;
} chosen_reports;

static bool is_path(const char *pattern) {
    return strchr(pattern, '/') || fnmatch("*.json", pattern, 0) == 0;
}

static bool is_selected(const rc_selection *selection, const char *name) {
    bool selected = selection->pattern_count == 0;
    for (int i = 0; i < selection->pattern_count; i++)
        selected = selected || fnmatch(selection->patterns[i], name, 0) == 0;
    return selected;
}

static rc_status check_pattern(const char *pattern, rc_error *err) {
    rc_nearest nearest = {.word = pattern};
    rc_error names = {""};
    for (int i = 0; rc_field_report_name(i); i++) {
        if (fnmatch(pattern, rc_field_report_name(i), 0) == 0)
            return RC_OK;
        rc_nearest_offer(&nearest, rc_field_report_name(i));
        rc_error_set(&names, "%s%s %s", names.message, i > 0 ? "," : "", rc_field_report_name(i));
    }
    return RC_FAIL(err, RC_INVALID, "no report \"%.100s\"; the nearest is %s. The reports are%s",
                   pattern, nearest.best, names.message);
}

static rc_status add_report(const char *name_or_path, rc_pool *pool, chosen_reports *chosen,
                            rc_error *err) {
    rc_field_report *report = &chosen->each[chosen->count++].report;
    RC_TRY(rc_field_report_read(name_or_path, pool, report, err));
    return rc_repro_check(report, err);
}

/* Reads them all first, so that a bad one is refused before the slow ones run. */
static rc_status choose(cli_options *options, chosen_reports *chosen, rc_error *err) {
    const rc_selection *selection = &options->selection;
    int built_in = 0;
    while (rc_field_report_name(built_in))
        built_in++;
    *chosen = (chosen_reports){
        rc_pool_zeros(&options->pool, built_in + selection->pattern_count, sizeof *chosen->each),
        0};
    if (!chosen->each)
        return RC_OUT_OF_MEMORY(err);
    for (int i = 0; i < selection->pattern_count; i++) {
        const char *pattern = selection->patterns[i];
        RC_TRY(is_path(pattern) ? add_report(pattern, &options->pool, chosen, err)
                                : check_pattern(pattern, err));
    }
    for (int i = 0; i < built_in; i++) {
        if (!is_selected(selection, rc_field_report_name(i)))
            continue;
        rc_status status = add_report(rc_field_report_name(i), &options->pool, chosen, err);
        if (status != RC_UNAVAILABLE || options->pool.exhausted)
            RC_TRY(status);
        else
            chosen->each[chosen->count - 1].skip =
                rc_text_copy(err->message, strlen(err->message), &options->pool);
    }
    return RC_OK;
}

static const char *word_for(const chosen_report *chosen) {
    return chosen->skip ? "SKIP" : chosen->reproduced ? "PASS" : "FAIL";
}

static rc_status replay(chosen_report *chosen, cli_outcome *outcome, rc_error *err) {
    const rc_field_report *report = &chosen->report;
    double start = omp_get_wtime();
    rc_result result;
    if (chosen->skip) {
        rc_result_unjudged(&result, RC_UNAVAILABLE, chosen->skip);
    } else {
        RC_TRY(rc_repro_run(report, stdout, &chosen->reproduced, err));
        rc_result_unjudged(&result, RC_OK,
                           chosen->reproduced ? "the fault showed, and the right path passed"
                                              : "the fault did not show, or the right path failed");
        result.verdict = chosen->reproduced ? RC_VERDICT_PASS : RC_VERDICT_FAIL;
        outcome->failed |= !chosen->reproduced;
    }
    printf("\n%s %s: %s\n", word_for(chosen), report->name, result.message);

    char rerun[1024] = "ringcheck repro";
    FILE *words = fmemopen(rerun, sizeof rerun - 1, "a");
    if (!words)
        return RC_OUT_OF_MEMORY(err);
    cli_put_shell_word(words, report->name);
    fclose(words);
    const rc_result_label label = {report->name, "cpu", rerun, &report->cases.each[0].c,
                                   omp_get_wtime() - start};
    int failed = json_array_append_new(outcome->items, rc_result_to_json(&label, &result));
    return failed ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

/* The accounts of many reports fill many screens, so the last screen is their index. */
static void print_index(const chosen_reports *chosen) {
    int reproduced = 0;
    fputs("\n\n", stdout);
    for (const chosen_report *one = chosen->each; one < chosen->each + chosen->count; one++) {
        printf("%s ", word_for(one));
        cli_print_column(one->report.name, CLI_NAME_WIDTH);
        puts(one->report.title);
        reproduced += one->reproduced;
    }
    printf("\n%d of %d reports reproduced\n", reproduced, chosen->count);
}

static rc_status repro(cli_options *options, cli_outcome *outcome, rc_error *err) {
    chosen_reports chosen;
    RC_TRY(choose(options, &chosen, err));
    bool replayed = false;
    for (int i = 0; i < chosen.count; i++) {
        replayed |= !chosen.each[i].skip;
        fputs(i > 0 ? "\n\n" : "", stdout);
        RC_TRY(replay(&chosen.each[i], outcome, err));
    }
    if (!replayed)
        snprintf(outcome->shortfall, sizeof outcome->shortfall, "nothing was replayed");
    outcome->failed |= !replayed;
    if (chosen.count > 1)
        print_index(&chosen);
    return RC_OK;
}

const cli_command cli_repro = {
    .name = "repro",
    .summary = "Replay a field report: the fault, its cause, the right result.",
    .usage = "[REPORT...] [--json FILE]",
    .help =
        "A REPORT is a glob over the reports' names, such as 'lse-*', or the path of a report "
        "file.\n"
        "With none it replays them all, and ends with a line on each. docs/reports.md lists them,\n"
        "and says how to write one. The exit status is 0 when each fault showed and each right "
        "path\n"
        "passed.\n\n" CLI_JSON_HELP,
    .example = "zigzag-2999",
    .takes = TAKES_PATTERNS | TAKES_JSON,
    .json_key = "results",
    .run = repro,
};
