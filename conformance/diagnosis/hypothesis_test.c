#include "conformance/diagnosis/hypothesis_test.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Rows that must be explained before others are excused, before a poor fit is given up, or before a
 * free value is believed; and the values that any cause must explain. */
enum { ENOUGH_ROWS = 8, ENOUGH_VALUES = 16 };

/* A cause must remove half of the error's length, and 1/5 of what a rival leaves. */
static const double most_unexplained = 0.25, most_of_a_rival = 0.64;

/* One that guesses at roundings must remove most of the squared error, and is wrong if it removes
 * next to none. */
static const double most_unexplained_if_approximate = 0.35, refuting_share = 0.7;

/* Nor may it leave more than rounding does, in the mean square of a row's bound. */
static const double most_rounding = 0.06;

static const double zeros[RC_MAX_HEAD_DIM];

typedef struct {
    double errors, residuals; /* sums of squares, in units of each row's bound */
    int rows, excused;
    int wrong;  /* rows that bear it out */
    bool loose; /* some row is further from the prediction than rounding */
} fit;

static bool has_empty_block(const rc_hypothesis_test *test, const rc_hypothesis *h) {
    const rc_sample *s = test->sample;
    for (int64_t rank = 0; h->sees && s->tensor < RC_DQ && rank < s->evidence->c->ranks; rank++)
        if (test->blocks[rank].lse == -INFINITY)
            return true;
    return false;
}

/* Bounds are those of the true row, so the faulty one gets some more room. Kernels disagree on the
 * lse of a row with no keys, and many merges then ruin the row. */
static bool fit_row(const rc_hypothesis_test *test, const rc_hypothesis *h,
                    const rc_sampled_row *row, fit *f) {
    const rc_sample *s = test->sample;
    const rc_place *place = &row->place;
    double predicted[RC_MAX_HEAD_DIM];
    rc_hypothesis_row(h, s->evidence, s->tensor, place, test->blocks, predicted);
    double residual = rc_judge_distance(s->evidence, s->tensor, row->got, predicted);
    /* So that one wild row does not outweigh the others. */
    double unit = place->bound + (test->family.approximate ? 1 : 0.05) * place->error;
    if (isfinite(residual) && isfinite(unit) &&
        (test->family.approximate || residual <= place->bound + unit)) {
        f->errors += pow(place->error / unit, 2);
        f->residuals += fmin(pow(residual / unit, 2), 4);
        f->rows++;
        /* Many faults leave a row at 0, so that bears out only one which says no more. */
        f->wrong += (s->by_aggregate || rc_place_is_wrong(place)) &&
                    (h->factor == 0 ||
                     residual < rc_judge_distance(s->evidence, s->tensor, row->got, zeros) / 2);
        f->loose |= residual > place->bound + 0.01 * place->error;
        return true;
    }
    f->excused++;
    return rc_sampled_is_ruined(s, row) && has_empty_block(test, h);
}

/* For rows that are right. */
static bool is_worse_than_truth(const fit *f) {
    return f->residuals > 3 * f->errors + f->rows / 100.0;
}

/* A factor or a misplaced result says nothing of other rows. */
static bool is_local(const rc_hypothesis_test *test, const rc_hypothesis *h) {
    const rc_sample *s = test->sample;
    fit f = {0};
    for (int i = s->count; h->sees && !test->family.placed && i < s->count + s->bystanders; i++)
        if (!fit_row(test, h, &s->rows[i], &f))
            return true;
    return is_worse_than_truth(&f);
}

static rc_candidate *candidate_now(const rc_hypothesis_test *test) {
    for (int i = 0; i < test->count; i++)
        if (test->candidates[i].number == test->number)
            return (rc_candidate *)&test->candidates[i];
    return NULL;
}

static bool suits_runs(const rc_hypothesis_test *test, const rc_hypothesis_family *family) {
    return !family->fails_one_of || family->fails_one_of & ~test->passed;
}

bool rc_hypothesis_is_wanted(const rc_hypothesis_test *test) {
    return test->number < RC_MOST_HYPOTHESES && !test->refuted[test->number] &&
           test->family.tested_on & RC_ON(test->sample->evidence->truth->kind) &&
           suits_runs(test, &test->family) && (!test->sample->passed || candidate_now(test));
}

