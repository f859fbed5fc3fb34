/* OpenBLAS maps a buffer for each core as it loads, and waits for ever if `ulimit -v` forbids one.
 * So before any library starts, the program starts again with no more threads than fit. */
#include "reference/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define SETTING "OMP_NUM_THREADS="

/* Threads then take about a third of the limit, with the buffers that are mapped at the start. */
static const double limit_per_thread = 5.0 * RC_THREAD_BYTES;

static const double first_buffer_bytes = 132 << 20;

static void limit_threads(int argc, char **argv, char **environment) {
    (void)argc;
    double fitting = fmax(1, floor(rc_memory_ulimit() / limit_per_thread));
    if (isinf(fitting))
        return;
    if (rc_memory_ulimit() < rc_memory_mapped() + first_buffer_bytes) {
        fputs("ringcheck: out of memory: ulimit leaves too little to start\n", stderr);
        _exit(2);
    }
    long wanted = 0;
    size_t count = 0;
    for (; environment[count]; count++)
        if (wanted < 1 && strncmp(environment[count], SETTING, strlen(SETTING)) == 0)
            wanted = strtol(environment[count] + strlen(SETTING), NULL, 10);
    if ((double)(wanted > 0 ? wanted : sysconf(_SC_NPROCESSORS_CONF)) <= fitting)
        return;
    char setting[64], **changed = calloc(count + 2, sizeof *changed);
    if (!changed)
        return;
    snprintf(setting, sizeof setting, SETTING "%.0f", fitting);
    changed[0] = setting;
    for (size_t from = 0, to = 1; from < count; from++)
        if (strncmp(environment[from], SETTING, strlen(SETTING)) != 0)
            changed[to++] = environment[from];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel hands over the path. */
    execve((const char *)getauxval(AT_EXECFN), argv, changed);
    free(changed);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const before_libraries)(int, char **, char **) = limit_threads;
