#include "gpu/tests/primitives/probes.h"

#include <cstring>

namespace RC_PLATFORM {
namespace {

/* The probes work at the far end of this, which a kernel only has if it opts in. */
constexpr int SHARED_BYTES = 96 * 1024;

template <typename To, typename From>
RC_DEVICE To as(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

struct FourFloats {
    Pair low, high;
};

RC_DEVICE Shared chunk_of(int thread) {
    return shared_base() + SHARED_BYTES - (PROBE_THREADS - thread) * (int)sizeof(Chunk);
}

RC_DEVICE Chunk indices() {
    return {{(uint32_t)thread_index(), (uint32_t)block_index(), shared_base() % 1024, 0}};
}

RC_DEVICE Chunk shuffle(Chunk a) {
    auto mine = as<float>(a.word[0]);
    return as<Chunk>(FourFloats{{shuffle_xor(mine, 1), shuffle_xor(mine, 2)},
                                {shuffle_xor(mine, 4), shuffle_xor(mine, 8)}});
}

/* Returns the chunk of the thread at the other end of the block. */
RC_DEVICE Chunk mirror() {
    sync_block();
    return load_shared<Chunk>(chunk_of(PROBE_THREADS - 1 - thread_index()));
}

/* Copies a over b. Every third thread copies zeros, from an address that does not exist. */
template <typename V>
RC_DEVICE Chunk copy(const Slot *own) {
    bool present = thread_index() % 3 != 0;
    store_shared(chunk_of(thread_index()), load_global(&own->b));
    copy_async(chunk_of(thread_index()), (const V *)(own + (present ? 0 : 1 << 26)), present);
    commit_copies();
    commit_copies();
    wait_copies<1>();
    return mirror();
}

/* Each lane names the chunk of the lane at the other end of its warp. */
template <bool TRANSPOSE>
RC_DEVICE Chunk matrices(Chunk a) {
    store_shared(chunk_of(thread_index()), a);
    sync_block();
    return load_matrices<TRANSPOSE>(chunk_of(thread_index() ^ (WARP - 1)));
}

template <rc_dtype T>
RC_DEVICE Chunk product(Chunk a, Chunk b, Chunk c) {
    auto sums = as<FourFloats>(c);
    mma<T>(sums.low, sums.high, a, b.word[0], b.word[1]);
    return as<Chunk>(sums);
}

RC_DEVICE void add_to(Slot *slot, FourFloats x) {
    auto *sums = (Pair *)&slot->result;
    atomic_add(&sums[0].x, x.low.x);
    atomic_add(&sums[0].y, x.low.y);
    if (architecture() >= 90) {
        atomic_add(&sums[1], x.high);
    } else {
        atomic_add(&sums[1].x, x.high.x);
        atomic_add(&sums[1].y, x.high.y);
    }
}

RC_DEVICE Chunk result_of(Probe probe, const Slot *own) {
    const Chunk a = load_global(&own->a), b = load_global(&own->b), c = load_global(&own->c);
    const auto x = as<FourFloats>(a);
    switch (probe) {
    case Probe::SHUFFLE:
        return shuffle(a);
    case Probe::BARRIER:
        store_shared(chunk_of(thread_index()), a);
        return mirror();
    case Probe::COPY_16:
        return copy<Chunk>(own);
    case Probe::COPY_4:
        return copy<uint32_t>(own);
    case Probe::LDMATRIX:
        return matrices<false>(a);
    case Probe::LDMATRIX_TRANS:
        return matrices<true>(a);
    case Probe::MMA_BF16:
        return product<RC_BF16>(a, b, c);
    case Probe::MMA_FP16:
        return product<RC_FP16>(a, b, c);
    case Probe::PACK:
        return {{pack<RC_BF16>(x.low), pack<RC_FP16>(x.high), 0, 0}};
    case Probe::UNPACK:
        return as<Chunk>(FourFloats{unpack<RC_BF16>(a.word[0]), unpack<RC_FP16>(a.word[1])});
    case Probe::FAST_MATH:
        return as<Chunk>(FourFloats{{fast_exp2(x.low.x), fast_divide(x.high.x, x.high.y)}, {}});
    default:
        return indices();
    }
}

struct Arguments {
    Probe probe;
    Slot *slots;
};

RC_KERNEL void run(const Arguments arguments) {
    const int index = block_index() * PROBE_THREADS + thread_index();
    Slot *own = arguments.slots + index;
    if (arguments.probe == Probe::ATOMICS)
        add_to(arguments.slots + index % WARP, as<FourFloats>(load_global(&own->a)));
    else
        store_global(&own->result, result_of(arguments.probe, own));
}

} // namespace

cudaError_t launch_probe(Probe probe, Slot *slots, cudaStream_t stream) {
    if (cudaError_t error = prepare_kernel(run, SHARED_BYTES))
        return error;
    return launch_kernel(run, PROBE_BLOCKS, PROBE_THREADS, SHARED_BYTES, stream,
                         Arguments{probe, slots});
}

} // namespace RC_PLATFORM
