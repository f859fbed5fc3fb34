/* Starts a runner's command. */
#ifndef RC_SUPERVISION_LAUNCH_H
#define RC_SUPERVISION_LAUNCH_H

#include "reference/base/status.h"

#include <stdint.h>
#include <sys/types.h>

/* `command` ends with NULL, and has {dir}, {ranks} and {port} replaced. The process reads nothing,
 * writes both its streams to `output`, and starts with default signals. */
rc_status rc_launch(char *const *command, const char *folder, int64_t ranks, int output,
                    pid_t *process, rc_error *err);

#endif
