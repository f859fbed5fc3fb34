/* The few rows of a failed tensor that a diagnosis examines, so that its cost stays bounded. */
#ifndef RC_DIAGNOSIS_SAMPLE_H
#define RC_DIAGNOSIS_SAMPLE_H

#include "conformance/judge.h"

enum { RC_MOST_BYSTANDERS = 16 };

typedef struct {
    rc_place place;
    double got[RC_MAX_HEAD_DIM];
    bool control; /* drawn from all rows, and not for being wrong */
} rc_sampled_row;

typedef struct {
    const rc_evidence *evidence;
    rc_tensor tensor;
    bool ranks[RC_MAX_RANKS],
        heads[RC_MAX_HEADS]; /* those with a wrong row, or with a wrong mean */

    /* The worst row first, if it is of those ranks and heads. The others are spread over the wrong
     * rows, and over all rows there that were computed exactly. None is padding. */
    int count;
    rc_sampled_row rows[RC_MOST_SAMPLED + RC_MOST_BYSTANDERS];

    int bystanders; /* rows of the other ranks and heads, which follow those `count` */
} rc_sample;

/* Whether a failure is better told by its means than by the few rows that just cross their bound.
 */
static inline bool rc_fails_by_means(const rc_figures *f) {
    return !f->means.passed && (f->wrong_rows == 0 || (f->worst.error < 2 * f->worst.bound &&
                                                       f->wrong_rows * 20 < f->rows));
}

/* NULL if the pool runs out. The figures must have a worst row. */
rc_sample *rc_sample_take(const rc_evidence *e, rc_tensor tensor, const rc_figures *figures,
                          rc_pool *pool);

/* Not finite, or 0 where the truth is not: what an overflow or 0 / 0 leaves. */
bool rc_sampled_is_ruined(const rc_sample *sample, const rc_sampled_row *row);

#endif
