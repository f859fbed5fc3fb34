/* Puts a verdict into words. */
#ifndef RC_DIAGNOSIS_H
#define RC_DIAGNOSIS_H

#include "conformance/judge.h"

/* Writes the message from the figures. For a failure it describes the first failed tensor, since
 * the later ones are computed from the earlier. For a pass it names those that zeros would pass
 * too. */
void rc_diagnose(const rc_case *c, rc_result *result);

#endif
