/* Prints and counts the results of a command that goes through a suite. */
#ifndef RC_CLI_RESULTS_H
#define RC_CLI_RESULTS_H

#include "conformance/judge/judge.h"
#include "tools/cli/commands.h"

#include <stdio.h>

enum { CLI_NAME_WIDTH = 29 };

/* The backend of results that come from a runner's files, and from the user's own. */
#define CLI_RUNNER "runner"
#define CLI_FILES "files"

typedef struct {
    const char *command;
    const cli_options *options;
    cli_outcome *outcome;
    int64_t counts[RC_VERDICTS];
    int64_t judged, unreached;
    int64_t plain, plain_refused; /* of the cases with no needs that were tried */
    int64_t bad_exits;
    bool gave_up;      /* on the runner */
    bool quiet;        /* cli_results_add prints nothing */
    bool spells_cases; /* a rerun command has a case that no pattern names as flags */
} cli_results;

/* Counts a result and adds it to the outcome. Unless it is a pass, which each command words for
 * itself, also prints it. One that was cut short by a lack of memory is an error. */
rc_status cli_results_add(cli_results *results, const rc_entry *entry, const char *backend,
                          const rc_result *result, double seconds, rc_error *err);

/* Prints and adds a result for an rc_observer's bad_exit, which counts as no case. */
rc_status cli_results_add_bad_exit(cli_results *results, int64_t ranks, const rc_result *result,
                                   rc_error *err);

/* Failures, crashes and hangs. */
int64_t cli_results_failed(const cli_results *results);

/* `where` may be NULL. */
void cli_results_print_pass(const rc_entry *entry, const char *backend, const rc_result *result,
                            double seconds, const char *where);

void cli_results_print_duplicates(const rc_suite *suite);

/* Writes a space, and the word as a shell would need it. */
void cli_put_shell_word(FILE *stream, const char *word);

#endif
