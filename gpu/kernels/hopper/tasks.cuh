/* The persistent scheduler. Each SM has one block, whose loading warp draws tasks in their order,
 * heaviest first, and tells the other warps. */
#ifndef RC_GPU_KERNELS_HOPPER_TASKS_CUH
#define RC_GPU_KERNELS_HOPPER_TASKS_CUH

#include "gpu/kernels/hopper/queue.cuh"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/problem.cuh"

namespace RC_PLATFORM {

/* Every block draws one ticket past the last task. */
struct Tickets {
    uint32_t *counter;
    int tasks, blocks;
};

inline cudaError_t make_tickets(Tickets *tickets, const Chip &chip, int64_t tasks) {
    *tickets = {chip.ticket_counter, (int)tasks, (int)rc_min(tasks, chip.sms)};
    return tasks + chip.sms <= INT32_MAX ? cudaSuccess : cudaErrorInvalidValue;
}

class Tasks {
    struct Notice {
        static constexpr int BYTES = 2 * sizeof(Vector16);
        Shared at;
    };
    static constexpr int NO_HEAD = -1;
    Queue<Notice, 2, BY_LANE> queue;

    static RC_DEVICE Vector16 vector_of(int a, int b, int c, int d) {
        return {{(uint32_t)a, (uint32_t)b, (uint32_t)c, (uint32_t)d}};
    }

    RC_DEVICE void announce(const Task &task) {
        const rc_tile &tile = task.tile;
        const Shared at = queue.reserve().at;
        if (lane_index() == 0) {
            store_shared(at, vector_of(tile.first, tile.flags, task.head, task.kv_head));
            store_shared(at + 16, vector_of(tile.any.lo, tile.any.hi, tile.all.lo, tile.all.hi));
        }
        queue.publish();
    }

    RC_DEVICE Task next() {
        const Shared at = queue.take().at;
        const Vector16 place = load_shared<Vector16>(at), spans = load_shared<Vector16>(at + 16);
        queue.release();
        auto word = [](const Vector16 &vector, int w) { return uniform((int)vector.word[w]); };
        const rc_span any = {word(spans, 0), word(spans, 1)},
                      all = {word(spans, 2), word(spans, 3)};
        return {{word(place, 0), word(place, 1), any, all}, 0, word(place, 2), word(place, 3)};
    }

  public:
    RC_DEVICE constexpr Tasks(Arena &arena, int following_warps)
        : queue(arena, 1, following_warps) {}

    RC_DEVICE void init() const {
        queue.init();
    }

    /* For the loading warp: calls work(task) for each task that it draws. */
    template <typename Work>
    RC_DEVICE void lead(const Problem &p, const rc_side &side, const Tickets &tickets, Work work) {
        for (;;) {
            const int ticket = take_ticket(tickets.counter, tickets.tasks + tickets.blocks);
            if (ticket >= tickets.tasks)
                return announce({{}, 0, NO_HEAD, 0});
            const Task task = task_at(p, side, ticket);
            announce(task);
            work(task);
        }
    }

    /* For the other warps: the same tasks, less their tile_index. */
    template <typename Work>
    RC_DEVICE void follow(Work work) {
        for (Task task = next(); task.head != NO_HEAD; task = next()) {
            work(task);
            sync_warp(); /* or ptxas takes this loop for divergent, and shuns uniform registers */
        }
    }
};

} // namespace RC_PLATFORM

#endif
