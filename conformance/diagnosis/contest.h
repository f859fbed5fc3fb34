/* Tests causes against a sample, and keeps the one that explains it best. */
#ifndef RC_DIAGNOSIS_CONTEST_H
#define RC_DIAGNOSIS_CONTEST_H

#include "conformance/diagnosis/sample.h"
#include "conformance/diagnosis/what_if.h"
#include "conformance/diagnosis/words.h"

typedef enum { RC_NO_CAUSE, RC_VAGUE_CAUSE, RC_CAUSE } rc_certainty;

typedef struct {
    const rc_sample *sample;
    rc_what_if_block *blocks; /* one per rank, for anyone's use */

    bool dv_passed; /* in the same run */

    rc_certainty certainty;
    rc_words cause;
    double unexplained; /* the share of the squared errors that the cause leaves */
    bool local;       /* it would also have changed rows of other ranks or heads, which are right */
    double lse_error; /* relative, that a vague cause needs; a later run starts from it */
} rc_contest;

/* The cause is kept if it reproduces every sampled row, and clearly better than any earlier one. So
 * enter the more particular first. One that holds on the other ranks and heads too goes before one
 * that does not. */
__attribute__((format(printf, 3, 4))) void
rc_contest_enter(rc_contest *contest, const rc_what_if *w, const char *format, ...);

/* The entrants: wrong masks; wrong scales, heads, factors and ranks; and, for a contest that has no
 * winner yet, faults of the merge that cannot be computed exactly. */
void rc_contest_masks(rc_contest *contest);
void rc_contest_numbers(rc_contest *contest);
void rc_contest_merges(rc_contest *contest);

#endif
