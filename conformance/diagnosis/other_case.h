/* Most causes in the mask are another case: it is compiled, and its result compared. */
#ifndef RC_DIAGNOSIS_OTHER_CASE_H
#define RC_DIAGNOSIS_OTHER_CASE_H

#include "conformance/diagnosis/hypothesis_test.h"

/* No fault but the mask of `other`, whose tokens lie as the true ones do. False if it is no valid
 * case. The hypothesis lives in the pool. */
bool rc_other_mask(const rc_hypothesis_test *test, const rc_case *other, rc_pool *pool,
                   rc_hypothesis *h);

/* The same with its layout too, which must give each rank as many rows. */
bool rc_other_placement(const rc_hypothesis_test *test, const rc_case *other, rc_pool *pool,
                        rc_hypothesis *h);

/* Tries rc_other_mask. */
void rc_other_mask_try(rc_hypothesis_test *test, const rc_case *other, const char *cause);

#endif
