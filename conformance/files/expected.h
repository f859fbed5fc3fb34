/* Holds results to those of an earlier day. Both are in the form of result_json.h. */
#ifndef RC_FILES_EXPECTED_H
#define RC_FILES_EXPECTED_H

#include "conformance/judge.h"

#include <jansson.h>

typedef enum {
    RC_CHANGE_NONE,
    RC_CHANGE_KNOWN_FAILURE,
    RC_CHANGE_FIXED,
    RC_CHANGE_NEW_FAILURE,
    RC_CHANGE_LOST_PASS, /* it is now refused or skipped */
    RC_CHANGES,
} rc_change;

/* A failure, a hang or a crash. */
bool rc_verdict_is_failure(rc_verdict verdict);

/* A result's verdict, or RC_VERDICTS if it has none. */
rc_verdict rc_result_verdict(const json_t *result);

/* The results of a --json file, as a new array. Each needs only `name` and `verdict`. */
rc_status rc_expected_read(const char *path, json_t **expected, rc_error *err);

/* Gives each result the fields `expected` and `change`. Returns how many expected passes have no
 * result. */
int64_t rc_expected_mark(const json_t *expected, json_t *results);

/* RC_CHANGE_NONE for a result that is not marked. */
rc_change rc_result_change(const json_t *result);

/* Whether a result, marked or not, makes the exit status 1. */
bool rc_result_is_red(const json_t *result);

#endif
