/* The cases that some patterns and overrides select. */
#ifndef RC_SUITE_SUITE_H
#define RC_SUITE_SUITE_H

#include "reference/base/pool.h"
#include "reference/problem/case.h"

#include <jansson.h>

typedef struct {
    const char *name;
    const char *guards, *source; /* may be empty */
    const char *pattern;         /* selects this entry alone; NULL for the overrides' own case */
    bool slow;                   /* waits for a pattern */
    bool small_sibling;          /* stands in for a larger fixture where that is too slow */
    rc_case c;
    const char *skip; /* why it is not to run, or NULL */
} rc_entry;

typedef struct {
    const char *const *patterns; /* globs over fixture names, or paths of case files */
    int pattern_count;
    json_t *overrides;             /* case keys that replace each entry's own; may be NULL */
    bool with_slow;                /* without patterns, select the slow fixtures too */
    int64_t max_ranks, max_tokens; /* 0 is no limit */

    /* If not NULL, the memory that a case needs. One of the user's own that lacks it is refused. */
    double (*bytes)(const rc_case *c);
} rc_selection;

typedef struct {
    rc_entry *entries;
    int64_t count;
    int64_t duplicates; /* left out */
} rc_suite;

/* Equal cases appear once. The suite lives in the pool, and borrows the patterns. */
rc_status rc_suite_select(const rc_selection *selection, rc_pool *pool, rc_suite *suite,
                          rc_error *err);

/* The case of one built-in fixture. */
rc_status rc_suite_fixture(const char *name, rc_pool *pool, rc_case *c, rc_error *err);

#endif
