/* Writes a file whole or not at all, so that a failure leaves an earlier one as it was. */
#ifndef RC_FILES_OUTPUT_H
#define RC_FILES_OUTPUT_H

#include "reference/status.h"

#include <stdbool.h>
#include <stdio.h>

/* Refuses, before the work that would fill it, a path that cannot be written or that is one of the
 * `inputs`. */
rc_status rc_output_check(const char *path, const char *const *inputs, int count, rc_error *err);

/* Whether writing one would replace the other. */
bool rc_output_is_same(const char *a, const char *b);

/* It may leave errors on the stream. */
typedef void rc_writer(FILE *stream, const void *content);

/* A link stays, and its file is replaced. A pipe, a device or /dev/stdout is written in place. */
rc_status rc_output_write(const char *path, rc_writer *write, const void *content, rc_error *err);

rc_status rc_output_write_text(const char *path, const char *text, rc_error *err);

#endif
