/* A block's shared memory. Each word remembers its last writer and readers, and the barrier that
 * they came after, so a race is found whichever way the threads happen to run. */
#ifndef RC_GPU_MODEL_SHARED_MEMORY_H
#define RC_GPU_MODEL_SHARED_MEMORY_H

#include "gpu/model/site.h"
#include "gpu/values.h"

#include <vector>

namespace rc_model {
using namespace rc_gpu;

/* For the running thread. Sizes are 4, 8 or 16 bytes, and what is wrong is refused. */
class SharedMemory {
    /* A stamp is the count of barriers so far, then a thread, or SEVERAL. */
    static constexpr uint32_t SEVERAL = 1024, PERIOD = 2 * SEVERAL;
    static constexpr uint32_t UNWRITTEN = UINT32_MAX, IN_FLIGHT = UINT32_MAX - 1;
    std::vector<uint32_t> words, writers, readers;
    uint32_t period = 0; /* the least stamp since the last barrier */

    uint32_t locate(Shared at, uint32_t bytes, Site site) const;
    uint32_t claim(Shared at, uint32_t bytes, uint32_t writer, Site site);
    [[noreturn]] void refuse_access(const char *verb, uint32_t word, uint32_t stamp,
                                    Site site) const;

  public:
    /* Aligned to no more than the kernels ask for. */
    static constexpr Shared BASE = 128;

    void reset(int bytes);

    void pass_barrier() {
        period += PERIOD;
    }

    void read(void *to, Shared from, uint32_t bytes, Site site);
    void write(Shared to, const void *from, uint32_t bytes, Site site);

    /* One chunk for each lane, read by the warp as a whole. */
    void read_for_warp(Chunk (&to)[WARP], const Shared (&from)[WARP], Site site);

    /* An async copy: no thread may touch the bytes between these two calls. */
    void begin_copy(Shared to, const void *from, uint32_t bytes, Site site);
    void end_copy(Shared to, uint32_t bytes);
};

} // namespace rc_model

#endif
