/* For LD_PRELOAD: NFS's cache of failed lookups, at its worst. Once a runner's file has been looked
 * for in vain, it stays missing for this process. */
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)
int mock_stat(const char *path, struct stat *info) __asm__("stat");
int mock_access(const char *path, int mode) __asm__("access");
int mock_faccessat(int folder, const char *path, int mode, int flags) __asm__("faccessat");
int mock_open(const char *path, int flags, ...) __asm__("open");
#pragma GCC visibility pop

static void *missing;

static int by_text(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool is_hidden(const char *path) {
    if (!strstr(path, "out.") && !strstr(path, "refused.") && !strstr(path, "error."))
        return false;
    if (!tfind(path, &missing, by_text)) {
        if (syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0)
            return false;
        tsearch(strdup(path), &missing, by_text);
    }
    errno = ENOENT;
    return true;
}

int mock_stat(const char *path, struct stat *info) {
    return is_hidden(path) ? -1 : fstatat(AT_FDCWD, path, info, 0);
}

int mock_faccessat(int folder, const char *path, int mode, int flags) {
    (void)flags;
    return is_hidden(path) ? -1 : (int)syscall(SYS_faccessat, folder, path, mode);
}

int mock_access(const char *path, int mode) {
    return mock_faccessat(AT_FDCWD, path, mode, 0);
}

int mock_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return !creates && is_hidden(path) ? -1 : openat(AT_FDCWD, path, flags, mode);
}
