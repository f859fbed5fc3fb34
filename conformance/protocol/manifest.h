/* The list of what a runner is asked for, and where each run is. Results are held to this list, not
 * to what a folder happens to hold, so that nothing passes by being absent.
 *
 *   ROOT/manifest.json
 *   ROOT/ranks-N/NUMBER-NAME-ORDER-KIND/    one run; with `repeat`, KIND-00 and so on */
#ifndef RC_PROTOCOL_MANIFEST_H
#define RC_PROTOCOL_MANIFEST_H

#include "conformance/inputs/rules.h"
#include "conformance/io/paths.h"
#include "conformance/protocol/observer.h"
#include "conformance/suite/suite.h"

#define RC_MANIFEST_FILE "manifest.json"
#define RC_LOG_FILE "runner.log"

/* What someone else's implementation may do, unless the user says otherwise. */
static const rc_rules rc_rules_for_runners = {.narrow_sums = true, .narrow_scaling = true};

typedef struct {
    rc_entry *entries; /* one that is skipped has no runs */
    int64_t count;
    rc_rules rules; /* the file holds only those that a user can set */
} rc_manifest;

/* Borrows the suite's entries, and marks as skipped those that cannot be judged. */
rc_manifest rc_manifest_make(const rc_suite *suite, rc_rules rules, rc_pool *pool);

/* Gives each skipped entry its result. */
rc_status rc_manifest_report_skips(const rc_manifest *manifest, const rc_observer *observer,
                                   rc_error *err);

/* Whether an entry has runs in the folder for this many ranks. */
bool rc_entry_runs_on(const rc_entry *entry, int64_t ranks);

/* The numbers of ranks in use: the least above `ranks`, or 0 after the last. Start from 0. */
int64_t rc_manifest_next_ranks(const rc_manifest *manifest, int64_t ranks);

rc_path rc_ranks_folder(const char *root, int64_t ranks);

/* The run's place in `folder`. Names sort by entry and then by kind, in any locale. */
rc_path rc_run_folder(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                      int run);

/* Whether a name in the root is one that emit or verify may write. */
bool rc_root_reserves(const char *name);

/* Makes `root` if need be. Refuses a folder that holds an earlier manifest's files, or that lacks
 * room for `bytes`. */
rc_status rc_root_prepare(const char *root, double bytes, rc_error *err);

rc_status rc_manifest_write(const rc_manifest *manifest, const char *root, rc_error *err);

/* The manifest lives in the pool. */
rc_status rc_manifest_read(const char *root, rc_pool *pool, rc_manifest *manifest, rc_error *err);

#endif
