/* A case as a JSON object, and its keys as text from a command line. */
#ifndef RC_FORMATS_CASE_JSON_H
#define RC_FORMATS_CASE_JSON_H

#include "reference/base/pool.h"
#include "reference/problem/keys.h"

#include <jansson.h>

/* Sets a known key of `object` from text such as "64, 32" or "torch.float16". */
rc_status rc_case_key_set(json_t *object, const char *key, const char *text, rc_error *err);

/* Reads one of the usual spellings of a dtype. */
bool rc_dtype_from_text(const char *text, rc_dtype *dtype);

/* Reads the keys, checks each by itself, and fills in the defaults; rc_case_check does the rest. A
 * null is the default. `name`, `guards` and `source` must be text and are otherwise passed over.
 * The lengths live in the pool. */
rc_status rc_case_from_json(json_t *object, rc_pool *pool, rc_case *c, rc_error *err);

/* A new object with every key. Those whose default follows from other keys are null if they have
 * it. */
json_t *rc_case_to_json(const rc_case *c);

/* A new object with only the keys that differ from their defaults. */
json_t *rc_case_to_brief_json(const rc_case *c);

/* A new array of the keys in use that a runner must be told of. */
json_t *rc_case_needs_to_json(const rc_case *c);

/* A new array. */
json_t *rc_integers_to_json(const int64_t *integers, int64_t count);

#endif
