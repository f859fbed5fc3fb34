/* The forward block kernel for sm_90a. One warp loads tiles by TMA. Each computing warpgroup holds
 * 64 queries and their output in registers, and takes them past their keys. */
#include "gpu/kernels/hopper/tasks.cuh"
#include "gpu/kernels/hopper/team.cuh"
#include "gpu/kernels/merge.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {
namespace {

template <int HEAD_DIM, bool HAS_CAP, bool IS_LISTED>
struct Shape : QueryTeam<HEAD_DIM, IS_LISTED> {
    static constexpr bool CAPPED = HAS_CAP, LISTED = IS_LISTED;
    static constexpr int DIM = HEAD_DIM, KEYS = DIM == 64 && !LISTED ? 96 : 128;
    using Queries = Panels<QueryTeam<DIM, LISTED>::ROWS, DIM>;
    using Keys = Panels<KEYS, DIM>;
};

struct Arguments {
    TensorMap q, k, v;
    Problem problem;
    Tickets tickets;
};

template <typename S>
struct SharedStorage {
    Arena arena;
    Tasks tasks{arena, S::MEMBERS};
    Queue<typename S::Queries, 1> q{arena, 1, S::MEMBERS};
    Queue<typename S::Keys, 2> k{arena, 1, S::MEMBERS}, v{arena, 1, S::MEMBERS};
};

/* Asks for the earlier blocks' sums in the L2 cache, as the merge will wait for them. */
template <typename S>
RC_DEVICE void prefetch_earlier(const Problem &p, const Task &task) {
    const auto sums = head_rows((float *)p.out_sum, p.heads, Exactly<S::DIM>(), task.head,
                                task.rows<S::ROWS>(p.queries));
#pragma unroll 1
    for (int row = lane_index(); row < sums.count; row += WARP)
#pragma unroll
        for (int col = 0; col < S::DIM; col += 128 / (int)sizeof(float))
            prefetch(sums.template at<float>(row, col));
    sync_warp();
}

/* A task with no keys has one step too, all masked. */
template <typename S>
RC_DEVICE void load(const Arguments &a, const Task &task, SharedStorage<S> &shared) {
    Steps<S::LISTED, S::KEYS> step(a.problem.queries, task.tile);
    shared.q.load(a.q, task.tile.first, task.head);
#pragma unroll 1
    do {
        shared.k.load(a.k, step.first, task.kv_head);
        shared.v.load(a.v, step.first, task.kv_head);
    } while (step.advance(a.problem.queries, task.tile.any.hi));
    if (!(task.tile.flags & RC_TILE_FIRST))
        prefetch_earlier<S>(a.problem, task);
}

template <rc_dtype T, typename S>
RC_DEVICE void attend(const Problem &p, const Task &task, SharedStorage<S> &shared, Member member,
                      const Turns &turns) {
    const RowMask<S::LISTED, S::ROWS, 16> row_mask(p.queries, task.tile, member.corner().row);
    auto q = hold_next<S::DIM>(shared.q, member);
    if (p.scale_log2 <= 0)
#pragma unroll
        for (Vector16 &vector : q.step)
            vector = with_sign_of(p.scale_log2, vector);

    Softmax softmax[2];
    Sums<16, S::KEYS> scores;
    Rounded<16, S::KEYS> weights;
    Sums<16, S::DIM> out = {};
    Steps<S::LISTED, S::KEYS> step(p.queries, task.tile);
    auto weigh = [&] {
        if (step.masked(task.tile.all))
            row_mask.apply(scores, p.queries, step, -INFINITY);
#pragma unroll
        for (int r = 0; r < 2; r++)
            rescale(out.pair[r], advance(softmax[r], scores.pair[r], p.signless_log2));
        weights = rounded<T>(scores);
    };

    start_product<T, false>(scores.pair, q, shared.k.take().along_rows());
    wait_products<0>(scores.pair);
    shared.k.release();
    if constexpr (S::CAPPED)
        cap(scores, p);
    weigh();
#pragma unroll 1
    while (step.advance(p.queries, task.tile.any.hi)) {
        const auto v = shared.v.take(), k = shared.k.take();
        turns.wait();
        start_product<T, true>(out.pair, weights.strips[0], v.down_columns());
        start_product<T, false>(scores.pair, q, k.along_rows());
        turns.pass();
        wait_products<0>(out.pair, scores.pair);
        shared.v.release();
        shared.k.release();
        if constexpr (S::CAPPED)
            cap(scores, p);
        if (step.masked(task.tile.all) ||
            !advance_under_old_top<T>(softmax, scores, p.signless_log2, weights))
            weigh();
    }

    const Merger<Exactly<S::DIM>> merger(p, task, task.rows<S::ROWS>(p.queries), member.corner());
    const Earlier<S::DIM> earlier[] = {merger.earlier(0), merger.earlier(1)};
    start_product<T, true>(out.pair, weights.strips[0], shared.v.take().down_columns());
    wait_products<0>(out.pair);
    shared.v.release();
#pragma unroll
    for (int r = 0; r < 2; r++)
        merger.merge(r, earlier[r], softmax[r], out.pair[r]);
    merger.template round_if_last<T>(out);
}

template <rc_dtype T, typename S>
RC_HOPPER_KERNEL(S::THREADS)
void forward(const RC_IN_PLACE Arguments a) {
    static_assert(SharedStorage<S>().arena.fits());
    const Problem &p = a.problem;
    SharedStorage<S> shared;
    open_queues(shared.tasks, shared.q, shared.k, shared.v);
    auto move = [&](int warp) {
        if (warp == 0)
            shared.tasks.lead(p, p.queries, a.tickets,
                              [&](const Task &task) { load(a, task, shared); });
    };
    S::split(move, [&](Member member) {
        const Turns turns(member.group(), S::GROUPS);
        shared.tasks.follow([&](const Task &task) { attend<T>(p, task, shared, member, turns); });
    });
}

template <typename S>
Variant<Arguments> shaped(rc_dtype dtype) {
    return {dtype == RC_BF16 ? forward<RC_BF16, S> : forward<RC_FP16, S>, S::THREADS,
            HOPPER_SHARED_BYTES};
}

Variant<Arguments> choose(KernelKey kernel_key) {
    return with_hopper_shape<Shape>(kernel_key,
                                    [=](auto s) { return shaped<decltype(s)>(kernel_key.dtype); });
}

template <typename S>
cudaError_t make_maps(Arguments &a, const rc_block &b) {
    RC_PASS_ON(S::Queries::map(&a.q, b.q, b.queries.rows, b.heads, S::DIM));
    /* A map cannot be empty. With no keys at all, q stands in for what the masked step loads. */
    if (b.keys.rows == 0) {
        RC_PASS_ON(S::Keys::map(&a.k, b.q, b.queries.rows, b.heads, S::DIM));
        a.v = a.k;
        return cudaSuccess;
    }
    RC_PASS_ON(S::Keys::map(&a.k, b.k, b.keys.rows, b.kv_heads, S::DIM));
    return S::Keys::map(&a.v, b.v, b.keys.rows, b.kv_heads, S::DIM);
}

int tile_rows(KernelKey kernel_key, const Chip &) {
    return with_hopper_shape<Shape>(kernel_key, [](auto s) { return s.ROWS; });
}

cudaError_t prepare(const Chip &) {
    return prepare_hopper_variants(choose);
}

cudaError_t launch(const rc_block &b, const Chip &chip, cudaStream_t stream) {
    Arguments a = {{}, {}, {}, problem_of(b, b.queries, chip.sms), {}};
    RC_PASS_ON(with_hopper_shape<Shape>(kernel_key_of(b),
                                        [&](auto s) { return make_maps<decltype(s)>(a, b); }));
    RC_PASS_ON(make_tickets(&a.tickets, chip, task_count(a.problem, b.queries)));
    return choose(kernel_key_of(b)).launch(a.tickets.blocks, stream, a);
}

} // namespace

BlockKernel hopper_forward() {
    return {tile_rows, prepare, launch};
}

} // namespace RC_PLATFORM
