#include "conformance/protocol/verify.h"
#include "reference/integer.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/narrator.h"
#include "tools/cli/terminal.h"

#include <omp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double default_timeout = 300;

/* Global for the signal handler's sake. */
static rc_keeper keeper;

/* Waits for the clean-up, and then dies of the signal, as whoever sent it expects. */
static void on_interrupt(int number) {
    /* The main thread must stop, or it would write into the folder that is being removed. */
    if (gettid() != getpid()) {
        tgkill(getpid(), getpid(), number);
        return;
    }
    rc_keeper_dismiss(&keeper);
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_interrupts(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, before;
    sigfillset(&action.sa_mask);
    /* One that is ignored, as under nohup, stays so. */
    for (int i = 0; i < RC_COUNT(signals); i++)
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

static void print_giving_up(char *const *command) {
    while (*command && !strstr(*command, "{dir}"))
        command++;
    printf("\nstopped: " RC_GAVE_UP ", so any further cases were skipped.\n%s\n",
           *command ? "If it works on other cases, have it refuse these."
                    : "Its command has no {dir}, which is how it learns where the runs are.");
}

static rc_status verify(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    rc_suite suite;
    RC_TRY(rc_suite_select(&options->selection, &options->pool, &suite, err));
    cli_results_print_duplicates(&suite);
    const rc_manifest manifest =
        rc_manifest_make(&suite, cli_options_rules(options, rc_rules_for_runners), &options->pool);
    cli_narrator narrator = {{.command = cli_verify.name, .options = options, .outcome = outcome},
                             &manifest};
    const rc_observer observer = cli_narrator_observer(&narrator);
    rc_runner runner = {.keeper = &keeper};
    runner.timeout = options->timeout < 0 ? default_timeout : options->timeout;
    runner.startup_timeout =
        options->startup_timeout < 0 ? runner.timeout : options->startup_timeout;

    catch_interrupts();
    RC_TRY(rc_keeper_create(options->runner, !options->keep, &keeper, err));
    bool gave_up;
    rc_status status = rc_verify(&manifest, runner, options->keep, &observer, &gave_up, err);
    rc_keeper_dismiss(&keeper);
    cli_progress_clear();
    RC_TRY(status);
    if (gave_up)
        print_giving_up(options->runner);
    outcome->failed = gave_up;
    cli_conclude(&narrator.results, omp_get_wtime() - start);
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
        "  --keep DIR         keep the runs' files and the runner's whole log\n"
        "  --timeout S        the longest wait for the next finished run (300)\n"
        "  --startup-timeout S  the extra wait for the first (the same again)\n" CLI_LIMITS_HELP
            CLI_JSON_HELP,
    .example = "--layout zigzag -- torchrun --nproc-per-node {ranks} runner.py {dir}",
    .takes = TAKES_PATTERNS | TAKES_CASE | TAKES_LIMITS | TAKES_JSON | TAKES_RULES | TAKES_GATE |
             TAKES_RUNNER,
    .json_key = "results",
    .run = verify,
};
