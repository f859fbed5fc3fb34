#include "conformance/supervision/descendants.h"

#include "conformance/io/paths.h"

#include <dirent.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that holds a GPU can take seconds to go, even after SIGKILL. */
enum { GRACE_SECONDS = 2, KILL_SECONDS = 30, PAUSE_MICROSECONDS = 10000 };

void rc_descendants_adopt(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* 0 if the process is gone. */
static long parent_of(long pid) {
    char line[256];
    FILE *stream = fopen(rc_path_of("/proc/%ld/stat", pid).text, "r");
    if (!stream)
        return 0;
    line[fread(line, 1, sizeof line - 1, stream)] = '\0';
    fclose(stream);
    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    const char *after_name = strrchr(line, ')');
    return after_name ? strtol(after_name + strlen(") S"), NULL, 10) : 0;
}

static bool is_descendant(long pid) {
    long self = getpid();
    do
        pid = parent_of(pid);
    while (pid > 1 && pid != self);
    return pid == self;
}

static void signal_all(int signal) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *item; (item = readdir(processes));) {
        long pid = strtol(item->d_name, NULL, 10);
        if (pid > 0 && is_descendant(pid))
            kill((pid_t)pid, signal);
    }
    closedir(processes);
}

/* Since orphans come here, no child means no descendant. */
static bool all_are_reaped(void) {
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return reaped < 0;
}

bool rc_descendants_end(void) {
    if (all_are_reaped())
        return true;
    signal_all(SIGTERM);
    for (double start = omp_get_wtime(); !all_are_reaped(); usleep(PAUSE_MICROSECONDS)) {
        double waited = omp_get_wtime() - start;
        if (waited > GRACE_SECONDS + KILL_SECONDS)
            return false;
        /* Again each time, for those that were forked since. */
        if (waited > GRACE_SECONDS)
            signal_all(SIGKILL);
    }
    return true;
}
