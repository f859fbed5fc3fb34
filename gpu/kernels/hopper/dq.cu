/* dQ alone, for the deterministic backward. A task is a tile of queries, as in the forward, so each
 * element takes its terms in one order. The price is working out S and dP a second time. */
#include "gpu/kernels/gradients.cuh"
#include "gpu/kernels/hopper/tasks.cuh"
#include "gpu/kernels/hopper/team.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

template <int HEAD_DIM, bool HAS_CAP>
struct Shape : QueryTeam<HEAD_DIM> {
    static constexpr bool CAPPED = HAS_CAP;
    static constexpr int DIM = HEAD_DIM, KEYS = DIM == 64 ? 64 : 96;
    using Queries = Panels<QueryTeam<DIM>::ROWS, DIM>;
    using Keys = Panels<KEYS, DIM>;
};

struct Arguments {
    TensorMap q, k, v, dout;
    Problem problem;
    Tickets tickets;
};

template <typename S>
struct Room {
    Arena arena;
    Tasks tasks{arena, S::MEMBERS};
    Queue<typename S::Queries, 1> q{arena, 1, S::MEMBERS}, dout{arena, 1, S::MEMBERS};
    Queue<typename S::Keys, 4> k{arena, 1, S::MEMBERS};
    Queue<typename S::Keys, 2> v{arena, 1, S::MEMBERS};
};

template <typename S>
RC_DEVICE void load(const Arguments &a, const Task &task, Room<S> &room) {
    room.q.load(a.q, task.tile.first, task.head);
    room.dout.load(a.dout, task.tile.first, task.head);
#pragma unroll 1
    for (int key = task.tile.any.lo; key < task.tile.any.hi; key += S::KEYS) {
        room.k.load(a.k, key, task.kv_head);
        room.v.load(a.v, key, task.kv_head);
    }
}

/* lse or delta of a lane's two rows. */
RC_DEVICE Pair of_own_rows(const void *values, const Problem &p, const Task &task, Member member) {
    const int row = task.tile.first + lane_corner(member.corner()).row;
    const float *own = (const float *)values + task.head * p.queries.rows + row;
    return {row < p.queries.rows ? load_global(own) : 0,
            row + 8 < p.queries.rows ? load_global(own + 8) : 0};
}

template <rc_dtype T, typename S>
RC_DEVICE void differentiate(const Problem &p, const Task &task, Room<S> &room, Member member) {
    const int own_queries = member.group() * GROUP_ROWS;
    const Sight<16> sight(p.queries, task.tile.first + member.corner().row);
    const Pair lse = times(of_own_rows(p.lse, p, task, member), LOG2_E);
    const Pair delta = of_own_rows(p.delta, p, task, member);
    const auto q = room.q.take(), dout = room.dout.take();
    Sums<16, S::DIM> dq = {};
#pragma unroll 1
    for (int key = task.tile.any.lo; key < task.tile.any.hi; key += S::KEYS) {
        Sums<16, S::KEYS> s, dp;
        const auto k = room.k.take(), v = room.v.take();
        start_product<T, false>(s.pair, q.along_rows(own_queries), k.along_rows());
        start_product<T, false>(dp.pair, dout.along_rows(own_queries), v.along_rows());
        wait_products<0>(s.pair, dp.pair);
        room.v.release();
        if constexpr (S::CAPPED)
            cap(s, p);
        differentiate_row<S::CAPPED>(s.pair[0], dp.pair[0], p.scale_log2, lse.x, delta.x);
        differentiate_row<S::CAPPED>(s.pair[1], dp.pair[1], p.scale_log2, lse.y, delta.y);
        if (!covers(task.tile.all, key, S::KEYS))
            mask(dp, sight, key, 0);
        auto slopes = rounded<T>(dp);
        start_product<T, true>(dq.pair, slopes.strips[0], k.down_columns());
        wait_products<0>(dq.pair);
        room.k.release();
    }
    room.q.release();
    room.dout.release();
    const rc_span rows = task.rows<S::ROWS>(p.queries);
    add_atomically(head_rows((float *)p.dq_sum, p.heads, Exactly<S::DIM>(), task.head, rows),
                   member.corner(), dq, p.plain_scale);
}

template <rc_dtype T, typename S>
RC_HOPPER_KERNEL(S::THREADS)
void dq(const RC_IN_PLACE Arguments a) {
    static_assert(Room<S>().arena.fits());
    const Problem &p = a.problem;
    Room<S> room;
    open_queues(room.tasks, room.q, room.dout, room.k, room.v);
    auto move = [&](int warp) {
        if (warp == 0)
            room.tasks.lead(p, p.queries, a.tickets,
                            [&](const Task &task) { load(a, task, room); });
    };
    S::split(move, [&](Member member) {
        room.tasks.follow([&](const Task &task) { differentiate<T>(p, task, room, member); });
    });
}

template <typename S>
Variant<Arguments> shaped(rc_dtype dtype) {
    return {dtype == RC_BF16 ? dq<RC_BF16, S> : dq<RC_FP16, S>, S::THREADS, HOPPER_SHARED_BYTES};
}

Variant<Arguments> choose(Form form) {
    return with_hopper_shape<Shape>(form, [=](auto s) { return shaped<decltype(s)>(form.dtype); });
}

template <typename S>
cudaError_t make_maps(Arguments &a, const rc_block &b) {
    RC_PASS_ON(S::Queries::map(&a.q, b.q, b.queries.rows, b.heads, S::DIM));
    RC_PASS_ON(S::Keys::map(&a.k, b.k, b.keys.rows, b.kv_heads, S::DIM));
    RC_PASS_ON(S::Keys::map(&a.v, b.v, b.keys.rows, b.kv_heads, S::DIM));
    return S::Queries::map(&a.dout, b.dout, b.queries.rows, b.heads, S::DIM);
}

} // namespace

cudaError_t prepare_dq() {
    return prepare_hopper_variants(choose);
}

cudaError_t launch_dq(const rc_block &b, const Chip &chip, cudaStream_t stream) {
    Arguments a = {{}, {}, {}, {}, problem_of(b, b.queries, chip.sms), {}};
    RC_PASS_ON(
        with_hopper_shape<Shape>(form_of(b), [&](auto s) { return make_maps<decltype(s)>(a, b); }));
    RC_PASS_ON(make_tickets(&a.tickets, chip, task_count(a.problem, b.queries)));
    return choose(form_of(b)).launch(a.tickets.blocks, stream, a);
}

} // namespace RC_PLATFORM
