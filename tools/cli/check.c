#include "conformance/protocol/check.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/progress.h"

#include <omp.h>

typedef struct {
    char text[48];
} phrase;

static phrase date_of(time_t when) {
    phrase date = {"an impossible date"};
    struct tm parts;
    if (gmtime_r(&when, &parts))
        strftime(date.text, sizeof date.text, "%FT%TZ", &parts);
    return date;
}

static phrase age_of(time_t when) {
    const double minute = 60, hour = 60 * minute, day = 24 * hour;
    double age = difftime(time(NULL), when);
    phrase words = {"just now"};
    if (age >= 2 * day)
        snprintf(words.text, sizeof words.text, "%.0f days ago", age / day);
    else if (age >= 2 * hour)
        snprintf(words.text, sizeof words.text, "%.0f hours ago", age / hour);
    else if (age >= 2 * minute)
        snprintf(words.text, sizeof words.text, "%.0f minutes ago", age / minute);
    else if (age <= -2 * minute)
        snprintf(words.text, sizeof words.text, "ahead of this clock");
    return words;
}

/* An earlier job's results look like any others, but for their age. */
static void show_written(const rc_period *written, cli_outcome *outcome) {
    if (!written->any)
        return;
    const phrase first = date_of(written->first), last = date_of(written->last);
    printf("results written from %s (%s) to %s (%s)\n", first.text, age_of(written->first).text,
           last.text, age_of(written->last).text);
    outcome->written = json_pack("{ss ss}", "first", first.text, "last", last.text);
}

static rc_status check(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    rc_emitted emitted;
    RC_TRY(rc_emitted_open(options->folder, &options->selection, &options->pool, &emitted, err));
    if (emitted.manifest.rules.forward_only)
        puts("emitted with --forward-only: no gradient is judged");
    cli_progress progress = {{.command = cli_check.name, .options = options, .outcome = outcome},
                             &emitted.manifest};
    const rc_observer observer = cli_progress_observer(&progress);
    rc_period written;
    RC_TRY(rc_emitted_check(&emitted, cli_options_rules(options, emitted.manifest.rules), &observer,
                            &written, err));
    show_written(&written, outcome);
    cli_conclude(&progress.results, omp_get_wtime() - start);
    return RC_OK;
}

const cli_command cli_check = {
    .name = "check",
    .summary = "Judge what a runner wrote into a folder from emit.",
    .usage = "DIR [PATTERN...] [FLAGS]",
    .help =
        "DIR is the folder of emit or of verify --keep, or one ranks-N in it. A PATTERN is a glob\n"
        "over the names of its cases. A missing result is a crash.\n\n" CLI_JSON_HELP,
    .example = "runs --junit ringcheck.xml",
    .takes = TAKES_FOLDER | TAKES_PATTERNS | TAKES_JSON | TAKES_RULES | TAKES_GATE,
    .json_key = "results",
    .run = check,
};
