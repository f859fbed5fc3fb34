/* The files under fixtures/, which are built into the program. */
#ifndef RC_SUITE_FIXTURES_H
#define RC_SUITE_FIXTURES_H

typedef struct {
    const char *folder; /* "cases", "slow" or "reports" */
    const char *name;   /* without .json */
    const char *text;
} rc_fixture_file;

/* Sorted by name, and ended by an entry of NULLs. */
extern const rc_fixture_file rc_fixture_files[];

#endif
