/* The warps of a block: one warpgroup that moves data, and GROUPS that compute. */
#ifndef RC_GPU_KERNELS_HOPPER_TEAM_CUH
#define RC_GPU_KERNELS_HOPPER_TEAM_CUH

#include "gpu/kernels/hopper/panels.cuh"

namespace RC_PLATFORM {

/* One of the warps that compute. */
struct Member {
    int warp; /* from 0 */

    RC_DEVICE int group() const {
        return warp / 4;
    }

    /* Its part of the task's rows. */
    RC_DEVICE Corner corner() const {
        return {16 * warp, 0};
    }
};

template <int GROUP_COUNT>
struct Team {
    static constexpr int GROUPS = GROUP_COUNT, ROWS = GROUPS * GROUP_ROWS;
    static constexpr int MEMBERS = 4 * GROUPS, THREADS = (GROUPS + 1) * WARPGROUP;

    /* Calls move(0 to 3) or compute(Member), once the movers have given up their registers. */
    template <typename Move, typename Compute>
    static RC_DEVICE void split(Move move, Compute compute) {
        constexpr int MOVING = GROUPS == 2 ? 24 : 32, COMPUTING = GROUPS == 2 ? 240 : 160;
        const int warp = uniform(warp_index());
        if (warp < 4) {
            shrink_registers<MOVING>();
            move(warp);
        } else {
            grow_registers<COMPUTING>();
            compute(Member{warp - 4});
        }
    }
};

/* For a tile of queries. At head size 64 the softmax takes as long as the products, so a third
 * group has to hide it. Listed blocks keep to 128 rows, as block-sparse masks do. */
template <int DIM, bool LISTED>
using QueryTeam = Team<DIM == 64 && !LISTED ? 3 : 2>;

/* The groups start their products in rotation, so that one's softmax runs under another's. */
class Turns {
    int own, next;

  public:
    RC_DEVICE Turns(int group, int groups) : own(1 + group), next(1 + (group + 1) % groups) {
        if (group == groups - 1)
            pass();
    }

    RC_DEVICE void wait() const {
        wait_named(own, 2 * WARPGROUP);
    }

    RC_DEVICE void pass() const {
        signal_named(next, 2 * WARPGROUP);
    }
};

/* Takes the next tile from a queue, and keeps the member's rows of it in registers. */
template <int DIM, typename Tiles>
RC_DEVICE Held<DIM / 16> hold_next(Tiles &queue, Member member) {
    const auto tile = queue.take();
    const int lane = lane_index();
    Held<DIM / 16> held;
#pragma unroll
    for (int s = 0; s < DIM / 16; s++)
        held.step[s] =
            load_matrices<false>(tile.at(member.corner().row + lane % 16, 16 * s + lane / 16 * 8));
    fence_async();
    queue.release();
    return held;
}

} // namespace RC_PLATFORM

#endif
