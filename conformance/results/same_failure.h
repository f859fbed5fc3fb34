/* Tells whether a failure is the one that an earlier result records. */
#ifndef RC_RESULTS_SAME_FAILURE_H
#define RC_RESULTS_SAME_FAILURE_H

#include "reference/base/status.h"

#include <jansson.h>
#include <stdbool.h>

/* Both are failures of one case, in the form of result_json.h. What `earlier` leaves out, it sets
 * no limit on. If false, `difference` says what is new. */
bool rc_failure_is_same(const json_t *earlier, const json_t *result, rc_error *difference);

/* Whether each tensor that was wrong in `earlier` is judged in `result`. */
bool rc_failure_is_retested(const json_t *earlier, const json_t *result);

/* Whether lse was wrong, and the implementation no longer returns it. Only the user can leave out
 * the other tensors. */
bool rc_failure_is_withheld(const json_t *earlier, const json_t *result);

#endif
