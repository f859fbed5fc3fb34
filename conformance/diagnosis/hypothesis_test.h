/* Tests hypotheses against a sample of each run, and names the one that alone explains them all. */
#ifndef RC_DIAGNOSIS_HYPOTHESIS_TEST_H
#define RC_DIAGNOSIS_HYPOTHESIS_TEST_H

#include "conformance/diagnosis/hypothesis.h"
#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

enum { RC_MOST_HYPOTHESES = 512, RC_MOST_CANDIDATES = 24, RC_FITTED_VALUES = 3 };

/* What some hypotheses have in common. The first two are sets of kinds of run. */
typedef struct {
    unsigned tested_on;
    unsigned fails_one_of; /* as code with such a fault would */
    bool of_mask;
    bool fitted;      /* it has a free value, so it needs more rows and loses every tie */
    bool compound;    /* it is an earlier one and a second fault, so it loses a tie with that */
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

/* Start from `rc_contest contest = {0}`. It is about one tensor of one slice of a case. Hypotheses
 * are known by their order, which must not depend on the run. */
typedef struct {
    unsigned passed; /* the kinds of run so far, but for a probe that could miss a pair */
    bool refuted[RC_MOST_HYPOTHESES];
    int count;
    rc_candidate candidates[RC_MOST_CANDIDATES];

    /* Of the run in hand. */
    const rc_sample *sample;
    rc_what_if_block *blocks; /* one per rank, for anyone's use */
    bool dv_passed;
    int number;
    rc_hypothesis_family family; /* of the hypotheses that are entered next */
} rc_contest;

/* Tests every hypothesis on one more run, which may have passed. */
void rc_contest_hold(rc_contest *contest, const rc_sample *sample, rc_what_if_block *blocks,
                     bool dv_passed);

/* NULL unless one candidate has enough evidence, and fits better than any with other words. */
const rc_candidate *rc_contest_winner(const rc_contest *contest);

/* Whether later runs could add little. */
bool rc_contest_is_settled(const rc_contest *contest);

/* The winner's cause and its evidence. */
void rc_contest_say_winner(const rc_candidate *winner, rc_words *words);

/* A line with the candidates that tie, if any do. */
void rc_contest_say_tie(const rc_contest *contest, rc_words *words);

/* For the entrants. A NULL `w` is no hypothesis, and only keeps its place in the order. */
__attribute__((format(printf, 3, 4))) void
rc_contest_enter(rc_contest *contest, const rc_what_if *w, const char *format, ...);

/* Before a fitted one is entered: whether it is to be fitted to this run. If not, `values` are an
 * earlier run's, which it is held to, or NaN. */
bool rc_contest_wants_fit(const rc_contest *contest, double values[RC_FITTED_VALUES]);
__attribute__((format(printf, 4, 5))) void
rc_contest_enter_fitted(rc_contest *contest, const rc_what_if *w,
                        const double values[RC_FITTED_VALUES], const char *format, ...);

/* The entrants: wrong masks; wrong scales, heads, factors and ranks; narrower types; and, where no
 * probe names them, lost keys. */
void rc_contest_masks(rc_contest *contest);
void rc_contest_numbers(rc_contest *contest);
void rc_contest_precision(rc_contest *contest);
void rc_contest_lost_keys(rc_contest *contest);

#endif
