#include "conformance/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static rc_status cannot_write(const char *path, int reason, rc_error *err) {
    return RC_FAIL(err, RC_INVALID, "cannot write %s: %s", path, strerror(reason));
}

/* Where a path's content ends up. */
typedef struct {
    bool in_place; /* a pipe, a device or a stream that is open already; nothing below is set */
    char folder[PATH_MAX], path[2 * PATH_MAX]; /* with every link resolved */
} destination;

static bool names_open_stream(const char *path) {
    return fnmatch("/dev/std*", path, 0) == 0 || fnmatch("/dev/fd/*", path, 0) == 0 ||
           fnmatch("/proc/*/fd/*", path, 0) == 0;
}

/* Sets errno if it fails. A link that leads to no file yet has nothing to lose. */
static bool find_destination(const char *path, destination *to) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (!exists && (errno != ENOENT || !*path || path[strlen(path) - 1] == '/'))
        return false;
    to->in_place =
        exists ? !S_ISREG(info.st_mode) || names_open_stream(path) : lstat(path, &info) == 0;
    if (to->in_place)
        return true;
    char copy[PATH_MAX];
    if (!exists)
        snprintf(copy, sizeof copy, "%s", path);
    else if (!realpath(path, copy))
        return false;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s", basename(copy));
    if (!realpath(dirname(copy), to->folder))
        return false;
    snprintf(to->path, sizeof to->path, "%s/%s", to->folder, name);
    return true;
}

bool rc_output_is_same(const char *a, const char *b) {
    destination of_a, of_b;
    return strcmp(a, b) == 0 ||
           (find_destination(a, &of_a) && find_destination(b, &of_b) && !of_a.in_place &&
            !of_b.in_place && strcmp(of_a.path, of_b.path) == 0);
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
    destination to;
    bool allowed = find_destination(path, &to) && (!exists || access(path, W_OK) == 0) &&
                   (to.in_place || access(to.folder, W_OK) == 0);
    return allowed ? RC_OK : cannot_write(path, errno, err);
}

/* Closes the file, and sets errno if it fails. */
static bool fill(int file, rc_writer *write, const void *content) {
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    if (!stream) {
        if (file >= 0)
            close(file);
        return false;
    }
    write(stream, content);
    bool failed = ferror(stream);
    return fclose(stream) == 0 && !failed;
}

/* A draft gets its name only when it is whole, so an interrupt leaves nothing. Some file systems,
 * such as NFS, need the name from the start. */
static bool write_draft(const destination *to, const char *draft, rc_writer *write,
                        const void *content) {
    int file = open(to->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file);
    bool is_unnamed = access(unnamed, F_OK) == 0;
    if (!is_unnamed && file >= 0)
        close(file);
    if (!is_unnamed)
        file = open(draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    if (file < 0)
        return false;
    struct stat earlier;
    if (stat(to->path, &earlier) == 0)
        fchmod(file, earlier.st_mode & ACCESSPERMS);
    bool whole =
        fill(dup(file), write, content) &&
        (!is_unnamed || linkat(AT_FDCWD, unnamed, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0);
    close(file);
    return whole;
}

rc_status rc_output_write(const char *path, rc_writer *write, const void *content, rc_error *err) {
    destination to;
    uint64_t number;
    if (!find_destination(path, &to) || getentropy(&number, sizeof number) != 0)
        return cannot_write(path, errno, err);
    /* Appending keeps a log that standard output was sent to. */
    if (to.in_place)
        return fill(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE), write,
                    content)
                   ? RC_OK
                   : cannot_write(path, errno, err);
    char draft[PATH_MAX + 64];
    snprintf(draft, sizeof draft, "%s/.ringcheck-%016" PRIx64 ".tmp", to.folder, number);
    if (write_draft(&to, draft, write, content) && rename(draft, to.path) == 0)
        return RC_OK;
    int reason = errno;
    unlink(draft);
    return cannot_write(path, reason, err);
}

static void write_text(FILE *stream, const void *text) {
    fputs(text, stream);
}

rc_status rc_output_write_text(const char *path, const char *text, rc_error *err) {
    return rc_output_write(path, write_text, text, err);
}
