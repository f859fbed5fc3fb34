/* A result as JSON. docs/commands.md lists the fields. */
#ifndef RC_FILES_RESULT_JSON_H
#define RC_FILES_RESULT_JSON_H

#include "conformance/judge.h"

#include <jansson.h>

/* What a result is of. */
typedef struct {
    const char *name, *backend, *rerun;
    const rc_case *c;
    double seconds;
} rc_result_label;

/* A new object. */
json_t *rc_result_to_json(const rc_result_label *label, const rc_result *result);

#endif
