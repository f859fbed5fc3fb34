#include "reference/base/memory.h"

#include "reference/base/blas.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The number that a file starts with, or 0. */
static double number_in(const char *path) {
    char text[32] = "";
    FILE *stream = fopen(path, "r");
    if (stream) {
        (void)!fgets(text, sizeof text, stream);
        fclose(stream);
    }
    return strtod(text, NULL);
}

/* A container sees its own group as the root, under a name that leads nowhere. */
static double lowest_above(const char *root, const char *controller, char *group,
                           const char *file) {
    double lowest = INFINITY;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        char path[2 * PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s%s%s/%s", root, controller, group, file);
        double limit = number_in(path);
        lowest = limit > 0 ? fmin(lowest, limit) : lowest;
    }
    return lowest;
}

double rc_memory_cgroup_limit(const char *memberships, const char *root) {
    double lowest = INFINITY;
    FILE *stream = fopen(memberships, "r");
    for (char line[PATH_MAX]; stream && fgets(line, sizeof line, stream);) {
        char *version_1 = strstr(line, ":memory:/"), *group = strchr(line, '/');
        if (version_1)
            lowest = fmin(lowest, lowest_above(root, "/memory", group, "memory.limit_in_bytes"));
        else if (strncmp(line, "0::/", 4) == 0)
            lowest = fmin(lowest, lowest_above(root, "", group, "memory.max"));
    }
    if (stream)
        fclose(stream);
    return lowest;
}

static double soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
               ? (double)limit.rlim_cur
               : INFINITY;
}

double rc_memory_ulimit(void) {
    return fmin(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
}

/* Read once, so that a case that was taken is not refused halfway. */
static struct { double installed, cgroup, mapped; } at_first;

double rc_memory_mapped(void) {
    return number_in("/proc/self/statm") * (double)sysconf(_SC_PAGESIZE);
}

static void take_stock(void) {
    double page = (double)sysconf(_SC_PAGESIZE);
    at_first.installed = (double)sysconf(_SC_PHYS_PAGES) * page;
    at_first.cgroup = rc_memory_cgroup_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    at_first.mapped = rc_memory_mapped();
}

rc_status rc_memory_check(double bytes, rc_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take_stock);
    const double gib = 1 << 30;
    double left =
        rc_memory_ulimit() - at_first.mapped - rc_blas_threads() * (double)RC_THREAD_BYTES;
    double room = fmin(left, fmin(at_first.cgroup, at_first.installed));
    if (bytes <= room)
        return RC_OK;
    return RC_FAIL(err, RC_UNAVAILABLE,
                   "needs about %.1f GiB of memory and %s %.1f GiB; use fewer tokens or heads",
                   bytes / gib,
                   room == at_first.installed ? "this machine has"
                   : room == at_first.cgroup  ? "its cgroup allows"
                                              : "ulimit leaves",
                   fmax(room, 0) / gib);
}
