/* Writes the runs that a runner is to take. */
#ifndef RC_PROTOCOL_EMIT_H
#define RC_PROTOCOL_EMIT_H

#include "conformance/protocol/manifest.h"
#include "conformance/protocol/observer.h"

/* About how much disk the inputs and results take for one number of ranks, or with 0 for all. */
double rc_emit_bytes(const rc_manifest *manifest, int64_t ranks);

/* Creates ROOT/ranks-N with its runs. */
rc_status rc_emit_folder(const rc_manifest *manifest, const char *root, int64_t ranks,
                         const rc_observer *observer, rc_error *err);

/* Takes an entry's runs out of one folder, and puts them into another as they were first written,
 * with nothing that a runner left in them. */
rc_status rc_emit_again(const rc_manifest *manifest, const rc_entry *entry, const char *from,
                        const char *to, rc_error *err);

#endif
