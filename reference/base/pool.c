#include "reference/base/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

/* Takes the first cache line of each allocation. */
struct rc_pool_entry {
    struct rc_pool_entry *older;
};

void *rc_pool_alloc(rc_pool *pool, int64_t count, size_t size) {
    size_t bytes;
    void *memory = NULL;
    bool overflows = __builtin_mul_overflow(count, size, &bytes) ||
                     __builtin_add_overflow(bytes, CACHE_LINE, &bytes);
    bool large = bytes >= (size_t)2 * HUGE_PAGE;
    if (overflows || posix_memalign(&memory, large ? HUGE_PAGE : CACHE_LINE, bytes) != 0) {
        pool->exhausted = true;
        return NULL;
    }
    /* Tensors are walked once, so small pages would cost more in faults than in arithmetic. */
    if (large)
        madvise(memory, bytes, MADV_HUGEPAGE);
    struct rc_pool_entry *entry = memory;
    entry->older = pool->newest;
    pool->newest = entry;
    return (char *)memory + CACHE_LINE;
}

void *rc_pool_zeros(rc_pool *pool, int64_t count, size_t size) {
    void *memory = rc_pool_alloc(pool, count, size);
    size_t bytes = count * size;
    if (!memory || bytes < (size_t)16 * HUGE_PAGE)
        return memory ? memset(memory, 0, bytes) : NULL;
    /* Pages that are handed back read as 0, and cost nothing until they are written. */
    size_t before = HUGE_PAGE - CACHE_LINE, pages = (bytes - before) / HUGE_PAGE * HUGE_PAGE;
    char *first = (char *)memory + before;
    if (madvise(first, pages, MADV_DONTNEED) != 0)
        memset(first, 0, pages);
    memset(first + pages, 0, bytes - before - pages);
    return memset(memory, 0, before);
}

void rc_pool_free(rc_pool *pool) {
    /* The pool may lie inside one of its own allocations. */
    struct rc_pool_entry *entry = pool->newest;
    *pool = (rc_pool){0};
    while (entry) {
        struct rc_pool_entry *older = entry->older;
        free(entry);
        entry = older;
    }
}
