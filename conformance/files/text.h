/* Reading and writing what people type. */
#ifndef RC_FILES_TEXT_H
#define RC_FILES_TEXT_H

#include "reference/pool.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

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

/* A new JSON string. If the text is not UTF-8, as a file's name may not be, '?' stands for each
 * byte above 127. */
json_t *rc_text_to_json(const char *text);

/* The first `length` bytes as a string in the pool, or "" if the pool runs out. */
const char *rc_text_copy(const char *text, size_t length, rc_pool *pool);

/* Makes any bytes safe for a terminal, JSON and XML: a tab becomes a space, and '?' replaces each
 * byte that is not part of a newline or a printable UTF-8 character. */
void rc_text_clean(char *bytes, size_t length);

#endif
