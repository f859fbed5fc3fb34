/* What a case that did not fail has been checked for, and whether that is enough for a pass. */
#ifndef RC_DIAGNOSIS_COVERAGE_H
#define RC_DIAGNOSIS_COVERAGE_H

#include "conformance/diagnosis/gross.h"

/* Start from `rc_coverage coverage = {0}`. */
typedef struct {
    rc_gross_faults gross;
    rc_rules rules;
    bool given; /* the inputs are the user's own */
    bool pair_undetectable[RC_TENSORS];
    bool bound_vacuous; /* rounding may hide any error in many rows of peaked or given inputs */
    bool lacks_lse;     /* in some run, on some rank */
    int64_t unfinite_padding_rows; /* of out, in any one run */
} rc_coverage;

/* For a run that passed. */
rc_status rc_coverage_add(rc_coverage *coverage, const rc_evidence *e,
                          const rc_figures figures[RC_TENSORS], rc_error *err);

/* Gives a result with its merged figures the verdict pass or inconclusive, and its message. */
void rc_coverage_conclude(const rc_coverage *coverage, rc_result *result);

#endif
