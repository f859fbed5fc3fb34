/* JSON files. Those that ringcheck writes are objects that carry a format number. */
#ifndef RC_IO_JSON_FILE_H
#define RC_IO_JSON_FILE_H

#include "reference/base/status.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Rises only with a change that an older reader would misread; new keys are not such a change. */
enum { RC_FORMAT = 1 };

/* Parses with Jansson's `flags`, unless the tree would pass `most_values` or not fit in memory. */
rc_status rc_json_load(const char *text, size_t length, int64_t most_values, size_t flags,
                       json_t **value, rc_error *err);

/* Any JSON file, as a new value. Messages start with the path. */
rc_status rc_json_read(const char *path, json_t **value, rc_error *err);

/* The same for text, which messages call `name`. */
rc_status rc_json_parse(const char *name, const char *text, json_t **value, rc_error *err);

/* A new object of a format that this release knows. On failure *document is NULL. */
rc_status rc_document_read(const char *path, json_t **document, rc_error *err);

/* Writes "format" and then the keys of `content`, which it takes. NULL is out of memory. */
rc_status rc_document_write(const char *path, json_t *content, rc_error *err);

/* False unless the value is a whole number, which may be written as 3.0. */
bool rc_json_whole(const json_t *value, int64_t *integer);

/* The index of the name that a JSON string equals, or else `count`. */
int rc_json_choice(const json_t *value, const char *const *names, int count);

#endif
