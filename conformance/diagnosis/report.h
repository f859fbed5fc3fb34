/* Puts a case's verdict into words, from what each of its runs shows. */
#ifndef RC_DIAGNOSIS_REPORT_H
#define RC_DIAGNOSIS_REPORT_H

#include "conformance/diagnosis/contest.h"

/* Start from `rc_report report = {0}`. It describes the first tensor that fails in any run, since
 * the later ones are computed from the earlier. */
typedef struct {
    bool failed;
    rc_tensor tensor;
    rc_words place, pairs, cause, guess; /* each from the run that tells most */
    rc_findings findings;                /* these count only while `pairs` has words */
    rc_certainty certainty;
    double lse_error; /* as in rc_contest */

    int64_t most_wrong_rows;
    bool examined[RC_ALL_KINDS]; /* once each, however many slices and repeats fail */

    int64_t sampled_tokens;
    bool given; /* the inputs are the user's own */
    bool deaf[RC_ALL_TENSORS];
    bool blurred; /* rounding may hide any error under peaked scores */
} rc_report;

/* `failed` is what rc_judge returned with these figures. */
void rc_report_add(rc_report *report, const rc_evidence *e,
                   const rc_figures figures[RC_ALL_TENSORS], rc_tensor failed);

/* Writes the message of a result that has its verdict and merged figures. A `reason`, from a run
 * that was not judged, comes first. A pass says what it does not cover. */
void rc_report_write(const rc_report *report, const char *reason, rc_result *result);

#endif
