/* Names the wrong pairs behind a probe's failure, and what they have in common. */
#ifndef RC_DIAGNOSIS_PAIRS_H
#define RC_DIAGNOSIS_PAIRS_H

#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

typedef struct {
    bool mostly_read; /* of the sample's wrong rows */
    bool doubled;     /* some pair is counted twice */
} rc_pairs_found;

/* Says nothing if no row can be read. */
rc_pairs_found rc_pairs_describe(const rc_sample *sample, rc_message_text *message,
                                 rc_findings *found);

#endif
