/* How much memory this process may use. */
#ifndef RC_BASE_MEMORY_H
#define RC_BASE_MEMORY_H

#include "reference/base/status.h"

/* Address space that a thread takes once it computes: its stack, its heap, and a buffer of
 * OpenBLAS's, which waits for ever for one that it cannot get. */
enum { RC_THREAD_BYTES = (8 + 64 + 128) << 20 };

/* Refuses work whose `bytes` exceed the machine's memory, its cgroup's limit or this process's,
 * before any of it starts. */
rc_status rc_memory_check(double bytes, rc_error *err);

/* The address space that this process has taken so far. */
double rc_memory_mapped(void);

/* The lower of `ulimit -v` and `ulimit -d` in bytes, or infinity. */
double rc_memory_ulimit(void);

/* The lowest limit of a cgroup and its parents in bytes, or infinity. `memberships` is a file like
 * /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup. */
double rc_memory_cgroup_limit(const char *memberships, const char *root);

#endif
