/* Puts a failure into words. */
#ifndef RC_DIAGNOSIS_H
#define RC_DIAGNOSIS_H

#include "conformance/judge.h"

/* Writes the message of a failed result from its figures. It describes the first failed tensor,
 * since the later ones are computed from the earlier. */
void rc_diagnose(const rc_case *c, rc_result *result);

#endif
