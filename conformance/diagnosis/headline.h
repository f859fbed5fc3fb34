/* What failed and where, from the figures alone. */
#ifndef RC_DIAGNOSIS_HEADLINE_H
#define RC_DIAGNOSIS_HEADLINE_H

#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

/* Describes a failure that has no wrong row to examine, or else returns false. */
bool rc_headline_plain(rc_message_text *message, const rc_evidence *e, rc_tensor tensor,
                       const rc_figures *f);

void rc_headline_say(rc_message_text *message, const rc_sample *sample, const rc_figures *f);

#endif
