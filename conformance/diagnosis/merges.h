/* Faults whose result depends on a formula and its order, so that they cannot be computed. They are
 * told by their traces: which rows they hit, and what is still right in those. */
#ifndef RC_DIAGNOSIS_MERGES_H
#define RC_DIAGNOSIS_MERGES_H

#include "conformance/diagnosis/hypothesis.h"
#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

typedef enum { RC_NO_CAUSE, RC_VAGUE_CAUSE, RC_CAUSE } rc_certainty;

typedef struct {
    rc_certainty certainty;
    rc_message_text cause;
    double lse_error; /* relative, that a vague cause needs */
} rc_trace;

/* `earlier` is the best from the runs that failed before, or NULL if none did. `blocks` has room
 * for each rank's. */
rc_trace rc_merges_trace(const rc_sample *sample, rc_hypothesis_block *blocks,
                         const rc_trace *earlier);

#endif
