/* Causes in the masks that come as data: slices, lists of keys, and a user's tensors. */
#ifndef RC_DIAGNOSIS_LISTS_H
#define RC_DIAGNOSIS_LISTS_H

#include "conformance/diagnosis/hypothesis_test.h"

/* The case with its slices and lists as given masks, since code that misreads another key still
 * gets the same lists. Its own masks live in the pool, and if that runs out it is the case itself.
 */
rc_case rc_lists_as_given(const rc_evidence *e, rc_pool *pool);

void rc_hypothesis_try_lists(rc_hypothesis_test *test);

#endif
