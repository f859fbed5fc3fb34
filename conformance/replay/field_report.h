/* A report's file. docs/reports.md defines its keys. */
#ifndef RC_REPLAY_FIELD_REPORT_H
#define RC_REPLAY_FIELD_REPORT_H

#include "reference/base/pool.h"
#include "reference/problem/case.h"

typedef struct {
    const char *fixture; /* NULL if the report holds the case itself */
    const char *label;   /* the fixture's name, or the case as JSON */
    rc_case c;
} rc_reported_case;

typedef struct {
    rc_reported_case *each;
    int64_t count; /* never 0 */
} rc_reported_cases;

typedef struct {
    const char *name, *title, *kind, *cause;
    const char *caveat; /* may be empty */
    bool inferred;      /* the sources show the symptom, and the cause is our reading of it */
    const char **sources;
    int64_t source_count;
    rc_reported_cases cases; /* that the fault is planted in */
    rc_reported_cases right; /* that the right ring runs */
} rc_field_report;

/* The name of the nth built-in report, or NULL past the last. */
const char *rc_field_report_name(int index);

/* Reads the built-in report of that name, or else the file at that path. The report lives in the
 * pool. */
rc_status rc_field_report_read(const char *name_or_path, rc_pool *pool, rc_field_report *report,
                               rc_error *err);

#endif
