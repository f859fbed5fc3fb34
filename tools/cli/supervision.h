/* The user's runner, which is ended however ringcheck ends. */
#ifndef RC_CLI_SUPERVISION_H
#define RC_CLI_SUPERVISION_H

#include "conformance/protocol/attempt.h"
#include "tools/cli/options.h"

#define CLI_TIMEOUTS_HELP                                                                          \
    "  --timeout S        the longest wait for the next finished run (300)\n"                      \
    "  --startup-timeout S  the extra wait for the first (the same again)\n"                       \
    "  --exit-timeout S   fail if the runner has not exited this long after its last run\n"

/* This forks, so call it before any thread is started. */
rc_status cli_supervision_begin(const cli_options *options, rc_runner *runner, rc_error *err);
void cli_supervision_end(void);

void cli_print_giving_up(char *const *command);

#endif
