/* The kinds of fault that are known from the field, each ready to be planted in any case that has
 * the traits it needs. A kind may take several forms. */
#ifndef RC_FAULTS_CATALOGUE_H
#define RC_FAULTS_CATALOGUE_H

#include "conformance/faults/planted.h"
#include "conformance/faults/traits.h"

typedef struct {
    const char *kind;
    const char *what; /* this form does */
    unsigned needs;   /* traits */
    rc_verdict verdict;
    rc_planted planted;     /* with no name or keys */
    bool only_if_wide_sums; /* right code may do this, unless it promises fp32 sums */
} rc_known_fault;

/* Ends with an entry that has no kind. */
extern const rc_known_fault rc_known_faults[];

/* Whether this is a form of that kind, and can be planted in the case. */
bool rc_known_fault_fits(const rc_known_fault *fault, const char *kind, const rc_case *c);

/* Under the rules of `verify`, with or without `--accumulate fp32`, and with no lse to go by. */
void rc_known_fault_judge(const rc_known_fault *fault, const rc_case *c, bool wide_sums,
                          rc_result *result);

#endif
