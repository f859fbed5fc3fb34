/* A result as JSON. docs/commands.md lists the fields. */
#ifndef RC_RESULTS_RESULT_JSON_H
#define RC_RESULTS_RESULT_JSON_H

#include "conformance/judge/judge.h"

#include <jansson.h>

/* What a result is of. */
typedef struct {
    const char *name, *backend, *rerun;
    const rc_case *c; /* NULL for a failure of the job, which belongs to no case */
    double seconds;
} rc_result_label;

/* A new object. */
json_t *rc_result_to_json(const rc_result_label *label, const rc_result *result);

/* A result's verdict, or RC_VERDICTS if it has none. */
rc_verdict rc_result_verdict(const json_t *result);

/* "" if the field is not text. */
const char *rc_result_text(const json_t *result, const char *field);

bool rc_result_was_reached(const json_t *result);

/* A pass, or a failure in a case that was reached. */
bool rc_result_was_judged(const json_t *result);

/* A failure, a hang or a crash. */
bool rc_verdict_is_failure(rc_verdict verdict);

#endif
