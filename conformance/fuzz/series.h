/* A seeded series of cases that lean toward the edges: tile and piece borders, empty sequences and
 * ranks, odd groups. */
#ifndef RC_FUZZ_SERIES_H
#define RC_FUZZ_SERIES_H

#include "reference/base/pool.h"
#include "reference/engine/backend.h"

#include <jansson.h>

typedef struct {
    int64_t seed;
    int64_t max_tokens, max_ranks; /* at least 1; a pinned key is not held to them */
    json_t *pins;                  /* case keys that every case has */

    /* Only cases that it takes are drawn. NULL is a runner, which is not asked for layout `own`
     * unless that is pinned, as it has other files. */
    const rc_backend *backend;
} rc_series;

/* The case depends on the series and its number alone. Its lists live in the pool. RC_INVALID if
 * the pins leave no case to draw. */
rc_status rc_series_draw(const rc_series *series, int64_t number, rc_pool *pool, rc_case *c,
                         rc_error *err);

#endif
