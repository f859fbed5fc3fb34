/* A run's case.json. */
#ifndef RC_PROTOCOL_CASE_FILE_H
#define RC_PROTOCOL_CASE_FILE_H

#include "conformance/suite/trial.h"

#define RC_CASE_FILE "case.json"

/* Whether its `needs` would list anything. */
bool rc_case_has_needs(const rc_case *c);

rc_status rc_case_file_write(const char *folder, const char *name, const rc_run *run,
                             bool forward_only, rc_error *err);

/* Fails unless the file says what rc_case_file_write would, the digest of the inputs included. */
rc_status rc_case_file_confirm(const char *folder, const char *name, const rc_run *run,
                               bool forward_only, rc_error *err);

/* The case as a runner reads it. RC_UNAVAILABLE, with `c` set, if it needs a key that this release
 * lacks. */
rc_status rc_case_file_read(const char *folder, rc_pool *pool, rc_case *c, rc_error *err);

#endif
