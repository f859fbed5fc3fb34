/* A block's shared memory. Each word remembers its last write and the reads since, and an access
 * must know of those that it conflicts with. So a race is found whichever way the threads run. */
#ifndef RC_GPU_MODEL_SHARED_MEMORY_H
#define RC_GPU_MODEL_SHARED_MEMORY_H

#include "gpu/model/knowledge.h"
#include "gpu/model/site.h"

#include <vector>

namespace rc_model {

/* Who made an access, and when. */
struct Touch {
    enum Kind : uint8_t {
        NOTHING,
        COPY,       /* a cp.async that was not waited for */
        MBARRIER,   /* the word is one */
        PLAIN,      /* by a thread, or by WHOLE_WARP */
        BOX_WRITE,  /* by TMA: `actor` is an mbarrier, and `tick` counts its phases */
        ASYNC_READ, /* by wgmma or TMA */
    };
    static constexpr int16_t WHOLE_WARP = -1;
    static constexpr uint32_t IN_FLIGHT = UINT32_MAX;

    Kind kind;
    uint8_t actor; /* a warp */
    int16_t thread;
    uint32_t tick; /* the actor's first that covers it */
};

using TouchId = uint32_t;

class SharedMemory {
    /* Lists of reads share their tails, as neighbouring words mostly have one history. */
    struct Read {
        TouchId touch;
        uint32_t earlier; /* 0 ends the list */
    };
    static constexpr TouchId UNWRITTEN = 0, COPYING = 1, BARRIER_WORD = 2;
    std::vector<uint32_t> words, readers;
    std::vector<TouchId> writers;
    std::vector<Touch> touches;
    std::vector<Read> reads;

  public:
    static constexpr Shared BASE = 1024;

    void reset(int bytes);

    TouchId add(Touch touch);

    /* An ASYNC_READ has been waited for. */
    void end(TouchId touch, uint32_t tick);

    /* The bytes that one instruction of the running warp uses, in pieces of 4, 8 or 16. What is
     * wrong is refused. */
    class Visit {
        SharedMemory &memory;
        const TouchId id;
        const Touch self;
        const Site site;
        TouchId cleared_writer = UINT32_MAX;
        uint32_t last_reads = UINT32_MAX, extended_reads = 0;

        uint32_t locate(Shared at, uint32_t bytes) const;
        void check(TouchId earlier, uint32_t word, bool writes, const char *did) const;
        uint32_t *claim(Shared at, uint32_t bytes, TouchId writer);

      public:
        Visit(TouchId touch, Site where);
        const uint32_t *read(Shared from, uint32_t bytes);
        void write(Shared to, const void *from, uint32_t bytes);

        /* A cp.async: nobody may touch the bytes until end_copy. */
        void begin_copy(Shared to, const void *from, uint32_t bytes);

        /* Nobody may touch the bytes again. */
        void make_barrier(Shared at);
    };

    void end_copy(Shared to, uint32_t bytes, TouchId waiter);
};

/* Where TMA and wgmma find a byte, with their swizzle of 128 bytes. */
inline Shared swizzled(Shared address) {
    return address ^ (address >> 7 & 7) << 4;
}

} // namespace rc_model

#endif
