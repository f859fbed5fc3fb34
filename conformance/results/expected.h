/* Holds results to those of an earlier day. Both are in the form of result_json.h. */
#ifndef RC_RESULTS_EXPECTED_H
#define RC_RESULTS_EXPECTED_H

#include "conformance/results/result_json.h"

typedef enum {
    RC_CHANGE_NONE,
    RC_CHANGE_KNOWN_FAILURE,
    RC_CHANGE_FIXED,
    RC_CHANGE_NEW_FAILURE,
    RC_CHANGE_LOST_PASS,    /* it is no longer judged */
    RC_CHANGE_LOST_FAILURE, /* likewise */
    RC_CHANGE_NOT_REACHED,
    RC_CHANGES,
} rc_change;

/* The results of a --json file, as a new array. Each needs only `name` and `verdict`. */
rc_status rc_expected_read(const char *path, json_t **expected, rc_error *err);

/* Gives each result the fields `expected` and `change`, and any `difference`. Returns how many
 * expected passes have no result. */
int64_t rc_expected_mark(const json_t *expected, json_t *results);

/* RC_CHANGE_NONE for a result that is not marked. */
rc_change rc_result_change(const json_t *result);

/* Whether a result, marked or not, makes the exit status 1. */
bool rc_result_is_red(const json_t *result);

#endif
