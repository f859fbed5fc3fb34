/* Tells the files that ringcheck wrote from all others, so that it replaces no other. */
#ifndef RC_FORMATS_RECOGNISE_H
#define RC_FORMATS_RECOGNISE_H

#include <stdbool.h>

/* From --json, by a command whose list is called `key`. Results that were written by hand are not.
 */
bool rc_file_is_own_json(const char *path, const char *key);

/* From --junit. */
bool rc_file_is_own_junit(const char *path);

/* From reference --out. */
bool rc_file_is_own_truth(const char *path);

#endif
