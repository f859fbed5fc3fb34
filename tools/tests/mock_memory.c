/* For LD_PRELOAD: REFUSE="malloc 7" or "posix_memalign 7" fails that one call, counted from when
 * main sets up the heap, and then creates the file `refused`. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)
void *glibc_malloc(size_t bytes) __asm__("__libc_malloc");
void *glibc_memalign(size_t alignment, size_t bytes) __asm__("__libc_memalign");
void *mock_malloc(size_t bytes) __asm__("malloc");
int mock_memalign(void **memory, size_t alignment, size_t bytes) __asm__("posix_memalign");
int mock_mallopt(int parameter, int value) __asm__("mallopt");
#pragma GCC visibility pop

static const char *order;
static long calls;

/* Not in a constructor: the CUDA runtime's comes later, and crashes if it is refused. */
int mock_mallopt(int parameter, int value) {
    (void)parameter, (void)value;
    order = getenv("REFUSE");
    return 1;
}

static bool refuses(const char *function) {
    if (!order || strncmp(order, function, strlen(function)) != 0 ||
        ++calls != strtol(order + strlen(function), NULL, 10))
        return false;
    close(creat("refused", 0600));
    errno = ENOMEM;
    return true;
}

void *mock_malloc(size_t bytes) {
    return refuses("malloc") ? NULL : glibc_malloc(bytes);
}

int mock_memalign(void **memory, size_t alignment, size_t bytes) {
    *memory = refuses("posix_memalign") ? NULL : glibc_memalign(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}
