/* Paths and folders. */
#ifndef RC_IO_PATHS_H
#define RC_IO_PATHS_H

#include "reference/base/status.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* A path that does not fit is cut to one that the system still refuses as too long. */
typedef struct {
    char text[PATH_MAX + 1];
} rc_path;

__attribute__((format(printf, 1, 2))) rc_path rc_path_of(const char *format, ...);

/* The last part of a path. */
const char *rc_path_name(const char *path);

/* Sets the message to "cannot VERB PATH" and the text of errno. */
rc_status rc_path_failure(const char *verb, const char *path, rc_error *err);

/* Fails if it exists. */
rc_status rc_folder_create(const char *path, rc_error *err);

/* Makes a folder and its parents, unless they exist. */
rc_status rc_folder_ensure(const char *path, rc_error *err);

/* Removes a file, or a folder with all that it can of what is in it. Follows no link. */
void rc_path_remove(const char *path);

/* Refuses work whose `bytes` exceed the free space under a folder. */
rc_status rc_folder_check_room(const char *path, double bytes, rc_error *err);

#endif
