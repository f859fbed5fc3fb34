/* A case's `slices` as JSON. */
#ifndef RC_FORMATS_SLICES_JSON_H
#define RC_FORMATS_SLICES_JSON_H

#include "reference/base/pool.h"
#include "reference/problem/case.h"

#include <jansson.h>

/* Sets the case's slices, which live in the pool. A message names the slice that is malformed. */
rc_status rc_slices_from_json(json_t *list, rc_pool *pool, rc_case *c, rc_error *err);

/* A new array, or null for a case that has none. */
json_t *rc_slices_to_json(const rc_case *c);

/* A new object. */
json_t *rc_slice_to_json(const rc_slice *slice);

#endif
