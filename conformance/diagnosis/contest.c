#include "conformance/diagnosis/contest.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* Rows that must be explained before others are excused, or before a poor fit is given up. */
enum { ENOUGH_ROWS = 8 };

/* A cause must remove half of the error's length, and 4/5 of what the best so far leaves. */
static const double most_unexplained = 0.25, most_of_the_best = 0.64;

typedef struct {
    double errors, residuals; /* sums of squares, in units of each row's bound */
    int explained, excused;   /* wrong rows */
} fit;

static bool has_empty_block(const rc_contest *contest, const rc_what_if *w) {
    const rc_sample *s = contest->sample;
    for (int64_t rank = 0; w->sees && s->tensor < RC_DQ && rank < s->evidence->c->ranks; rank++)
        if (contest->blocks[rank].lse == -INFINITY)
            return true;
    return false;
}

/* Bounds are those of the true row, so the faulty one gets some more room. Kernels disagree on the
 * lse of a row with no keys, and many merges then ruin the row. */
static bool fit_row(const rc_contest *contest, const rc_what_if *w, const rc_sampled_row *row,
                    fit *f) {
    const rc_sample *s = contest->sample;
    const rc_place *place = &row->place;
    double predicted[RC_MAX_HEAD_DIM];
    rc_what_if_row(w, s->evidence, s->tensor, place, contest->blocks, predicted);
    double residual = rc_judge_distance(s->evidence, s->tensor, row->got, predicted);
    if (isfinite(residual) && residual <= 2 * place->bound + 0.05 * place->error) {
        /* So that one wild row does not outweigh the others. */
        double unit = place->bound + 0.05 * place->error;
        f->errors += pow(place->error / unit, 2);
        f->residuals += pow(residual / unit, 2);
        f->explained += rc_place_is_wrong(place);
        return true;
    }
    f->excused++;
    return rc_sampled_is_ruined(s, row) && has_empty_block(contest, w);
}

/* A factor or a misplaced result says nothing of other rows. */
static bool is_local(const rc_contest *contest, const rc_what_if *w) {
    const rc_sample *s = contest->sample;
    for (int i = s->count; w->sees && i < s->count + s->bystanders; i++)
        if (!fit_row(contest, w, &s->rows[i], &(fit){0}))
            return true;
    return false;
}

/* A few rows fit many causes by chance, unless the rest bear one out. */
static bool wins(const rc_contest *contest, fit f, bool local) {
    double unexplained = f.residuals / f.errors;
    if (local && contest->sample->count < 2 * ENOUGH_ROWS)
        return false;
    if (contest->certainty != RC_CAUSE)
        return true;
    return contest->local && !local ? most_of_the_best * unexplained <= contest->unexplained
                                    : unexplained < most_of_the_best * contest->unexplained;
}

void rc_contest_enter(rc_contest *contest, const rc_what_if *w, const char *format, ...) {
    const rc_sample *s = contest->sample;
    fit f = {0};
    for (int i = 0; i < s->count; i++)
        if (!fit_row(contest, w, &s->rows[i], &f) ||
            (i - f.excused >= ENOUGH_ROWS && f.residuals > 0.8 * f.errors))
            return;
    if (!(f.residuals < most_unexplained * f.errors) ||
        (f.excused > 0 && f.explained < ENOUGH_ROWS))
        return;
    bool local = is_local(contest, w);
    if (!wins(contest, f, local))
        return;

    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    bool backward_only = s->tensor >= RC_DQ && w->sees && w->saved != RC_FROM_FAULTY_FORWARD;
    contest->certainty = RC_CAUSE;
    contest->unexplained = f.residuals / f.errors;
    contest->local = local;
    contest->cause = (rc_words){0};
    rc_say(&contest->cause, "%s%s%s", local ? "on those ranks and heads alone, " : "",
           backward_only ? "in the backward, " : "", cause);
    rc_say_line(&contest->cause, "");
    if (f.excused == 0)
        rc_say(&contest->cause, "that reproduces all %d rows tested%s", s->count,
               s->count < ENOUGH_ROWS ? "; with so few, other causes may too" : "");
    else
        rc_say(&contest->cause,
               "that reproduces %d of %d rows tested; the others then see no key of some rank, and "
               "are 0 or not finite",
               s->count - f.excused, s->count);
}
