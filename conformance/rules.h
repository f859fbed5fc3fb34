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
    bool narrow_sums;  /* running sums between ring steps may have the input type */
    bool narrow_scale; /* q or k may be multiplied by the scale in the input type */
} rc_rules;

static inline bool rc_rules_have_run(const rc_rules *rules, rc_kind kind) {
    return !rules->forward_only || kind <= RC_PROBE_OUT;
}

#endif
