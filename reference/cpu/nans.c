#include "reference/cpu/nans.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAN_BYTE = 0xFF, PIECE = 8 << 20, READ_WRITE = PROT_READ | PROT_WRITE };

struct rc_mapping {
    char *start;
    size_t bytes;
    struct rc_mapping *older;
};

/* Covers the mapping with private views of one small file of NaNs. */
static bool cover(const struct rc_mapping *m, int file) {
    void *piece = ftruncate(file, PIECE) == 0 ? mmap(NULL, PIECE, READ_WRITE, MAP_SHARED, file, 0)
                                              : MAP_FAILED;
    if (piece == MAP_FAILED)
        return false;
    munmap(memset(piece, NAN_BYTE, PIECE), PIECE);
    for (size_t done = 0; done < m->bytes; done += PIECE)
        if (mmap(m->start + done, PIECE, READ_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file,
                 0) == MAP_FAILED)
            return false;
    return true;
}

static void *map_lazily(rc_nans *nans, size_t bytes) {
    struct rc_mapping *m = rc_pool_alloc(&nans->pool, 1, sizeof *m);
    size_t whole = (bytes + PIECE - 1) / PIECE * PIECE;
    void *start = m ? mmap(NULL, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        return NULL;
    *m = (struct rc_mapping){start, whole, nans->newest};
    nans->newest = m;
    int file = memfd_create("nans", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    bool covered = cover(m, file);
    close(file);
    return covered ? start : NULL;
}

void *rc_nans_alloc(rc_nans *nans, size_t bytes) {
    if (bytes >= RC_NANS_LAZY_BYTES)
        return map_lazily(nans, bytes);
    void *memory = rc_pool_alloc(&nans->pool, 1, bytes);
    return memory ? memset(memory, NAN_BYTE, bytes) : NULL;
}

void rc_nans_free(rc_nans *nans) {
    for (const struct rc_mapping *m = nans->newest; m; m = m->older)
        munmap(m->start, m->bytes);
    nans->newest = NULL;
    rc_pool_free(&nans->pool);
}
