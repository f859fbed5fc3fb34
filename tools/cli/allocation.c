#include "tools/cli/allocation.h"

#include "reference/base/pool.h"

#include <errno.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Global, since the hook has no context. */
static atomic_bool refused;

/* The linker puts the second in the place of posix_memalign, which is what pools call. */
int real_memalign(void **memory, size_t alignment, size_t bytes) __asm__("__real_posix_memalign");
int watched_memalign(void **memory, size_t alignment,
                     size_t bytes) __asm__("__wrap_posix_memalign");

int watched_memalign(void **memory, size_t alignment, size_t bytes) {
    int problem = real_memalign(memory, alignment, bytes);
    if (problem == ENOMEM)
        refused = true;
    return problem;
}

/* Jansson's parser can crash once it is refused, and its callers would blame the file. */
static void *malloc_or_exit(size_t bytes) {
    void *memory = malloc(bytes);
    if (memory)
        return memory;
    fputs("ringcheck: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void cli_allocation_watch(void) {
    json_set_alloc_funcs(malloc_or_exit, free);
}

rc_status cli_allocation_check(rc_error *err) {
    return refused ? RC_OUT_OF_MEMORY(err) : RC_OK;
}
