#include "tools/fuzzers/fuzzer.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* The linker puts this in the place of rc_memory_check. On so small a machine, libFuzzer's limit on
 * malloc finds each size that nothing checks. */
rc_status small_memory_check(double bytes, rc_error *err) __asm__("__wrap_rc_memory_check");

rc_status small_memory_check(double bytes, rc_error *err) {
    return bytes <= 1 << 24 ? RC_OK : RC_FAIL(err, RC_UNAVAILABLE, "needs too much memory");
}

const char *fuzzer_write(const char *path, const uint8_t *data, size_t size) {
    /* Without O_TRUNC, which makes some file systems write to the disk each time. */
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    bool written = write(file, data, size) == (ssize_t)size && ftruncate(file, (off_t)size) == 0;
    assert(written);
    close(file);
    return path;
}

bool fuzzer_accepts(rc_status status, const rc_error *err, const char *path) {
    if (status == RC_OK)
        return true;
    assert(status == RC_INVALID || status == RC_UNAVAILABLE);
    assert(*err->message && (!path || strstr(err->message, path)));
    return false;
}

rc_case fuzzer_case(void) {
    static const int64_t lengths[] = {2, 4};
    rc_case c = rc_case_default(lengths, 2);
    c.heads = c.kv_heads = c.head_dim = 2;
    c.scale = 1 / sqrt(2);
    c.ranks = 1;
    c.sinks = true;
    return c;
}
