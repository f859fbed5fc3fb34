/* The GPUs' global memory, and who has used which bytes of it. */
#ifndef RC_GPU_MODEL_MEMORY_H
#define RC_GPU_MODEL_MEMORY_H

#include "gpu/contract.h"
#include "gpu/model/streams.h"

#include <cstdlib>
#include <memory>
#include <string>

namespace rc_model {

/* An operation's access to bytes lo to hi - 1 of an allocation. */
struct Use {
    const char *name;
    size_t stream;
    uint64_t tick;
    size_t lo, hi;
    bool writes;
};

struct Allocation {
    int gpu;
    size_t bytes; /* 0 once freed */
    std::shared_ptr<char> data;
    std::vector<Use> uses;
};

/* An address is a tag that no host maps, an allocation's number and an offset. So a stray address
 * never lands in a neighbour. */
struct Address {
    static constexpr int OFFSET_BITS = 34;
    static constexpr uintptr_t TAG = (uintptr_t)0xa5 << 55;
    size_t allocation, offset;

    static Address of(const void *pointer) {
        uintptr_t bits = (uintptr_t)pointer ^ TAG;
        return {bits >> OFFSET_BITS, bits & (((uintptr_t)1 << OFFSET_BITS) - 1)};
    }

    void *pointer() const {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed
        return (void *)(TAG ^ (allocation << OFFSET_BITS | offset));
    }
};

struct Memory {
    std::vector<Allocation> allocations;

    /* NULL if there is no room. */
    void *allocate(int gpu, size_t bytes);

    /* The host's copy of these bytes. NULL unless all lie in one live allocation on this GPU. */
    char *find(int gpu, Address at, size_t bytes) const {
        if (at.allocation >= allocations.size())
            return nullptr;
        const Allocation &a = allocations[at.allocation];
        return a.gpu == gpu && at.offset + bytes <= a.bytes ? a.data.get() + at.offset : nullptr;
    }

    /* Why `find` failed. */
    std::string explain(int gpu, Address at, size_t bytes) const;

    /* Records the access. Returns what is wrong with it, or nothing. */
    std::string use(const Operation &operation, Address at, size_t bytes, bool writes);
};

} // namespace rc_model

#endif
