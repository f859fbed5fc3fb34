/* The runs that a case has, and what right code is allowed to do in them. */
#ifndef RC_INPUTS_RULES_H
#define RC_INPUTS_RULES_H

#include "reference/problem/case.h"

/* A kind of input. docs/verdicts.md says what each one finds. */
typedef enum {
    RC_NORMAL,
    RC_PEAKED,
    RC_PROBE_OUT,
    RC_PROBE_DQ,
    RC_PROBE_DK,
    RC_GRADED,
    RC_EXTREME,
    RC_KINDS,
    RC_GIVEN =
        RC_KINDS, /* the user's own, of which nothing may be assumed; no case has such a run */
    RC_ALL_KINDS,
} rc_kind;

/* A set of kinds has a bit for each. */
#define RC_ON(kind) (1U << (kind))

extern const char *const rc_kind_names[RC_ALL_KINDS];

static inline bool rc_kind_is_probe(rc_kind kind) {
    return kind >= RC_PROBE_OUT && kind <= RC_PROBE_DK;
}

/* q and k have few distinct rows. */
static inline bool rc_kind_has_classes(rc_kind kind) {
    return kind == RC_GRADED || kind == RC_EXTREME;
}

/* The truth takes every pair in turn, and rows round independently enough to be judged together. */
static inline bool rc_kind_is_dense(rc_kind kind) {
    return !rc_kind_is_probe(kind) && !rc_kind_has_classes(kind);
}

enum { RC_MAX_RUNS = RC_KINDS * RC_MAX_REPEAT };

/* How an implementation rounds its scores by design. */
typedef enum { RC_SCORES_WIDE, RC_SCORES_INPUT, RC_SCORES_TF32, RC_SCORE_TYPES } rc_score_type;

extern const char *const rc_score_type_names[RC_SCORE_TYPES];

/* All 0 is the strictest, and is what our own ring is held to. */
typedef struct {
    bool forward_only;
    bool narrow_sums;    /* running sums may have the input type */
    bool narrow_scaling; /* the scale may be applied in the input type, and exp be as coarse */
    rc_score_type scores;
    unsigned omitted_kinds;
} rc_rules;

/* For `omitted_kinds`: one run, which shows a gross fault at a fraction of the cost. */
enum { RC_ALL_BUT_NORMAL = RC_ON(RC_KINDS) - 1 - RC_ON(RC_NORMAL) };

bool rc_rules_have_kind(const rc_rules *rules, rc_kind kind);

/* A case's runs are numbered from 0 by the kinds that the rules have, each `repeat` times. */
int rc_rules_runs(const rc_rules *rules, const rc_case *c);
int rc_rules_first_run(const rc_rules *rules, const rc_case *c, rc_kind kind);
rc_kind rc_rules_kind_of_run(const rc_rules *rules, const rc_case *c, int run);

#endif
