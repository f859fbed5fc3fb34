/* The commands, one file each. */
#ifndef RC_CLI_COMMANDS_H
#define RC_CLI_COMMANDS_H

#include "tools/cli/options.h"

#include <string.h>

/* What a command hands back beside its printed lines. */
typedef struct {
    json_t *items;       /* an array, for --json */
    bool failed;         /* exit status 1 */
    char shortfall[192]; /* why, if too few cases were judged; else empty */
    json_t *written;     /* from check: when the runner wrote its files; else NULL */
} cli_outcome;

typedef struct {
    const char *name, *summary;
    const char *usage, *help, *example;
    unsigned takes;
    const char *json_key; /* of the items in the --json file; "results" brings --junit too */

    /* A status other than RC_OK is exit status 2. */
    rc_status (*run)(cli_options *options, cli_outcome *outcome, rc_error *err);
} cli_command;

static inline bool cli_has_results(const char *json_key) {
    return json_key && strcmp(json_key, "results") == 0;
}

#define CLI_LIMITS_HELP                                                                            \
    "  --max-ranks N      skip cases with more ranks\n"                                            \
    "  --max-tokens N     skip cases with more tokens\n"
#define CLI_JSON_HELP "  --json FILE        write the results\n"

extern const cli_command cli_list, cli_run, cli_repro, cli_verify, cli_emit, cli_check, cli_runner,
    cli_faults, cli_plan, cli_fuzz, cli_compare, cli_reference, cli_bench;

#endif
