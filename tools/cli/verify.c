#include "conformance/protocol/verify.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/progress.h"
#include "tools/cli/supervision.h"

#include <omp.h>

static rc_status verify(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    rc_manifest manifest;
    RC_TRY(cli_select_for_runner(options, &manifest, err));
    cli_progress progress = {{.command = cli_verify.name, .options = options, .outcome = outcome},
                             &manifest};
    const rc_observer observer = cli_progress_observer(&progress);
    rc_runner runner;
    RC_TRY(cli_supervision_begin(options, &runner, err));
    bool gave_up;
    rc_status status = rc_verify(&manifest, runner, options->keep, &observer, &gave_up, err);
    cli_supervision_end();
    RC_TRY(status);
    if (gave_up)
        cli_print_giving_up(options->runner);
    progress.results.gave_up = gave_up;
    cli_conclude(&progress.results, omp_get_wtime() - start);
    return RC_OK;
}

const cli_command cli_verify = {
    .name = "verify",
    .summary = "Check your own implementation, through a runner.",
    .usage = "[PATTERN...] [FLAGS] -- COMMAND...",
    .help =
        "Cases are selected as for run. For each number of ranks, COMMAND is started on a folder "
        "of\n"
        "runs, with {dir}, {ranks} and {port} replaced in its arguments. In each run's subfolder,\n"
        "rank R reads case.json and in.R.safetensors, and writes out.R.safetensors.\n"
        "docs/verifying.md has a runner to start from.\n\n"
        "  --keep DIR         keep the runs' files and the runner's whole log\n" CLI_TIMEOUTS_HELP
            CLI_LIMITS_HELP CLI_JSON_HELP,
    .example = "--layout zigzag -- torchrun --nproc-per-node {ranks} runner.py {dir}",
    .takes = TAKES_PATTERNS | TAKES_CASE | TAKES_LIMITS | TAKES_JSON | TAKES_RULES | TAKES_GATE |
             TAKES_RUNNER | TAKES_KEEP,
    .json_key = "results",
    .run = verify,
};
