/* Every fault that ringcheck can plant, by name. `faults` plants those that have a case in
 * fixtures/faults/, and `repro` the one that a report names. */
#ifndef RC_FAULTS_REGISTRY_H
#define RC_FAULTS_REGISTRY_H

#include "conformance/faults/planted.h"
#include "conformance/faults/traits.h"

/* A symptom that takes several faults in turn is replayed by a script of its own. */
typedef enum {
    RC_NO_SCRIPT,
    RC_SCRIPT_ZIGZAG,
    RC_SCRIPT_LSE,
    RC_SCRIPT_SPLIT,
    RC_SCRIPT_SHIFTED_GROUPS
} rc_script;

/* A fault that takes several forms has an entry for each. */
typedef struct {
    const char *name;
    const char *what; /* this form does; NULL if it has a script, or fits its own case alone */
    unsigned needs;   /* traits, of any other case */
    rc_verdict verdict;
    rc_planted planted;
    bool only_if_wide_sums; /* right code may do this, unless it promises fp32 sums */
    rc_script script;
} rc_known_fault;

/* Ends with an entry that has no name. */
extern const rc_known_fault rc_known_faults[];

/* Its first form, or NULL. */
const rc_known_fault *rc_known_fault_named(const char *name);

bool rc_known_fault_has_case(const rc_known_fault *fault);

/* For a fault that has one. The lengths live in the pool. */
rc_status rc_known_fault_case(const rc_known_fault *fault, rc_pool *pool, rc_case *c,
                              rc_error *err);

/* Whether a report may name it. */
static inline bool rc_known_fault_is_replayable(const rc_known_fault *fault) {
    return fault->what || fault->script;
}

/* Whether this is a form of the named fault, and can be replayed in the case. */
bool rc_known_fault_fits(const rc_known_fault *fault, const char *name, const rc_case *c);

#endif
