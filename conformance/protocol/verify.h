/* Takes a runner through a manifest's cases, starting it again where it dies. */
#ifndef RC_PROTOCOL_VERIFY_H
#define RC_PROTOCOL_VERIFY_H

#include "conformance/protocol/attempt.h"

/* The reason for skipping the cases that are left when the runner does not work at all. */
#define RC_GAVE_UP "the runner died three times running before any result"

/* Gives every case one result. With `keep`, all files and the runner's log stay in that folder, in
 * the form that check reads; with NULL they are in the supervisor's scratch folder while needed. */
rc_status rc_verify(const rc_manifest *manifest, rc_runner runner, const char *keep,
                    const rc_observer *observer, bool *gave_up, rc_error *err);

#endif