typedef enum { REFUTED, SILENT, EXPLAINS } outcome;

static outcome evaluate(const rc_hypothesis_test *test, const rc_hypothesis *h, fit *f) {
    const rc_sample *s = test->sample;
    bool approximate = test->family.approximate;
    for (int i = 0; i < s->count; i++) {
        if (!fit_row(test, h, &s->rows[i], f))
            return REFUTED;
        if (!s->passed && f->rows > ENOUGH_ROWS && f->residuals > 0.8 * f->errors)
            break;
    }
    double share = f->residuals / f->errors;
    if (s->passed)
        return is_worse_than_truth(f) ? REFUTED : SILENT;
    if (approximate ? share < most_unexplained_if_approximate
                    : share < most_unexplained && f->residuals < most_rounding * f->rows)
        return f->excused == 0 || f->wrong >= ENOUGH_ROWS ? EXPLAINS : SILENT;
    return approximate && share > refuting_share ? REFUTED : SILENT;
}

static rc_candidate *admit(rc_hypothesis_test *test, const rc_hypothesis *h, const char *cause) {
    if (test->count == RC_MOST_CANDIDATES)
        return NULL;
    rc_candidate *c = &test->candidates[test->count++];
    bool backward_only = test->sample->tensor >= RC_DQ && h->sees &&
                         h->saved != RC_FROM_FAULTY_FORWARD && !test->family.approximate;
    *c = (rc_candidate){test->number, .family = test->family};
    snprintf(c->text, sizeof c->text, "%s%.230s", backward_only ? "in the backward, " : "", cause);
    for (rc_kind kind = 0; kind < RC_ALL_KINDS; kind++)
        c->unexplained[kind] = 1;
    return c;
}

static void enter(rc_hypothesis_test *test, const rc_hypothesis *h, const double *values,
                  const char *cause) {
    const rc_sample *s = test->sample;
    rc_candidate *c = candidate_now(test);
    fit f = {0};
    outcome result = h && rc_hypothesis_is_wanted(test) ? evaluate(test, h, &f) : SILENT;
    if (result == REFUTED) {
        test->refuted[test->number] = true;
        if (c)
            memmove(c, c + 1, (test->candidates + --test->count - c) * sizeof *c);
    } else if (result == EXPLAINS && (c || (c = admit(test, h, cause)))) {
        if (values)
            memcpy(c->fitted, values, sizeof c->fitted);
        c->runs++;
        c->rows += f.rows;
        c->excused += f.excused;
        c->wrong_values += f.wrong * (int)rc_tensor_channels(s->evidence->c, s->tensor);
        c->unexplained[s->evidence->truth->kind] = f.residuals / f.errors;
        c->local |= is_local(test, h);
        c->tight |= !f.loose && f.rows >= 2 * ENOUGH_ROWS;
    }
    test->number++;
}

__attribute__((format(printf, 4, 0))) static void enter_as(rc_hypothesis_test *test,
                                                           const rc_hypothesis *h,
                                                           const double *values, const char *format,
                                                           va_list arguments) {
    char cause[256];
    vsnprintf(cause, sizeof cause, format, arguments);
    enter(test, h, values, cause);
}

void rc_hypothesis_try(rc_hypothesis_test *test, const rc_hypothesis *h, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    enter_as(test, h, NULL, format, arguments);
    va_end(arguments);
}

bool rc_hypothesis_wants_fit(const rc_hypothesis_test *test, double values[RC_FITTED_VALUES]) {
    const rc_candidate *c = candidate_now(test);
    for (int i = 0; i < RC_FITTED_VALUES; i++)
        values[i] = c ? c->fitted[i] : NAN;
    return !c && rc_hypothesis_is_wanted(test);
}

void rc_hypothesis_try_fitted(rc_hypothesis_test *test, const rc_hypothesis *h,
                              const double values[RC_FITTED_VALUES], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    test->family.fitted = true;
    enter_as(test, isfinite(values[0]) ? h : NULL, values, format, arguments);
    test->family.fitted = false;
    va_end(arguments);
}

