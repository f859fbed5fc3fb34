/* The backward block kernel for sm_90a. Each of two computing warpgroups takes 64 keys past their
 * queries, with dK and dV in registers. It works on the transposes of S, dP and dQ, so that P and
 * dS are left factors in registers; only dQ, which sums over both groups' keys, reads dS from
 * shared memory. Four more warps load tiles, load lse and delta, and add each group's dQ to its
 * sums. */
#include "gpu/kernels/gradients.cuh"
#include "gpu/kernels/hopper/tasks.cuh"
#include "gpu/kernels/hopper/team.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

using KeyTeam = Team<2>;
constexpr int KEYS = KeyTeam::ROWS, MEMBERS = KeyTeam::MEMBERS;

template <int HEAD_DIM, bool HAS_CAP, bool IS_LISTED, bool MAKES_DQ>
struct Shape {
    static constexpr bool CAPPED = HAS_CAP, LISTED = IS_LISTED, DQ = MAKES_DQ;
    /* All the queries that fit registers, and that divide a cell. */
    static constexpr int DIM = HEAD_DIM, QUERIES = DIM == 64 ? 128 : LISTED ? 64 : 80;
    using Keys = Panels<KEYS, DIM>;
    using Queries = Panels<QUERIES, DIM>;
    using Ds = Panels<QUERIES, KEYS>;

    /* A group has 64 columns of dQ: all rows of its half, or if there are no more, half the rows.
     */
    static constexpr int DQ_ROWS = DIM == 64 ? QUERIES / 2 : QUERIES;
    using Dq = Panels<DQ_ROWS, GROUP_ROWS, float>;

    static RC_DEVICE Corner dq_corner(int group) {
        return DIM == 64 ? Corner{group * DQ_ROWS, 0} : Corner{0, group * GROUP_ROWS};
    }
};

template <bool DQ>
struct Shapes {
    template <int DIM, bool CAPPED, bool LISTED>
    using Of = Shape<DIM, CAPPED, LISTED, DQ>;
};

struct Arguments {
    TensorMap q, k, v, dout, dq_sum;
    Problem problem;
    Tickets tickets;
};

/* For each query of a step, lse in base 2; then delta. */
template <int QUERIES>
struct Shifts {
    static constexpr int LSE = 0, DELTA = 1, BYTES = 2 * QUERIES * 4;
    Shared base;

    RC_DEVICE Shared at(int which, int query) const {
        return base + 4 * (which * QUERIES + query);
    }

    /* Those of a lane's pair of columns number `c`. */
    RC_DEVICE Pair read(int which, int c) const {
        return load_shared<Pair>(at(which, lane_corner({}).col + 8 * c));
    }

    RC_DEVICE void read(int which, Pair (&to)[QUERIES / 8]) const {
#pragma unroll
        for (int c = 0; c < QUERIES / 8; c++)
            to[c] = read(which, c);
    }
};

template <typename S>
struct SharedStorage {
    using DqQueue = Queue<typename S::Dq, 1>;
    Arena arena;
    Tasks tasks{arena, MEMBERS + (S::DQ ? 3 : 1)};
    Queue<typename S::Keys, 1> k{arena, 1, MEMBERS}, v{arena, 1, MEMBERS};
    Queue<typename S::Queries, 2> q{arena, 1, MEMBERS}, dout{arena, 1, MEMBERS};
    Queue<Shifts<S::QUERIES>, 2, BY_LANE> shifts{arena, 1, MEMBERS};
    Queue<typename S::Ds, 2> ds{arena, MEMBERS, MEMBERS};
    DqQueue first_dq{arena, 4, 1}, second_dq{arena, 4, 1};

    RC_DEVICE DqQueue dq(int group) const {
        return group == 0 ? first_dq : second_dq;
    }
};

template <typename S, typename Work>
RC_DEVICE void each_step(const Problem &p, const Task &task, Work work) {
#pragma unroll 1
    for (Steps<S::LISTED, S::QUERIES> step(p.keys, task.tile); step.first < task.tile.any.hi;
         step.advance(p.keys, task.tile.any.hi))
        work(step);
}

