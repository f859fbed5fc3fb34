#include "conformance/io/output.h"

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

/* Linux gives up on a loop of links there too. */
enum { MOST_LINKS = 40 };

static bool names_open_stream(const char *path) {
    return fnmatch("/dev/std*", path, 0) == 0 || fnmatch("/dev/fd/*", path, 0) == 0 ||
           fnmatch("/proc/*/fd/*", path, 0) == 0;
}

static bool join(const char *folder, const char *name, char path[PATH_MAX]) {
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name) <
           PATH_MAX;
}

/* dirname and basename may write to their argument. */
typedef struct {
    char text[PATH_MAX];
} part;

static part part_of(const char *path, char *(*take)(char *)) {
    part whole, taken;
    snprintf(whole.text, sizeof whole.text, "%s", path);
    snprintf(taken.text, sizeof taken.text, "%s", take(whole.text));
    return taken;
}

/* Follows a chain of links, which need not end in a file, as far as an open stream. */
static bool follow_links(const char *path, char end[PATH_MAX]) {
    errno = ENAMETOOLONG;
    if (snprintf(end, PATH_MAX, "%s", path) >= PATH_MAX)
        return false;
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX] = "";
        if (names_open_stream(end) || readlink(end, target, sizeof target - 1) < 0)
            return true;
        if (*target == '/')
            memcpy(end, target, sizeof target);
        else if (!join(part_of(end, dirname).text, target, end))
            return false;
    }
    errno = ELOOP;
    return false;
}

bool rc_output_resolve(const char *path, char resolved[PATH_MAX]) {
    char end[PATH_MAX];
    if (realpath(path, resolved))
        return true;
    if (errno != ENOENT || !*path || strcmp(path, ".") == 0 || !follow_links(path, end) ||
        !rc_output_resolve(part_of(end, dirname).text, resolved))
        return false;
    const part name = part_of(end, basename);
    if (strcmp(name.text, "..") == 0)
        memcpy(resolved, part_of(resolved, dirname).text, PATH_MAX);
    else if (strcmp(name.text, ".") != 0)
        return join(memcpy(end, resolved, PATH_MAX), name.text, resolved);
    return true;
}

/* Where a path's content ends up. */
typedef struct {
    bool in_place; /* a pipe, a device or a stream that is open already; nothing below is set */
    part folder;
    char path[PATH_MAX]; /* with every link resolved */
} destination;

/* Sets errno if it fails. */
static bool find_destination(const char *path, destination *to) {
    struct stat info;
    char end[PATH_MAX];
    bool exists = stat(path, &info) == 0;
    if ((!exists && (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')) ||
        !follow_links(path, end))
        return false;
    to->in_place = exists && (!S_ISREG(info.st_mode) || names_open_stream(end));
    if (to->in_place)
        return true;
    if (!rc_output_resolve(path, to->path))
        return false;
    to->folder = part_of(to->path, dirname);
    return true;
}

bool rc_output_is_same(const char *a, const char *b) {
    destination of_a, of_b;
    return strcmp(a, b) == 0 ||
           (find_destination(a, &of_a) && find_destination(b, &of_b) && !of_a.in_place &&
            !of_b.in_place && strcmp(of_a.path, of_b.path) == 0);
}

bool rc_output_is_input(const char *path, const char *input) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(input, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool rc_output_has_content(const char *path) {
    destination to;
    struct stat info;
    return find_destination(path, &to) && !to.in_place && stat(to.path, &info) == 0 &&
           info.st_size > 0;
}

rc_status rc_output_check(const char *path, rc_error *err) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode))
        return cannot_write(path, EISDIR, err);
    destination to;
    bool allowed = find_destination(path, &to) && (!exists || access(path, W_OK) == 0) &&
                   (to.in_place || access(to.folder.text, W_OK) == 0);
    return allowed ? RC_OK : cannot_write(path, errno, err);
}

mode_t rc_output_remove(const char *path) {
    destination to;
    struct stat info;
    if (!find_destination(path, &to) || to.in_place || stat(to.path, &info) != 0 ||
        access(to.path, W_OK) != 0)
        return 0;
    if (unlink(to.path) != 0)
        (void)!truncate(to.path, 0);
    return info.st_mode & ACCESSPERMS;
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
    int file = open(to->folder.text, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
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
        return fill(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), write, content)
                   ? RC_OK
                   : cannot_write(path, errno, err);
    char draft[PATH_MAX + 64];
    snprintf(draft, sizeof draft, "%s/.ringcheck-%016" PRIx64 ".tmp", to.folder.text, number);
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
