#include "conformance/io/paths.h"

#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

rc_path rc_path_of(const char *format, ...) {
    rc_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

const char *rc_path_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

rc_status rc_path_failure(const char *verb, const char *path, rc_error *err) {
    return RC_FAIL(err, RC_INVALID, "cannot %s %.800s: %s", verb, path, strerror(errno));
}

rc_status rc_folder_create(const char *path, rc_error *err) {
    return mkdir(path, ACCESSPERMS) == 0 ? RC_OK : rc_path_failure("create", path, err);
}

rc_status rc_folder_ensure(const char *path, rc_error *err) {
    size_t length = 0;
    do {
        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        if (rc_folder_create(rc_path_of("%.*s", (int)length, path).text, err) != RC_OK &&
            errno != EEXIST)
            return RC_INVALID;
    } while (path[length]);
    return RC_OK;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void rc_path_remove(const char *path) {
    enum { OPEN_FOLDERS = 8 };
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

rc_status rc_folder_check_room(const char *path, double bytes, rc_error *err) {
    const double gib = 1 << 30;
    struct statvfs disk;
    if (statvfs(path, &disk) != 0)
        return rc_path_failure("use", path, err);
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    /* File systems that have no fixed size report none. */
    if (bytes > room && disk.f_blocks > 0)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "the inputs and results need about %.2f GiB, and %s has %.2f GiB free; use "
                       "another disk, or fewer cases (--max-tokens)",
                       bytes / gib, path, room / gib);
    return RC_OK;
}