/* The first queries go before the keys, as their place is free sooner. */
template <typename S>
RC_DEVICE void load_tiles(const Arguments &a, const Task &task, SharedStorage<S> &shared) {
    each_step<S>(a.problem, task, [&](const auto &step) {
        const int query = step.first;
        shared.q.load(a.q, query, task.head);
        shared.dout.load(a.dout, query, task.head);
        if (query == task.tile.any.lo) {
            shared.v.load(a.v, task.tile.first, task.kv_head);
            shared.k.load(a.k, task.tile.first, task.kv_head);
        }
    });
}

/* Not by TMA, which cannot start at just any row of these. */
template <typename S>
RC_DEVICE void load_shifts(const Problem &p, const Task &task, SharedStorage<S> &shared) {
    constexpr int EACH = (S::QUERIES + WARP - 1) / WARP;
    each_step<S>(p, task, [&](const auto &step) {
        const int query = step.first;
        const int64_t first = task.head * p.queries.rows + query;
        float lse[EACH], delta[EACH];
#pragma unroll
        for (int i = 0, own = lane_index(); i < EACH; i++, own += WARP) {
            const bool present = query + own < task.tile.any.hi;
            lse[i] = present ? load_global((const float *)p.lse + first + own) : 0;
            delta[i] = present ? load_global((const float *)p.delta + first + own) : 0;
        }
        const auto shifts = shared.shifts.reserve();
#pragma unroll
        for (int i = 0, own = lane_index(); i < EACH; i++, own += WARP)
            if (own < S::QUERIES) {
                store_shared(shifts.at(shifts.LSE, own), lse[i] * LOG2_E);
                store_shared(shifts.at(shifts.DELTA, own), delta[i]);
            }
        shared.shifts.publish();
    });
}

template <typename S>
RC_DEVICE void add_dq(const Arguments &a, SharedStorage<S> &shared, int group) {
    const Corner corner = S::dq_corner(group);
    auto queue = shared.dq(group);
    shared.tasks.follow([&](const Task &task) {
        each_step<S>(a.problem, task, [&](const auto &step) {
            const int query = step.first;
            queue.take().add_to(a.dq_sum, {query + corner.row, task.head, corner.col});
            wait_boxes_read();
            queue.release();
        });
    });
}

/* A member's part in dQ: from its dS to the warp that adds its group's dQ to the sums. */
template <rc_dtype T, typename S>
class DqPart {
    SharedStorage<S> &shared;
    typename SharedStorage<S>::DqQueue queue;
    Member member;

  public:
    using Part = Sums<16, S::DQ_ROWS>;

    RC_DEVICE DqPart(SharedStorage<S> &in, Member of)
        : shared(in), queue(in.dq(of.group())), member(of) {}

    /* Writes its 16 rows of dS^T as columns of dS. */
    RC_DEVICE void share(const Held<S::QUERIES / 16> &ds) {
        const int lane = lane_index();
        const Shared own =
            shared.ds.reserve().at(lane % 8 + lane / 16 * 8, member.corner().row + (lane & 8));
#pragma unroll
        for (int s = 0; s < S::QUERIES / 16; s++)
            store_matrices_transposed(own + 16 * s * BOX_BYTES, ds.step[s]);
        fence_async();
        shared.ds.publish();
    }

    /* For the oldest step whose dQ is due, once both groups have shared their dS. */
    RC_DEVICE void start(Part &dq, typename S::Keys k) {
        const Corner corner = S::dq_corner(member.group());
        start_product<T, false>(dq.pair, k.down_columns(corner.col / GROUP_ROWS),
                                shared.ds.take().along_rows(corner.row));
    }

    /* After the wait: writes its 16 rows of dQ^T as columns of dQ, with no bank conflicts. */
    RC_DEVICE void hand_over(const Part &dq, float scale) {
        shared.ds.release();
        const Corner own = lane_corner({member.corner().row % GROUP_ROWS, 0});
        const Shared first = queue.reserve().at(own.col, own.row);
#pragma unroll
        for (int r = 0; r < 2; r++) {
            /* Eight columns on, and then one row on. */
            const Shared even = first ^ (32 * r), odd = even ^ (BOX_BYTES + 16);
#pragma unroll
            for (int c = 0; c < dq.ACROSS; c++) {
                store_shared(even + 8 * c * BOX_BYTES, dq.pair[r][c].x * scale);
                store_shared(odd + 8 * c * BOX_BYTES, dq.pair[r][c].y * scale);
            }
        }
        fence_async();
        queue.publish();
    }
};

