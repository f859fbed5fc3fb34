/* Shrinks a failing case until no simpler one fails in the same way. */
#ifndef RC_FUZZ_SHRINK_H
#define RC_FUZZ_SHRINK_H

#include "conformance/fuzz/target.h"

/* The same verdict, and the same first wrong tensor; or, with none, the same last line of the
 * message but for its numbers. */
bool rc_results_fail_alike(const rc_result *a, const rc_result *b);

typedef struct {
    rc_entry entry;
    rc_result result;
    int64_t tries; /* simpler cases that were judged */
} rc_failure;

/* Replaces the failure's case and result; after an error they are the simplest so far. The keys of
 * `pins` stay as they are. The case's lists live in the pool. */
rc_status rc_shrink(rc_target *target, json_t *pins, rc_pool *pool, rc_failure *failure,
                    rc_error *err);

#endif
