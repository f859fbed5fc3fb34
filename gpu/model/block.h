/* A thread block, run by one host thread with a fiber for each of its threads. A warp's lanes take
 * turns from one warp-wide instruction to the next, and warps from one barrier to the next. */
#ifndef RC_GPU_MODEL_BLOCK_H
#define RC_GPU_MODEL_BLOCK_H

#include "gpu/model/fiber.h"
#include "gpu/model/memory.h"
#include "gpu/model/shared_memory.h"
#include "gpu/model/tensor_core.h"
#include "gpu/model/text.h"

namespace rc_model {

constexpr int MAX_THREADS = 1024;

/* What all blocks of a launch have in common. */
struct Grid {
    std::function<void()> kernel;
    int blocks, threads, shared_bytes;
    int gpu, architecture;
    const Memory *memory;
};

enum class Effect : uint8_t { READ = 1, ADD, WRITE };

/* One thread's access to global memory. Adds take effect later, so that their order is seeded. */
struct Access {
    uint32_t allocation, word;
    uint16_t thread;
    uint8_t words;
    Effect effect;
    float addend;
};

struct Outcome {
    std::string refusal;
    std::vector<Access> accesses;
};

/* The outcome lasts until the calling host thread runs its next block. */
const Outcome &run_block(const Grid &grid, int index, uint64_t seed);

/* The rest is for the primitives. */

struct Thread;

struct Warp {
    Site site;       /* of the instruction that it is gathering at */
    int arrived;     /* lanes that have reached it */
    Thread *resumes; /* after a barrier */

    /* Lanes leave operands here, and the last to arrive computes all results. */
    Product product;
    Shared addresses[WARP];
    Chunk rows[WARP];
    float offered[WARP], shuffled[WARP];
};

struct Copy {
    Shared to;
    uint32_t bytes;
    int group;
};

struct Block;

struct Thread {
    Fiber fiber;
    Block *block;
    Warp *warp;
    Thread *next; /* the lane that runs after it */
    int index;
    int groups;               /* of copies, committed so far */
    std::vector<Copy> copies; /* in flight, oldest first */
};

struct Block {
    const Grid *grid;
    int index;
    SharedMemory shared;
    Outcome outcome;
    Fiber scheduler;
    Warp warps[MAX_THREADS / WARP];
    Thread threads[MAX_THREADS];
};

inline thread_local Thread *running;

/* Ends the block. Nothing on the fibers' stacks is destroyed. */
[[noreturn]] void abandon_block(Site site);

template <typename... Parts>
[[noreturn]] __attribute__((cold, noinline)) void refuse(Site site, Parts... parts) {
    running->block->outcome.refusal = text(parts...);
    abandon_block(site);
}

[[noreturn]] void refuse_divergence(Site site, Site other);

/* Brings the lane to a warp-wide instruction. True for the last to arrive, which must carry it out;
 * the others return after it has. */
__attribute__((always_inline)) inline bool converge(Thread &self, Site site) {
    Warp &warp = *self.warp;
    if (warp.arrived == 0)
        warp.site = site;
    else if (warp.site != site)
        refuse_divergence(site, warp.site);
    if (++warp.arrived == WARP) {
        warp.arrived = 0;
        return true;
    }
    running = self.next;
    self.fiber.switch_to(self.next->fiber);
    return false;
}

/* Returns when every thread of the block has come to this site. */
void meet_block(Site site);

} // namespace rc_model

#endif
