/* The command line, parsed. */
#ifndef RC_CLI_OPTIONS_H
#define RC_CLI_OPTIONS_H

#include "conformance/suite.h"

/* The groups of arguments that a command takes. */
enum {
    TAKES_PATTERNS = 1,
    TAKES_CASE = 2,
    TAKES_LIMITS = 4,
    TAKES_BACKEND = 8,
    TAKES_JSON = 16,
    TAKES_FILES = 32,
    TAKES_KERNEL = 64,
    TAKES_ONLY_RANK = 128,
};

typedef struct {
    rc_pool pool;
    rc_selection selection;
    const char *backend, *json, *in, *out; /* NULL if not given */
    const char *kernel, *only_rank;        /* likewise */
    const char **case_words;               /* the case flags as typed, to repeat them */
    int case_word_count;
    bool help;
} cli_options;

/* Borrows the words. Free the options after a failure too. */
rc_status cli_options_parse(int count, char **words, unsigned takes, cli_options *options,
                            rc_error *err);
void cli_options_free(cli_options *options);

#endif
