/* Reading and writing what people type. */
#ifndef RC_FILES_TEXT_H
#define RC_FILES_TEXT_H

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

#endif