template <rc_dtype T, typename S>
RC_DEVICE void differentiate(const Problem &p, const Task &task, SharedStorage<S> &shared,
                             Member member, DqPart<T, S> &dq_part) {
    const int own_keys = member.group() * GROUP_ROWS;
    const rc_span plain = plain_queries<KEYS>(p, task.tile);
    const auto k = shared.k.take(), v = shared.v.take();
    Sums<16, S::DIM> dk = {}, dv = {};
    typename DqPart<T, S>::Part dq;

    /* The first group's dQ is a step late. That lets it run half a step ahead of the second, so
     * that one's products cover the other's arithmetic. */
    const bool leads = member.group() == 0;
    each_step<S>(p, task, [&](const auto &step) {
        const int query = step.first;
        auto hide = [&](Sums<16, S::QUERIES> &sums) {
            if (step.masked(plain))
                RowMask<S::LISTED, KEYS, 16>(p.keys, task.tile, member.corner().row)
                    .apply(sums, p.keys, step, 0);
        };
        Sums<16, S::QUERIES> s, dp;
        [[maybe_unused]] Pair shift[S::QUERIES / 8];
        const auto shifts = shared.shifts.take();
        if constexpr (!S::CAPPED)
            shifts.read(shifts.LSE, shift); /* now, as the products will crowd shared memory */
        const auto q = shared.q.take();
        start_product<T, false>(s.pair, k.along_rows(own_keys), q.along_rows());
        const auto dout = shared.dout.take();
        start_product<T, false>(dp.pair, v.along_rows(own_keys), dout.along_rows());

        wait_products<1>(s.pair);
        if constexpr (S::CAPPED) {
            /* dS needs the tanh as well as P, and there are no registers for both. */
            cap(s, p);
            wait_products<0>(dp.pair);
#pragma unroll
            for (int c = 0; c < s.ACROSS; c++) {
                const Pair lse = shifts.read(shifts.LSE, c), delta = shifts.read(shifts.DELTA, c);
                for (int r = 0; r < 2; r++)
                    differentiate_pair<true>(s.pair[r][c], dp.pair[r][c], p.scale_log2, lse, delta);
            }
            hide(s);
        } else {
#pragma unroll
            for (int c = 0; c < s.ACROSS; c++)
                for (int r = 0; r < 2; r++)
                    s.pair[r][c] = weight_of(s.pair[r][c], p.scale_log2, shift[c]);
            hide(s);
            wait_products<0>(dp.pair);
            shifts.read(shifts.DELTA, shift);
#pragma unroll
            for (int c = 0; c < s.ACROSS; c++)
                for (int r = 0; r < 2; r++)
                    dp.pair[r][c] = ds_of(s.pair[r][c], dp.pair[r][c], shift[c]);
        }
        shared.shifts.release();
        hide(dp);

        auto ds = rounded<T>(dp), weights = rounded<T>(s);
        start_product<T, true>(dv.pair, weights.strips[0], dout.down_columns());
        if constexpr (S::DQ)
            dq_part.share(ds.strips[0]);
        if (S::DQ && !(leads && query == task.tile.any.lo)) {
            dq_part.start(dq, k);
            wait_products<1>(dv.pair);
            shared.dout.release();
            start_product<T, true>(dk.pair, ds.strips[0], q.down_columns());
            wait_products<1>(dq.pair);
            dq_part.hand_over(dq, p.plain_scale);
            wait_products<0>(dk.pair);
        } else {
            start_product<T, true>(dk.pair, ds.strips[0], q.down_columns());
            wait_products<0>(dv.pair, dk.pair);
            shared.dout.release();
        }
        shared.q.release();
    });

    shared.v.release();
    if (S::DQ && leads) {
        dq_part.start(dq, k);
        wait_products<0>(dq.pair);
        shared.k.release();
        dq_part.hand_over(dq, p.plain_scale);
    } else {
        shared.k.release();
    }
    const Exactly<S::DIM> width;
    deliver<T, KEYS>(p, task, key_gradient(width, member.corner(), dk),
                     key_gradient(width, member.corner(), dv));
}

