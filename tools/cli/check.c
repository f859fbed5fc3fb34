#include "conformance/protocol/check.h"
#include "conformance/files/output.h"
#include "reference/integer.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/narrator.h"

#include <omp.h>

static rc_status protect_manifest(const cli_options *options, const rc_emitted *emitted,
                                  rc_error *err) {
    const rc_path manifest = rc_path_of("%s/" RC_MANIFEST_FILE, emitted->root.text);
    const char *input = manifest.text, *const reports[] = {options->json, options->junit};
    for (int i = 0; i < RC_COUNT(reports); i++)
        if (reports[i])
            RC_TRY(rc_output_check(reports[i], &input, 1, err));
    return RC_OK;
}

static rc_status check(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    rc_emitted emitted;
    RC_TRY(rc_emitted_open(options->folder, &options->selection, &options->pool, &emitted, err));
    RC_TRY(protect_manifest(options, &emitted, err));
    if (emitted.manifest.rules.forward_only)
        puts("emitted with --forward-only: no gradient is judged");
    cli_narrator narrator = {{.command = cli_check.name, .options = options, .outcome = outcome},
                             &emitted.manifest};
    const rc_observer observer = cli_narrator_observer(&narrator);
    RC_TRY(rc_emitted_check(&emitted, cli_options_rules(options, emitted.manifest.rules), &observer,
                            err));
    cli_conclude(&narrator.results, omp_get_wtime() - start);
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
