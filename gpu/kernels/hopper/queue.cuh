/* How warps with different roles pass things to each other through shared memory. */
#ifndef RC_GPU_KERNELS_HOPPER_QUEUE_CUH
#define RC_GPU_KERNELS_HOPPER_QUEUE_CUH

#include "gpu/kernels/tile.cuh"

namespace RC_PLATFORM {

/* All that a block can have. It has the SM to itself anyway. */
constexpr int HOPPER_SHARED_BYTES = 227 * 1024;

/* Shares out shared memory while compiling: swizzled tiles from the bottom, the rest from the top.
 */
struct Arena {
    int low = 0, high = HOPPER_SHARED_BYTES;

    RC_DEVICE constexpr int take(int size, int count) {
        if (size % 1024 != 0)
            return high -= size * count;
        return (low += size * count) - size * count;
    }

    RC_DEVICE constexpr bool fits() const {
        return low <= high;
    }
};

/* One arrival stands for a warp just as well, but compute-sanitizer's racecheck does not follow it.
 * So items that threads both write and read go BY_LANE. */
enum Arrival { BY_WARP = 1, BY_LANE = WARP };

/* STAGES items that are filled and used in turn. Each has two barriers: users wait for "full", and
 * fillers for "free". Every warp has its own copy of this, which counts its own turns. */
template <typename Item, int STAGES, Arrival ARRIVAL = BY_WARP>
class Queue {
    static_assert(Item::BYTES % 16 == 0);
    int items, barriers, fillers, users;
    uint32_t filled = 0, used = 0;

    RC_DEVICE Item item(uint32_t turn) const {
        return {shared_base() + items + turn % STAGES * Item::BYTES};
    }

    RC_DEVICE Shared full(uint32_t turn) const {
        return shared_base() + barriers + turn % STAGES * 16;
    }

    RC_DEVICE Shared free(uint32_t turn) const {
        return full(turn) + 8;
    }

    static RC_DEVICE void signal(Shared barrier) {
        ARRIVAL == BY_LANE ? arrive_each(barrier) : arrive(barrier);
    }

  public:
    RC_DEVICE constexpr Queue(Arena &arena, int filling_warps, int using_warps)
        : items(arena.take(Item::BYTES, STAGES)), barriers(arena.take(16, STAGES)),
          fillers(filling_warps), users(using_warps) {}

    RC_DEVICE void init() const {
        for (int stage = 0; stage < STAGES; stage++) {
            init_barrier(full(stage), fillers * ARRIVAL);
            init_barrier(free(stage), users * ARRIVAL);
        }
    }

    /* Waits until the next item is free to be filled. */
    RC_DEVICE Item reserve() const {
        wait_phase(free(filled), (filled / STAGES + 1) % 2);
        return item(filled);
    }

    RC_DEVICE void publish() {
        signal(full(filled++));
    }

    /* Reserves the next item and has TMA fill it. */
    RC_DEVICE void load(const TensorMap &map, int row, int head) {
        Item reserved = reserve();
        arrive_expecting(full(filled), Item::BYTES);
        reserved.load(map, row, head, full(filled++));
    }

    /* Waits until the oldest item that this warp has not released is full. */
    RC_DEVICE Item take() const {
        wait_phase(full(used), used / STAGES % 2);
        return item(used);
    }

    RC_DEVICE void release() {
        signal(free(used++));
    }
};

/* The whole block calls this before it uses the queues. */
template <typename... Queues>
RC_DEVICE void open_queues(const Queues &...queues) {
    if (uniform(warp_index()) == 0) {
        (queues.init(), ...);
        fence_async();
    }
    sync_block();
}

} // namespace RC_PLATFORM

#endif
