/* Notices that memory has run out, wherever it does. A check that was then left out
 * must not become a verdict. */
#ifndef RC_CLI_ALLOCATION_H
#define RC_CLI_ALLOCATION_H

#include "reference/base/status.h"

/* Call it before any JSON is made. From then on, no memory for JSON is a call of exit. */
void cli_allocation_watch(void);

/* RC_UNAVAILABLE if a pool has been refused memory. */
rc_status cli_allocation_check(rc_error *err);

#endif
