/* The command line, parsed. */
#ifndef RC_CLI_OPTIONS_H
#define RC_CLI_OPTIONS_H

#include "conformance/inputs/rules.h"
#include "conformance/suite/suite.h"

/* The groups of arguments that a command takes. */
enum {
    TAKES_PATTERNS = 1,
    TAKES_CASE = 2,
    TAKES_LIMITS = 4,
    TAKES_BACKEND = 8,
    TAKES_JSON = 16,
    TAKES_IN = 32,
    TAKES_KERNEL = 64,
    TAKES_ONLY_RANK = 128,
    TAKES_JUNIT = 256,
    TAKES_RULES = 512,
    TAKES_GATE = 1024,
    TAKES_FOLDER = 2048,
    TAKES_RUNNER = 4096,
    TAKES_OUT = 1 << 14,
    TAKES_GOT = 1 << 15,
    TAKES_KEEP = 1 << 16,
    TAKES_SERIES = 1 << 17, /* case flags then shape a series, and a runner is optional */
};

typedef struct {
    rc_pool pool;
    rc_selection selection;
    const char *backend, *json, *in, *out; /* NULL if not given */
    const char *kernel, *only_rank;        /* likewise */
    const char *junit, *expect, *keep;     /* likewise */
    const char *folder, *got;              /* likewise */
    const char *axes, *names, *ignore;     /* likewise; the last two are lists with commas */
    char **runner;                         /* the words after "--" and then NULL, or NULL */
    json_t *expected;                      /* the results in the --expect file */
    int64_t min_judged;                    /* negative if not given */
    int64_t cases;
    double timeout, startup_timeout, exit_timeout; /* negative if not given */
    bool forward_only, wide_scores;
    enum { CLI_SUMS_UNSAID, CLI_SUMS_NARROW, CLI_SUMS_WIDE } sums;
    rc_score_type scores;        /* RC_SCORE_TYPES if not given */
    const char **repeated_words; /* the flags that bear on a verdict, as typed */
    int repeated_count;
    const char **other_words; /* all before the runner but --json, --junit and their values */
    int other_count;
    bool help;
} cli_options;

/* Borrows the words, which end with NULL. After a failure the options hold all that could be
 * read, and must be freed too. */
rc_status cli_options_parse(int count, char **words, unsigned takes, cli_options *options,
                            rc_error *err);
/* For --help. */
void cli_options_print_case_flags(void);

void cli_options_free(cli_options *options);

/* `rules`, as far as --forward-only, --accumulate and --scores leave them. */
rc_rules cli_options_rules(const cli_options *options, rc_rules rules);

#endif
