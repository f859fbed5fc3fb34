/* The files under fixtures/, which are built into the program. */
#ifndef RC_SUITE_FIXTURES_H
#define RC_SUITE_FIXTURES_H

#include <string.h>

/* One bit for each folder. */
enum {
    RC_FIXTURES_CASES = 1 << 0,
    RC_FIXTURES_SLOW = 1 << 1,
    RC_FIXTURES_REPORTS = 1 << 2,
    RC_FIXTURES_FAULTS = 1 << 3,
    RC_FIXTURES_OF_SUITE = RC_FIXTURES_CASES | RC_FIXTURES_SLOW,
};

typedef struct {
    unsigned folder;
    const char *name; /* without .json */
    const char *text;
} rc_fixture_file;

/* Sorted by name, and ended by an entry that has none. */
extern const rc_fixture_file rc_fixture_files[];

/* NULL if none of those folders has it. */
static inline const rc_fixture_file *rc_fixture_find(unsigned folders, const char *name) {
    for (const rc_fixture_file *file = rc_fixture_files; file->name; file++)
        if (file->folder & folders && strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

#endif
