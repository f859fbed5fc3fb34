/* The files of --json, --junit and --out: what they may replace, and when an earlier one goes. */
#ifndef RC_CLI_OUTPUTS_H
#define RC_CLI_OUTPUTS_H

#include "tools/cli/commands.h"

#include <sys/types.h>

/* Start with the first two fields. */
typedef struct {
    const cli_options *options;
    const char *json_key;
    mode_t json_mode, junit_mode; /* of the files that were withdrawn, or 0 */
} cli_outputs;

/* Before the work, so that none is lost to a bad path, and no file to the work. */
rc_status cli_outputs_check(const cli_outputs *outputs, rc_error *err);

/* Removes results that an earlier command wrote there, which would pass for this one's. The options
 * may have failed to parse. */
void cli_outputs_withdraw(cli_outputs *outputs);

rc_status cli_outputs_write(const cli_outputs *outputs, const char *command,
                            const cli_outcome *outcome, rc_error *err);

#endif
