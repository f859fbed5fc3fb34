/* Puts a case's failure into words, from what each of its runs shows. */
#ifndef RC_DIAGNOSIS_REPORT_H
#define RC_DIAGNOSIS_REPORT_H

#include "conformance/diagnosis/hypothesis_test.h"
#include "conformance/diagnosis/merges.h"
#include "conformance/diagnosis/places.h"

/* What has been found out about one tensor, in the first part of the case in which it failed. */
typedef struct {
    int64_t earlier_heads;
    rc_sample_scope scope; /* of the first failure */
    unsigned examined;     /* the kinds of run: once each, however many repeats fail */
    int64_t most_wrong_rows;

    rc_message_text headline, pairs; /* each from the run that tells most */
    rc_findings findings;            /* these count only while `pairs` has words */
    rc_hypothesis_test test;
    rc_trace trace;
    rc_places places;
} rc_inquiry;

/* Start from `rc_report report = {0}`. It describes the first tensor that fails in any run, since
 * the later ones are computed from the earlier. */
typedef struct {
    bool failed;
    rc_tensor tensor;
    unsigned passed_kinds[RC_TENSORS], failed_kinds[RC_TENSORS];
    rc_inquiry inquiry;
} rc_report;

/* `failed` is what rc_judge returned with these figures. */
void rc_report_add(rc_report *report, const rc_evidence *e, const rc_figures figures[RC_TENSORS],
                   rc_tensor failed);

/* Writes the message and the cause of a result that did not pass, and has its merged figures. A
 * `reason`, from a run that was not judged, comes first. */
void rc_report_write(const rc_report *report, const char *reason, rc_result *result);

#endif
