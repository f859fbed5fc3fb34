#include "conformance/io/text.h"
#include "gpu/backends.h"
#include "reference/base/blas.h"
#include "reference/base/integer.h"
#include "tools/cli/allocation.h"
#include "tools/cli/outputs.h"
#include "tools/cli/supervision.h"
#include "tools/cli/terminal.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_PASSED, EXIT_FAILED, EXIT_USAGE };

static const cli_command *const commands[] = {
    &cli_list,      &cli_run,     &cli_repro, &cli_verify, &cli_emit,   &cli_check, &cli_runner,
    &cli_reference, &cli_compare, &cli_plan,  &cli_fuzz,   &cli_faults, &cli_bench};

/* For the groups of flags that several commands share. */
static const struct {
    unsigned group;
    const char *text;
} shared_help[] = {
    {TAKES_JUNIT, "  --junit FILE       write the results as JUnit XML\n"},
    {TAKES_GATE,
     "  --expect FILE      hold the results to an earlier --json file: known failures stay green\n"
     "  --min-judged N     exit 1 if fewer cases were judged; it replaces the limit on refusals\n"},
    {TAKES_RULES,
     "  --forward-only     judge out and lse alone\n"
     "  --accumulate TYPE  the type of the running sums between ring steps: input or fp32\n"
     "  --scores TYPE      how scores are rounded by design: wide (not at all), input or tf32\n"},
};

static unsigned flags_of(const cli_command *command) {
    return command->takes | (cli_has_results(command->json_key) ? TAKES_JUNIT : 0);
}

static void print_overview(FILE *stream) {
    fputs("usage: ringcheck COMMAND [ARGUMENTS]\n\n"
          "Checks ring attention against an fp64 reference.\n\n",
          stream);
    for (int i = 0; i < RC_COUNT(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nringcheck COMMAND --help says more, and ringcheck --version what it was built with.\n",
          stream);
}

static void print_help(const cli_command *command) {
    printf("usage: ringcheck %s %s\n\n%s\n\n%s", command->name, command->usage, command->summary,
           command->help);
    for (int i = 0; i < RC_COUNT(shared_help); i++)
        if (flags_of(command) & shared_help[i].group)
            fputs(shared_help[i].text, stdout);
    if (command->takes & TAKES_CASE)
        cli_options_print_case_flags();
    printf("\nExample:\n  ringcheck %s %s\n", command->name, command->example);
}

static void print_version(void) {
    rc_error cuda, nccl;
    rc_gpu_describe_cuda(&cuda);
    rc_gpu_describe_nccl(&nccl);
    printf("ringcheck " RINGCHECK_VERSION "\nBLAS  %s\nCUDA  %s\nNCCL  ", rc_blas_description(),
           cuda.message);
    cli_print_text(stdout, nccl.message);
    puts("");
}

static rc_status find_command(const char *name, const cli_command **command, rc_error *err) {
    rc_nearest nearest = {.word = name};
    for (int i = 0; i < RC_COUNT(commands); i++) {
        *command = commands[i];
        if (strcmp(name, commands[i]->name) == 0)
            return RC_OK;
        rc_nearest_offer(&nearest, commands[i]->name);
    }
    return RC_FAIL(err, RC_INVALID,
                   "unknown command \"%s\"; the nearest is %s (see ringcheck --help)", name,
                   nearest.best);
}

static rc_status flush_output(rc_error *err) {
    return fflush(stdout) == 0 && !ferror(stdout)
               ? RC_OK
               : RC_FAIL(err, RC_FAILED, "cannot write to standard output");
}

static rc_status carry_out(const cli_command *command, cli_options *options, cli_outputs *outputs,
                           cli_outcome *outcome, rc_error *err) {
    RC_TRY(cli_outputs_check(outputs, err));
    /* Now, so that they are gone even if this process is killed. */
    cli_outputs_withdraw(outputs);
    outcome->items = json_array();
    RC_TRY(command->run(options, outcome, err));
    RC_TRY(flush_output(err));
    RC_TRY(cli_allocation_check(err));
    return cli_outputs_write(outputs, command->name, outcome, err);
}

/* Global for correct_early_exit. */
static cli_outputs *unfinished;

static rc_status start(int count, char **words, cli_options *options, cli_outcome *outcome,
                       rc_error *err) {
    const cli_command *command;
    cli_outputs outputs = {options, .json_key = cli_verify.json_key};
    unfinished = &outputs;
    rc_status status = find_command(words[0], &command, err);
    if (status == RC_OK) {
        outputs.json_key = command->json_key;
        status = cli_options_parse(count - 1, words + 1, flags_of(command), options, err);
    } else {
        /* A misspelt command has reports too. */
        cli_options_parse(count, words, TAKES_JSON | TAKES_JUNIT, options, &(rc_error){""});
    }
    if (status == RC_OK && options->help)
        print_help(command);
    else if (status == RC_OK)
        status = carry_out(command, options, &outputs, outcome, err);
    if (status != RC_OK)
        cli_outputs_withdraw(&outputs);
    unfinished = NULL;
    return status;
}

static rc_status dispatch(int count, char **words, cli_options *options, cli_outcome *outcome,
                          rc_error *err) {
    const cli_command *command;
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0) {
        if (count == 1 || words[1][0] == '-') {
            print_overview(stdout);
            return RC_OK;
        }
        RC_TRY(find_command(words[1], &command, err));
        print_help(command);
        return RC_OK;
    }
    if (strcmp(words[0], "--version") == 0) {
        print_version();
        return RC_OK;
    }
    return start(count, words, options, outcome, err);
}

/* Else the next file to be opened would become that stream, and get what is printed. */
static void plug_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

/* Each run frees tensors of the sizes that the next one needs. Fresh pages for them would cost as
 * much time as all the judging. Large ones do go back: the holes that they leave in the heap could
 * double the memory that a case was admitted with. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, -1);
}

/* OpenMP and OpenBLAS exit with 1 if they get no thread or memory, and that means a failed case. */
static void correct_early_exit(void) {
    if (!unfinished)
        return;
    fflush(stdout);
    cli_supervision_end();
    cli_outputs_withdraw(unfinished);
    _exit(EXIT_USAGE);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    atexit(correct_early_exit);
    plug_closed_streams();
    keep_freed_memory();
    cli_allocation_watch();
    /* So that a write past `ulimit -f` fails with a message, like one to a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    cli_options options = {0};
    cli_outcome outcome = {0};
    rc_error err;
    rc_status status = dispatch(argc - 1, argv + 1, &options, &outcome, &err);
    if (status == RC_OK)
        status = flush_output(&err);
    if (status != RC_OK) {
        fputs("ringcheck: ", stderr);
        cli_print_text(stderr, err.message);
        fputs("\n", stderr);
    }
    json_decref(outcome.items);
    json_decref(outcome.written);
    cli_options_free(&options);
    return status != RC_OK ? EXIT_USAGE : outcome.failed ? EXIT_FAILED : EXIT_PASSED;
}
