/* Results as JUnit XML, which CI services display. */
#ifndef RC_RESULTS_JUNIT_H
#define RC_RESULTS_JUNIT_H

#include "reference/base/status.h"

#include <jansson.h>

/* `results` is an array in the form of result_json.h, which expected.h may have marked. A
 * `shortfall` that is not empty says why too few were judged, and is one more test, which fails. */
rc_status rc_junit_write(const char *path, const char *suite, const json_t *results,
                         const char *shortfall, rc_error *err);

#endif
