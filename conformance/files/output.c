#include "conformance/files/output.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static rc_status cannot_write(const char *path, int reason, rc_error *err) {
    return RC_FAIL(err, RC_INVALID, "cannot write %s: %s", path, strerror(reason));
}

rc_status rc_output_check(const char *path, const char *const *inputs, int count, rc_error *err) {
    struct stat info, input;
    bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode))
        return cannot_write(path, EISDIR, err);
    for (int i = 0; exists && i < count; i++)
        if (stat(inputs[i], &input) == 0 && input.st_dev == info.st_dev &&
            input.st_ino == info.st_ino)
            return RC_FAIL(err, RC_INVALID, "writing %s would replace the input %s", path,
                           inputs[i]);
    if (access(path, W_OK) == 0)
        return RC_OK;
    if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')
        return cannot_write(path, errno, err);
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK) == 0 ? RC_OK : cannot_write(path, errno, err);
}

rc_status rc_output_write(const char *path, void (*write)(FILE *stream, const void *content),
                          const void *content, rc_error *err) {
    struct stat info;
    bool exists = lstat(path, &info) == 0, in_place = exists && !S_ISREG(info.st_mode);
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%d.tmp", path, getpid());
    FILE *stream = in_place ? fopen(path, "w") : fopen(draft, "wx");
    if (!stream)
        return cannot_write(path, errno, err);
    if (exists && !in_place)
        fchmod(fileno(stream), info.st_mode & ACCESSPERMS);
    write(stream, content);
    bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed && (in_place || rename(draft, path) == 0))
        return RC_OK;
    int reason = errno;
    if (!in_place)
        unlink(draft);
    return cannot_write(path, reason, err);
}

static void write_text(FILE *stream, const void *text) {
    fputs(text, stream);
}

rc_status rc_output_write_text(const char *path, const char *text, rc_error *err) {
    return rc_output_write(path, write_text, text, err);
}