void rc_hypothesis_test_run(rc_hypothesis_test *test, const rc_sample *sample,
                            rc_hypothesis_block *blocks, bool dv_passed) {
    test->sample = sample;
    test->blocks = blocks;
    test->dv_passed = dv_passed;
    test->number = 0;
    rc_hypothesis_try_masks(test);
    rc_hypothesis_try_numbers(test);
    rc_hypothesis_try_precision(test);
    rc_hypothesis_try_lost_keys(test);
    test->sample = NULL;
    test->blocks = NULL;
}

/* A few rows fit many causes by chance, unless the rest bear one out. */
static bool has_evidence(const rc_hypothesis_test *test, const rc_candidate *c) {
    const rc_hypothesis_family *family = &c->family;
    int fewest_rows = c->local                                ? 2 * ENOUGH_ROWS
                      : family->fitted || family->approximate ? ENOUGH_ROWS
                                                              : 1;
    return suits_runs(test, family) && c->rows >= fewest_rows &&
           (c->wrong_values >= ENOUGH_VALUES ||
            (c->wrong_values > 0 && c->rows >= 2 * ENOUGH_ROWS)) &&
           (!family->fitted || c->tight || c->runs > 1 || family->placed);
}

static bool fits_some_run_better(const rc_candidate *a, const rc_candidate *b) {
    for (rc_kind kind = 0; kind < RC_ALL_KINDS; kind++)
        if (a->family.tested_on & b->family.tested_on & RC_ON(kind) &&
            a->unexplained[kind] < most_of_a_rival * b->unexplained[kind])
            return true;
    return false;
}

static bool beats(const rc_candidate *a, const rc_candidate *b) {
    if (fits_some_run_better(a, b) != fits_some_run_better(b, a))
        return fits_some_run_better(a, b);
    if (a->local != b->local)
        return b->local;
    if (a->family.fitted != b->family.fitted)
        return b->family.fitted;
    return a->number < b->number &&
           (a->family.fitted || b->family.compound || strcmp(a->text, b->text) == 0);
}

/* Those with evidence that none beats. */
static int find_leaders(const rc_hypothesis_test *test,
                        const rc_candidate *leaders[RC_MOST_CANDIDATES]) {
    const rc_candidate *all = test->candidates, *end = all + test->count;
    int count = 0;
    for (const rc_candidate *c = all; c < end; c++) {
        bool leads = has_evidence(test, c);
        for (const rc_candidate *rival = all; leads && rival < end; rival++)
            leads = !has_evidence(test, rival) || !beats(rival, c);
        if (leads)
            leaders[count++] = c;
    }
    return count;
}

const rc_candidate *rc_hypothesis_accepted(const rc_hypothesis_test *test) {
    const rc_candidate *leaders[RC_MOST_CANDIDATES];
    return find_leaders(test, leaders) == 1 ? leaders[0] : NULL;
}

bool rc_hypothesis_is_settled(const rc_hypothesis_test *test) {
    const rc_candidate *accepted = rc_hypothesis_accepted(test);
    return accepted && accepted->tight && accepted->wrong_values >= 32 * ENOUGH_VALUES &&
           !accepted->local;
}

void rc_hypothesis_say_accepted(const rc_candidate *accepted, rc_message_text *message) {
    rc_say(message, "%s%s", accepted->local ? "in those rows alone, " : "", accepted->text);
    rc_say_line(message, "");
    if (accepted->family.approximate)
        rc_say(message, "that removes most of the error in %d rows tested", accepted->rows);
    else if (accepted->excused == 0)
        rc_say(message, "that reproduces all %d rows tested", accepted->rows);
    else
        rc_say(message,
               "that reproduces %d of %d rows tested; the others then see no key of some rank, and "
               "are 0 or not finite",
               accepted->rows, accepted->rows + accepted->excused);
}

void rc_hypothesis_say_tie(const rc_hypothesis_test *test, rc_message_text *message) {
    enum { MOST_SHOWN = 3 };
    const rc_candidate *leaders[RC_MOST_CANDIDATES];
    int count = find_leaders(test, leaders);
    if (count < 2)
        return;
    rc_say_line(message, "rivals");
    rc_say(message,
           "%d causes give the same result in this case, and a larger one may tell them apart%s",
           count, count > MOST_SHOWN ? "; among them" : "");
    for (int i = 0; i < rc_min(count, MOST_SHOWN); i++) {
        rc_say_line(message, "");
        rc_say(message, "%s", leaders[i]->text);
    }
}
