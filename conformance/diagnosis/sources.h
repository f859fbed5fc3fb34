/* Which pairs' terms the errors go with: one token's, a tile's or a ring step's. */
#ifndef RC_DIAGNOSIS_SOURCES_H
#define RC_DIAGNOSIS_SOURCES_H

#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

/* Says nothing unless some stand out. */
void rc_sources_say(const rc_sample *sample, rc_message_text *message);

#endif
