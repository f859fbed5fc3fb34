/* Saves a failure as a fixture. */
#ifndef RC_FUZZ_FIXTURE_H
#define RC_FUZZ_FIXTURE_H

#include "conformance/fuzz/shrink.h"

/* Writes FOLDER/NAME.json, or NAME-2.json and so on if that exists, and says which in `path`. */
rc_status rc_fixture_save(const char *folder, const rc_failure *failure, rc_path *path,
                          rc_error *err);

#endif
