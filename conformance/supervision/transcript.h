/* Picks what is worth quoting from a runner's output, in a fixed amount of memory. */
#ifndef RC_SUPERVISION_TRANSCRIPT_H
#define RC_SUPERVISION_TRANSCRIPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RC_QUOTED_LINES = 6, RC_QUOTED_WIDTH = 300 };

typedef struct {
    char text[RC_QUOTED_WIDTH + 1];
} rc_line;

/* Start from `rc_transcript transcript = {0}`. */
typedef struct {
    rc_line partial;
    size_t partial_length;
    rc_line last[RC_QUOTED_LINES]; /* line n is at n modulo their count */
    int64_t lines;
    rc_line error[RC_QUOTED_LINES]; /* the first error, with the lines that belong to it */
    int error_lines;
    bool error_ended;
    rc_line frame; /* the latest of a Python traceback */
} rc_transcript;

/* Takes any bytes. */
void rc_transcript_add(rc_transcript *transcript, const char *bytes, size_t length);

/* Ends a last line that has no newline. */
void rc_transcript_end(rc_transcript *transcript);

/* Appends to `message` as much as fits of: a short output whole, else its first error, else its
 * end. Each line is clean text on a line of its own, behind a bar. */
void rc_transcript_quote(const rc_transcript *transcript, char *message, size_t size);

#endif
