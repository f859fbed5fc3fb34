/* Replays a field report: runs its faulty logic, shows the symptom, and then the right path. */
#ifndef RC_REPRO_REPRO_H
#define RC_REPRO_REPRO_H

#include "reference/case.h"
#include "reference/pool.h"

#include <stdio.h>

/* The name of the nth report, or NULL past the last. */
const char *rc_repro_name(int index);

typedef struct {
    rc_case c;       /* the fixture that has the report's name */
    bool reproduced; /* every symptom showed, and every right path passed */
} rc_repro_outcome;

/* Writes the account to `story` as it goes. `name` is one of rc_repro_name's. The outcome's lengths
 * live in the pool. */
rc_status rc_repro_run(const char *name, FILE *story, rc_pool *pool, rc_repro_outcome *outcome,
                       rc_error *err);

#endif
