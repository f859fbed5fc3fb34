/* Writes a file whole or not at all, so that a failure leaves an earlier one as it was. */
#ifndef RC_FILES_OUTPUT_H
#define RC_FILES_OUTPUT_H

#include "reference/status.h"

#include <stdio.h>

/* Refuses, before the work that would fill it, a path that cannot be written or that is one of the
 * `inputs`. */
rc_status rc_output_check(const char *path, const char *const *inputs, int count, rc_error *err);

/* `write` may leave errors on the stream. A path that is a link, a pipe or a device is written in
 * place. */
rc_status rc_output_write(const char *path, void (*write)(FILE *stream, const void *content),
                          const void *content, rc_error *err);

rc_status rc_output_write_text(const char *path, const char *text, rc_error *err);

#endif
