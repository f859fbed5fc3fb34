/* Opens and reads files that may be anything: endless, or a pipe that nobody writes to. */
#ifndef RC_IO_INPUT_H
#define RC_IO_INPUT_H

#include "reference/base/status.h"

#include <stdio.h>

/* Like fopen, but a named pipe that gets no writer in a few seconds reads as empty. */
FILE *rc_input_open(const char *path);

/* The first `most` bytes, which the caller frees, after a failure too. Messages leave the path to
 * the caller. */
rc_status rc_input_read(const char *path, size_t most, char **bytes, size_t *length, rc_error *err);

#endif
