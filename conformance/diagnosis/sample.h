/* The few rows of a failed tensor that a diagnosis examines, so that its cost stays bounded. */
#ifndef RC_DIAGNOSIS_SAMPLE_H
#define RC_DIAGNOSIS_SAMPLE_H

#include "conformance/judge/judge.h"

#include <math.h>

enum { RC_MOST_BYSTANDERS = 32 };

typedef struct {
    rc_place place;
    double got[RC_MAX_HEAD_DIM];
    bool control; /* drawn from all rows, and not for being wrong */
} rc_sampled_row;

/* The ranks, heads and rows of a rank that have a wrong row, or a wrong mean. */
typedef struct {
    bool ranks[RC_MAX_RANKS], heads[RC_MAX_HEADS];
    rc_band rows;
} rc_sample_scope;

typedef struct {
    const rc_evidence *evidence;
    rc_tensor tensor;
    bool passed, by_aggregate; /* of the tensor in this run */
    rc_sample_scope scope;
    rc_band tokens; /* that cover the wrong rows */

    /* The worst row first, if it is in the scope. The others are spread over the wrong
     * rows, and over all rows there that were computed exactly. None is padding. */
    int count;
    rc_sampled_row rows[RC_MOST_SAMPLED + RC_MOST_BYSTANDERS];

    int bystanders; /* rows outside the scope, which follow those `count` */
} rc_sample;

/* Whether a failure is better told by its means than by the few rows that just cross their bound.
 */
static inline bool rc_fails_by_means(const rc_figures *f) {
    return !f->aggregate.passed && (f->wrong_rows == 0 || (f->worst.error < 2 * f->worst.bound &&
                                                           f->wrong_rows * 20 < f->rows));
}

static inline bool rc_sample_covers(const rc_sample *s, const rc_place *place) {
    return s->scope.ranks[place->rank] && s->scope.heads[place->head] &&
           s->scope.rows.lo <= place->row && place->row < s->scope.rows.hi;
}

/* The nth of a sequence in [0, 1) that stays evenly spread at any length and has no period. */
static inline double rc_evenly_spread(int n, double irrational_step) {
    return fmod(0.5 + n * irrational_step, 1);
}

/* NULL if the pool runs out. The figures must have a worst row. A tensor that passed is sampled in
 * the `scope` of an earlier failure; otherwise that is NULL. */
rc_sample *rc_sample_take(const rc_evidence *e, rc_tensor tensor, const rc_figures *figures,
                          const rc_sample_scope *scope, rc_pool *pool);

int rc_sample_wrong_rows(const rc_sample *sample);

/* Writes a row's difference from the truth, and returns its squared length. */
double rc_sampled_error(const rc_sample *sample, const rc_sampled_row *row, double *error);

/* Not finite, or 0 where the truth is not: what an overflow or 0 / 0 leaves. */
bool rc_sampled_is_ruined(const rc_sample *sample, const rc_sampled_row *row);

#endif
