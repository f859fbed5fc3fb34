/* A thread block, run by one host thread with a fiber for each of its threads. A warp's lanes take
 * turns from one warp-wide instruction to the next, and a warp runs until it has to wait. */
#ifndef RC_GPU_MODEL_BLOCK_H
#define RC_GPU_MODEL_BLOCK_H

#include "gpu/model/barriers.h"
#include "gpu/model/fiber.h"
#include "gpu/model/memory.h"
#include "gpu/model/shared_memory.h"
#include "gpu/model/tensor_core.h"
#include "gpu/model/text.h"

namespace rc_model {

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
};

struct Outcome {
    std::string refusal;
    std::vector<Access> accesses;
    std::vector<float> addends; /* for each word of each ADD */
    int tickets_taken, tickets; /* by this block, and that the launch must take */
};

/* The outcome lasts until the calling host thread runs its next block. */
const Outcome &run_block(const Grid &grid, int index, uint64_t seed);

/* The rest is for the primitives. */

struct Thread;

/* A warp's part of a wgmma product that was not yet waited for. */
struct Flight {
    Pair *sums[WARP];           /* each lane's registers */
    const Vector16 *held[WARP]; /* likewise, of a left factor; else NULL */
    int across;
    std::vector<Pair> results;    /* [lane][2][across] */
    std::vector<Vector16> factor; /* [lane][step], as it was held at the start */
    TouchId reads;
};

struct Warp {
    int index;
    Site site;         /* of the instruction that it is gathering at */
    uint64_t operands; /* of that, where all lanes must agree */
    int arrived;       /* lanes that have reached it */
    Thread *resumes;   /* after a wait; NULL once it has ended */
    Knowledge knows;

    /* Lanes leave operands here, and the last to arrive computes all results. */
    Product product;
    Shared addresses[WARP];
    Vector16 rows[WARP];
    uint32_t offered[WARP], shuffled[WARP];
    Flight starting;

    std::deque<Flight> flights;     /* oldest first */
    std::vector<TouchId> box_reads; /* of adds in flight */

    uint32_t next_tick() const {
        return knows.ticks[index] + 1;
    }

    void tick() {
        knows.ticks[index]++;
    }
};

struct Warpgroup {
    Site site;
    uint64_t operands;
    uint32_t arrivals; /* of warps at its instructions, ever */
    int registers;     /* of each thread */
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
    TouchId touch;            /* its newest, made for `touch_tick` */
    uint32_t touch_tick;
};

struct Block {
    const Grid *grid;
    int index;
    SharedMemory shared;
    NamedBarriers named;
    MBarriers mbarriers;
    int spare_registers; /* for each thread of one warpgroup */
    bool moved;          /* whether any warp has got further in this round */
    Outcome outcome;
    Fiber scheduler;
    Warpgroup warpgroups[MAX_THREADS / WARPGROUP];
    Warp warps[MAX_WARPS];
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
__attribute__((always_inline)) inline bool converge(Thread &self, Site site,
                                                    uint64_t operands = 0) {
    Warp &warp = *self.warp;
    if (warp.arrived == 0) {
        warp.site = site;
        warp.operands = operands;
    } else if (warp.site != site || warp.operands != operands) {
        refuse_divergence(site, warp.site);
    }
    if (++warp.arrived == WARP) {
        warp.arrived = 0;
        return true;
    }
    running = self.next;
    self.fiber.switch_to(self.next->fiber);
    return false;
}

/* One number for several operands. */
template <typename... Numbers>
uint64_t digest(Numbers... numbers) {
    uint64_t sum = 0;
    ((sum = sum * 0x9e3779b97f4a7c15U + (uint64_t)numbers), ...);
    return sum;
}

/* For the lane that carries out an instruction: lets other warps run until this one may go on. */
template <typename Condition>
void wait_until(Condition holds) {
    Thread &self = *running;
    self.block->moved = true;
    while (!holds()) {
        self.warp->resumes = &self;
        self.fiber.switch_to(self.block->scheduler);
    }
    self.block->moved = true;
}

/* Likewise, until its warpgroup's four warps have come with the same operands. Orders no memory. */
void meet_warpgroup(Site site, uint64_t operands);

/* Returns when every thread of the block has come to this site. */
void meet_block(Site site);

/* For a plain use of shared memory, now, by the running thread or by its warp as a whole. */
TouchId thread_touch();
TouchId warp_touch();

/* For a read by wgmma or TMA that the running warp starts. */
TouchId async_read();

/* Checks and records the running thread's access, and returns the host's copy of the bytes. */
char *reach_global(const void *pointer, uint32_t bytes, uint32_t alignment, Effect effect,
                   Site site);

} // namespace rc_model

#endif
