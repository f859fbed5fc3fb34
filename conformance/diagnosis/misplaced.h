/* Finds results that are right, but in the place of another head's, token's or gradient's. */
#ifndef RC_DIAGNOSIS_MISPLACED_H
#define RC_DIAGNOSIS_MISPLACED_H

#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

/* Says nothing unless every wrong row of the sample is such a one. For random inputs, whose true
 * rows all differ. */
void rc_misplaced_say(const rc_sample *sample, rc_message_text *message);

#endif
