/* Whether gross faults would have failed on a case's inputs: a tensor of zeros, a rank's keys lost,
 * and twice the scale. A pass means nothing otherwise. */
#ifndef RC_DIAGNOSIS_GROSS_H
#define RC_DIAGNOSIS_GROSS_H

#include "conformance/diagnosis/message.h"
#include "conformance/judge/judge.h"

typedef enum { RC_CHANGES_NOTHING, RC_WOULD_PASS, RC_WOULD_FAIL } rc_gross_outcome;

/* The best that any run has done on each. Start from `rc_gross_faults faults = {0}`. */
typedef struct {
    uint8_t zeros[RC_TENSORS], scale;
    uint8_t lost_keys[2][RC_MAX_RANKS]; /* in out, and in dq */
    bool underflows; /* some gradient that would pass as 0 is too small for fp16 */
} rc_gross_faults;

/* Tries those that no earlier run would have failed. The figures say which tensors are judged. */
rc_status rc_gross_faults_try(rc_gross_faults *faults, const rc_evidence *e,
                              const rc_figures figures[RC_TENSORS], rc_error *err);

/* Names those that would pass, if any. */
bool rc_gross_faults_say(const rc_gross_faults *faults, rc_message_text *message);

#endif
