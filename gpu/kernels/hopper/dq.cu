/* dQ alone, for the deterministic backward. A task is a tile of queries, as in the forward, so each
 * element takes its terms in one order. The price is working out S and dP a second time. */
#include "gpu/kernels/gradients.cuh"
#include "gpu/kernels/hopper/tasks.cuh"
#include "gpu/kernels/hopper/team.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

template <int HEAD_DIM, bool HAS_CAP, bool IS_LISTED>
struct Shape : QueryTeam<HEAD_DIM, IS_LISTED> {
    static constexpr bool CAPPED = HAS_CAP, LISTED = IS_LISTED;
    static constexpr int DIM = HEAD_DIM, KEYS = DIM == 64 || LISTED ? 64 : 96;
    using Queries = Panels<QueryTeam<DIM, LISTED>::ROWS, DIM>;
    using Keys = Panels<KEYS, DIM>;
};

struct Arguments {
    TensorMap q, k, v, dout;
    Problem problem;
    Tickets tickets;
};

template <typename S>
struct SharedStorage {
    Arena arena;
    Tasks tasks{arena, S::MEMBERS};
    Queue<typename S::Queries, 1> q{arena, 1, S::MEMBERS}, dout{arena, 1, S::MEMBERS};
    Queue<typename S::Keys, 4> k{arena, 1, S::MEMBERS};
    Queue<typename S::Keys, 2> v{arena, 1, S::MEMBERS};
};

template <typename S>
RC_DEVICE void load(const Arguments &a, const Task &task, SharedStorage<S> &shared) {
    shared.q.load(a.q, task.tile.first, task.head);
    shared.dout.load(a.dout, task.tile.first, task.head);
#pragma unroll 1
    for (Steps<S::LISTED, S::KEYS> step(a.problem.queries, task.tile);
         step.first < task.tile.any.hi; step.advance(a.problem.queries, task.tile.any.hi)) {
        shared.k.load(a.k, step.first, task.kv_head);
        shared.v.load(a.v, step.first, task.kv_head);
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
RC_DEVICE void differentiate(const Problem &p, const Task &task, SharedStorage<S> &shared,
                             Member member) {
    const int own_queries = member.group() * GROUP_ROWS;
    const RowMask<S::LISTED, S::ROWS, 16> row_mask(p.queries, task.tile, member.corner().row);
    const Pair lse = times(of_own_rows(p.lse, p, task, member), LOG2_E);
    const Pair delta = of_own_rows(p.delta, p, task, member);
    const auto q = shared.q.take(), dout = shared.dout.take();
    Sums<16, S::DIM> dq = {};
#pragma unroll 1
    for (Steps<S::LISTED, S::KEYS> step(p.queries, task.tile); step.first < task.tile.any.hi;
         step.advance(p.queries, task.tile.any.hi)) {
        Sums<16, S::KEYS> s, dp;
        const auto k = shared.k.take(), v = shared.v.take();
        start_product<T, false>(s.pair, q.along_rows(own_queries), k.along_rows());
        start_product<T, false>(dp.pair, dout.along_rows(own_queries), v.along_rows());
        wait_products<0>(s.pair, dp.pair);
        shared.v.release();
        if constexpr (S::CAPPED)
            cap(s, p);
        differentiate_row<S::CAPPED>(s.pair[0], dp.pair[0], p.scale_log2, lse.x, delta.x);
        differentiate_row<S::CAPPED>(s.pair[1], dp.pair[1], p.scale_log2, lse.y, delta.y);
        if (step.masked(task.tile.all))
            row_mask.apply(dp, p.queries, step, 0);
        auto ds = rounded<T>(dp);
        start_product<T, true>(dq.pair, ds.strips[0], k.down_columns());
        wait_products<0>(dq.pair);
        shared.k.release();
    }
    shared.q.release();
    shared.dout.release();
    const rc_span rows = task.rows<S::ROWS>(p.queries);
    add_atomically(head_rows((float *)p.dq_sum, p.heads, Exactly<S::DIM>(), task.head, rows),
                   member.corner(), dq, p.plain_scale);
}

template <rc_dtype T, typename S>
RC_HOPPER_KERNEL(S::THREADS)
void dq(const RC_IN_PLACE Arguments a) {
    static_assert(SharedStorage<S>().arena.fits());
    const Problem &p = a.problem;
    SharedStorage<S> shared;
    open_queues(shared.tasks, shared.q, shared.dout, shared.k, shared.v);
    auto move = [&](int warp) {
        if (warp == 0)
            shared.tasks.lead(p, p.queries, a.tickets,
                              [&](const Task &task) { load(a, task, shared); });
    };
    S::split(move, [&](Member member) {
        shared.tasks.follow([&](const Task &task) { differentiate<T>(p, task, shared, member); });
    });
}

template <typename S>
Variant<Arguments> shaped(rc_dtype dtype) {
    return {dtype == RC_BF16 ? dq<RC_BF16, S> : dq<RC_FP16, S>, S::THREADS, HOPPER_SHARED_BYTES};
}

Variant<Arguments> choose(KernelKey kernel_key) {
    return with_hopper_shape<Shape>(kernel_key,
                                    [=](auto s) { return shaped<decltype(s)>(kernel_key.dtype); });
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
    RC_PASS_ON(with_hopper_shape<Shape>(kernel_key_of(b),
                                        [&](auto s) { return make_maps<decltype(s)>(a, b); }));
    RC_PASS_ON(make_tickets(&a.tickets, chip, task_count(a.problem, b.queries)));
    return choose(kernel_key_of(b)).launch(a.tickets.blocks, stream, a);
}

} // namespace RC_PLATFORM
