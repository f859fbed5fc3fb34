/* Reading and writing what people type. */
#ifndef RC_IO_TEXT_H
#define RC_IO_TEXT_H

#include "reference/base/pool.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

const char *rc_text_skip_spaces(const char *text);

/* Whether the text is one finite number, with any spaces around it. */
bool rc_text_read_number(const char *text, double *number);

/* Reads a decimal integer and the spaces around it, and moves *text past them. On failure *text
 * stays. */
bool rc_text_take_integer(const char **text, int64_t *integer);

/* Finds the known word nearest to a misspelt one. Start from `rc_nearest n = {.word = ...}`. */
typedef struct {
    const char *word;
    const char *best;
    int64_t distance;
} rc_nearest;

void rc_nearest_offer(rc_nearest *nearest, const char *known);

/* A new JSON string. Text that is not UTF-8, as a file's name may not be, is cleaned first. */
json_t *rc_text_to_json(const char *text);

/* The first `length` bytes as a string in the pool, or "" if the pool runs out. */
const char *rc_text_copy(const char *text, size_t length, rc_pool *pool);

/* The bytes of the newline or printable UTF-8 character that starts here, or 0. */
size_t rc_text_printable_length(const char *text, size_t left);

/* Makes any bytes safe for a terminal, JSON and XML: a tab becomes a space, and '?' replaces each
 * byte that is not part of a newline or a printable UTF-8 character. */
void rc_text_clean(char *bytes, size_t length);

#endif
