/* Lines for a person, which library code gathers and the command line prints. */
#ifndef RC_IO_NOTES_H
#define RC_IO_NOTES_H

#include "reference/base/pool.h"

typedef struct rc_note {
    struct rc_note *next;
    char text[]; /* may hold any bytes of a user's file */
} rc_note;

/* Start from `rc_notes notes = {pool}`. */
typedef struct {
    rc_pool *pool;
    rc_note *first, *last;
} rc_notes;

/* A note that does not fit leaves the pool exhausted. */
__attribute__((format(printf, 2, 3))) void rc_notes_add(rc_notes *notes, const char *format, ...);

#endif
