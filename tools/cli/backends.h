/* The --backend flag. */
#ifndef RC_CLI_BACKENDS_H
#define RC_CLI_BACKENDS_H

#include "reference/ring/backend.h"

/* Whether the flag, which may be NULL, leaves the choice to us. */
bool cli_backend_is_auto(const char *name);

/* Finds an available backend and prints which. `others` lists further names that the command takes,
 * for the message. */
rc_status cli_backend_choose(const char *name, const char *others, const rc_backend **backend,
                             rc_error *err);

#endif
