/* The runs that a case has, and what right code is allowed to do in them. */
#ifndef RC_RULES_H
#define RC_RULES_H

#include "reference/case.h"

/* A kind of input. docs/verdicts.md says what each one finds. */
typedef enum {
    RC_NORMAL,
    RC_PEAKED,
    RC_PROBE_OUT,
    RC_PROBE_DQ,
    RC_PROBE_DK,
    RC_KINDS,
    RC_GIVEN =
        RC_KINDS, /* the user's own, of which nothing may be assumed; no case has such a run */
    RC_ALL_KINDS,
} rc_kind;

extern const char *const rc_kind_names[RC_ALL_KINDS];

enum { RC_MAX_RUNS = RC_KINDS * RC_MAX_REPEAT };

/* All false is the strictest, and is what our own ring is held to. */
typedef struct {
    bool forward_only;
    bool normal_only;   /* one kind, which shows a loud fault at a fifth of the cost */
    bool narrow_sums;   /* running sums may have the input type */
    bool narrow_scores; /* the scale may be applied in the input type, and exp be as coarse */
} rc_rules;

static inline int rc_rules_kinds(const rc_rules *rules) {
    return rules->normal_only ? 1 : rules->forward_only ? RC_PROBE_OUT + 1 : RC_KINDS;
}

/* A case's runs are numbered by kind, each `repeat` times. */
static inline int rc_rules_runs(const rc_rules *rules, const rc_case *c) {
    return rc_rules_kinds(rules) * (int)c->repeat;
}

static inline rc_kind rc_kind_of_run(const rc_case *c, int run) {
    return (rc_kind)(run / c->repeat);
}

#endif
