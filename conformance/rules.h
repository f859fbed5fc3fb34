/* The runs that a case has, and what right code is allowed to do in them. */
#ifndef RC_RULES_H
#define RC_RULES_H

#include <stdbool.h>

/* A kind of input. docs/verdicts.md says what each one finds. */
typedef enum { RC_NORMAL, RC_PEAKED, RC_PROBE_OUT, RC_PROBE_DQ, RC_PROBE_DK, RC_KINDS } rc_kind;

extern const char *const rc_kind_names[RC_KINDS];

/* All false is the strictest, and is what our own ring is held to. */
typedef struct {
    bool forward_only;
    bool normal_only;   /* one run, which shows a loud fault at a fifth of the cost */
    bool narrow_sums;   /* running sums may have the input type */
    bool narrow_scores; /* the scale may be applied in the input type, and exp be as coarse */
} rc_rules;

static inline bool rc_rules_have_run(const rc_rules *rules, rc_kind kind) {
    return kind <= (rules->normal_only    ? RC_NORMAL
                    : rules->forward_only ? RC_PROBE_OUT
                                          : RC_PROBE_DK);
}

#endif
