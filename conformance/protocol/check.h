/* Judges a folder that emit wrote and a runner has been through. */
#ifndef RC_PROTOCOL_CHECK_H
#define RC_PROTOCOL_CHECK_H

#include "conformance/protocol/survey.h"

typedef struct {
    rc_path root;
    rc_manifest manifest;
    bool *selected; /* [manifest.count] */
} rc_emitted;

/* `path` is emit's folder, or one ranks-N in it. The selection's patterns are globs over the names
 * of its cases. Everything lives in the pool. */
rc_status rc_emitted_open(const char *path, const rc_selection *selection, rc_pool *pool,
                          rc_emitted *emitted, rc_error *err);

/* The rules may be forward-only where the manifest's are not, but not the other way round.
 * `written` is when the runner wrote the files of the selected cases. */
rc_status rc_emitted_check(const rc_emitted *emitted, rc_rules rules, const rc_observer *observer,
                           rc_period *written, rc_error *err);

#endif
