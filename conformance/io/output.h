/* Writes a file whole or not at all, so that a failure leaves an earlier one as it was. */
#ifndef RC_IO_OUTPUT_H
#define RC_IO_OUTPUT_H

#include "reference/base/status.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Refuses, before the work that would fill it, a path that cannot be written. */
rc_status rc_output_check(const char *path, rc_error *err);

/* realpath for a path whose last parts need not exist yet. Sets errno if it fails. */
bool rc_output_resolve(const char *path, char resolved[PATH_MAX]);

/* Whether both exist, and are one file. */
bool rc_output_is_input(const char *path, const char *input);

/* Whether a write would replace a file that is not empty. */
bool rc_output_has_content(const char *path);

/* Removes the file that a write would replace, or empties it if its folder is read-only. Returns
 * the permissions that it had, or 0 if there was none that may be written. */
mode_t rc_output_remove(const char *path);

/* Whether writing one would replace the other. */
bool rc_output_is_same(const char *a, const char *b);

/* It may leave errors on the stream. */
typedef void rc_writer(FILE *stream, const void *content);

/* A link stays, and its file is replaced. A pipe, a device or /dev/stdout is written in place. */
rc_status rc_output_write(const char *path, rc_writer *write, const void *content, rc_error *err);

rc_status rc_output_write_text(const char *path, const char *text, rc_error *err);

#endif
