/* Tests hypotheses against a sample of each run, and names the one that alone explains them all. */
#ifndef RC_DIAGNOSIS_HYPOTHESIS_TEST_H
#define RC_DIAGNOSIS_HYPOTHESIS_TEST_H

#include "conformance/diagnosis/hypothesis.h"
#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

enum {
    RC_MOST_HYPOTHESES = 512,
    RC_MOST_MASK_HYPOTHESES = 160,
    RC_MOST_CANDIDATES = 24,
    RC_FITTED_VALUES = 3
};

/* What some hypotheses have in common. The first two are sets of kinds of run. */
typedef struct {
    unsigned tested_on;
    unsigned fails_one_of; /* as code with such a fault would */
    bool of_mask;
    bool fitted;      /* it has a free value, so it needs more rows and loses every tie */
    bool compound;    /* it assumes more than earlier ones do, so it loses a tie with them */
    bool approximate; /* it guesses at some roundings, and so at some rows */
    bool placed;      /* it says itself which rows it is about */
} rc_hypothesis_family;

/* A hypothesis that has explained some run, and that none has refuted. */
typedef struct {
    int number;
    rc_hypothesis_family family;
    double fitted[RC_FITTED_VALUES];
    char text[256];
    int runs, rows, wrong_values, excused; /* that it explained */
    double unexplained[RC_ALL_KINDS]; /* the share of each run's squared errors that it leaves */
    bool local;                       /* it would also have changed other rows, which are right */
    bool tight;                       /* it leaves only rounding, in many rows */
} rc_candidate;

/* Start from `rc_hypothesis_test test = {0}`. It is about one tensor of one part of a case.
 * Hypotheses are known by their order, which must not depend on the run. */
typedef struct {
    unsigned passed; /* the kinds of run so far, but for a probe that could miss a pair */
    bool refuted[RC_MOST_HYPOTHESES];
    int count;
    rc_candidate candidates[RC_MOST_CANDIDATES];

    /* Of the run in hand. */
    const rc_sample *sample;
    rc_hypothesis_block *blocks; /* one per rank, for anyone's use */
    bool dv_passed;
    const rc_case *base; /* for causes in the mask: the case, with its lists as given masks */
    int number;
    rc_hypothesis_family family; /* of the hypotheses that are tried next */
} rc_hypothesis_test;

/* Tests every hypothesis on one more run, which may have passed. */
void rc_hypothesis_test_run(rc_hypothesis_test *test, const rc_sample *sample,
                            rc_hypothesis_block *blocks, bool dv_passed);

/* NULL unless one candidate has enough evidence, and fits better than any with other words. */
const rc_candidate *rc_hypothesis_accepted(const rc_hypothesis_test *test);

/* Whether later runs could add little. */
bool rc_hypothesis_is_settled(const rc_hypothesis_test *test);

/* The accepted one's cause and its evidence. */
void rc_hypothesis_say_accepted(const rc_candidate *accepted, rc_message_text *message);

/* A line with the candidates that tie, if any do. */
void rc_hypothesis_say_tie(const rc_hypothesis_test *test, rc_message_text *message);

/* For the families below. A NULL `h` is no hypothesis, and only keeps its place in the order. */
__attribute__((format(printf, 3, 4))) void
rc_hypothesis_try(rc_hypothesis_test *test, const rc_hypothesis *h, const char *format, ...);

/* Whether the next one would be tested on this run, and so is worth making. */
bool rc_hypothesis_is_wanted(const rc_hypothesis_test *test);

/* Before a fitted one is tried: whether it is to be fitted to this run. If not, `values` are an
 * earlier run's, which it is held to, or NaN. */
bool rc_hypothesis_wants_fit(const rc_hypothesis_test *test, double values[RC_FITTED_VALUES]);
__attribute__((format(printf, 4, 5))) void
rc_hypothesis_try_fitted(rc_hypothesis_test *test, const rc_hypothesis *h,
                         const double values[RC_FITTED_VALUES], const char *format, ...);

/* The families: wrong masks; wrong scales, heads, factors and ranks; narrower types; and, where no
 * probe names them, lost keys. */
void rc_hypothesis_try_masks(rc_hypothesis_test *test);
void rc_hypothesis_try_numbers(rc_hypothesis_test *test);
void rc_hypothesis_try_precision(rc_hypothesis_test *test);
void rc_hypothesis_try_lost_keys(rc_hypothesis_test *test);

#endif