template <rc_dtype T, typename S>
RC_HOPPER_KERNEL(KeyTeam::THREADS)
void backward(const RC_IN_PLACE Arguments a) {
    static_assert(SharedStorage<S>().arena.fits());
    const Problem &p = a.problem;
    SharedStorage<S> shared;
    open_queues(shared.tasks, shared.k, shared.v, shared.q, shared.dout, shared.shifts, shared.ds,
                shared.first_dq, shared.second_dq);
    auto move = [&](int warp) {
        if (warp == 0)
            shared.tasks.lead(p, p.keys, a.tickets,
                              [&](const Task &task) { load_tiles(a, task, shared); });
        else if (warp == 1)
            shared.tasks.follow([&](const Task &task) { load_shifts(p, task, shared); });
        else if (S::DQ)
            add_dq(a, shared, warp - 2);
    };
    KeyTeam::split(move, [&](Member member) {
        DqPart<T, S> dq_part(shared, member);
        shared.tasks.follow(
            [&](const Task &task) { differentiate(p, task, shared, member, dq_part); });
    });
}

template <typename S>
Variant<Arguments> shaped(rc_dtype dtype) {
    return {dtype == RC_BF16 ? backward<RC_BF16, S> : backward<RC_FP16, S>, KeyTeam::THREADS,
            HOPPER_SHARED_BYTES};
}

template <bool DQ>
Variant<Arguments> choose(KernelKey kernel_key) {
    return with_hopper_shape<Shapes<DQ>::template Of>(
        kernel_key, [=](auto s) { return shaped<decltype(s)>(kernel_key.dtype); });
}

template <typename S>
cudaError_t make_maps(Arguments &a, const rc_block &b) {
    RC_PASS_ON(S::Queries::map(&a.q, b.q, b.queries.rows, b.heads, S::DIM));
    RC_PASS_ON(S::Keys::map(&a.k, b.k, b.keys.rows, b.kv_heads, S::DIM));
    RC_PASS_ON(S::Keys::map(&a.v, b.v, b.keys.rows, b.kv_heads, S::DIM));
    RC_PASS_ON(S::Queries::map(&a.dout, b.dout, b.queries.rows, b.heads, S::DIM));
    return S::Dq::map(&a.dq_sum, b.dq_sum, b.queries.rows, b.heads, S::DIM);
}

template <bool DQ>
cudaError_t launch_problem(const Problem &p, const Chip &chip, cudaStream_t stream) {
    Arguments a = {{}, {}, {}, {}, {}, p, {}};
    RC_PASS_ON(with_hopper_shape<Shapes<DQ>::template Of>(
        kernel_key_of(p), [&](auto s) { return make_maps<decltype(s)>(a, p); }));
    RC_PASS_ON(make_tickets(&a.tickets, chip, task_count(p, p.keys)));
    return choose<DQ>(kernel_key_of(p)).launch(a.tickets.blocks, stream, a);
}

int tile_rows(KernelKey, const Chip &) {
    return KEYS;
}

cudaError_t prepare(const Chip &) {
    return prepare_hopper_variants(choose<true>);
}

cudaError_t launch(const rc_block &block, const Chip &chip, cudaStream_t stream) {
    return launch_problem<true>(problem_of(block, block.keys, chip.sms), chip, stream);
}

/* One head of each group at a time, so that a launch adds at most once to any element. */
cudaError_t launch_in_order(const rc_block &block, const Chip &chip, cudaStream_t stream) {
    const int group = block.heads / block.kv_heads;
    rc_block rest = block;
    for (int turn = 0; turn < group && rest.active_heads.lo < rest.active_heads.hi; turn++) {
        RC_PASS_ON(
            launch_problem<false>(problem_of(rest, rest.keys, chip.sms, group), chip, stream));
        rest.active_heads.lo++;
    }
    return launch_dq(block, chip, stream);
}

cudaError_t prepare_in_order(const Chip &) {
    RC_PASS_ON(prepare_dq());
    return prepare_hopper_variants(choose<false>);
}

} // namespace

BlockKernel hopper_backward() {
    return {tile_rows, prepare, launch};
}

BlockKernel deterministic_backward() {
    return {tile_rows, prepare_in_order, launch_in_order};
}

} // namespace RC_PLATFORM
