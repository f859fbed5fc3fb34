#include "gpu/tests/primitives/kernels.h"

#include <cstring>

namespace RC_PLATFORM {
namespace {

/* The primitives work at the far end of this, which a kernel only has if it opts in. */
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

RC_DEVICE Shared vector_of(int thread) {
    return shared_base() + SHARED_BYTES - (PRIMITIVE_THREADS - thread) * (int)sizeof(Vector16);
}

RC_DEVICE Vector16 indices() {
    return {{(uint32_t)thread_index(), (uint32_t)block_index(), shared_base() % 1024, 0}};
}

RC_DEVICE Vector16 shuffle(Vector16 a) {
    auto mine = as<float>(a.word[0]);
    return as<Vector16>(FourFloats{{shuffle_xor(mine, 1), shuffle_xor(mine, 2)},
                                   {shuffle_xor(mine, 4), shuffle_xor(mine, 8)}});
}

/* Returns the vector of the thread at the other end of the block. */
RC_DEVICE Vector16 mirror() {
    sync_block();
    return load_shared<Vector16>(vector_of(PRIMITIVE_THREADS - 1 - thread_index()));
}

/* Copies a over b. Every third thread copies zeros, from an address that does not exist. */
template <typename V>
RC_DEVICE Vector16 copy(const Slot *own) {
    bool present = thread_index() % 3 != 0;
    store_shared(vector_of(thread_index()), load_global(&own->b));
    copy_async(vector_of(thread_index()), (const V *)(own + (present ? 0 : 1 << 26)), present);
    commit_copies();
    commit_copies();
    wait_copies<1>();
    return mirror();
}

/* Each lane names the vector of the lane at the other end of its warp. */
template <bool TRANSPOSE>
RC_DEVICE Vector16 matrices(Vector16 a) {
    store_shared(vector_of(thread_index()), a);
    sync_block();
    return load_matrices<TRANSPOSE>(vector_of(thread_index() ^ (WARP - 1)));
}

template <rc_dtype T>
RC_DEVICE Vector16 product(Vector16 a, Vector16 b, Vector16 c) {
    auto sums = as<FourFloats>(c);
    mma<T>(sums.low, sums.high, a, b.word[0], b.word[1]);
    return as<Vector16>(sums);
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

RC_DEVICE Vector16 result_of(Primitive primitive, const Slot *own) {
    const Vector16 a = load_global(&own->a), b = load_global(&own->b), c = load_global(&own->c);
    const auto x = as<FourFloats>(a);
    switch (primitive) {
    case Primitive::SHUFFLE:
        return shuffle(a);
    case Primitive::BARRIER:
        store_shared(vector_of(thread_index()), a);
        return mirror();
    case Primitive::COPY_16:
        return copy<Vector16>(own);
    case Primitive::COPY_4:
        return copy<uint32_t>(own);
    case Primitive::LDMATRIX:
        return matrices<false>(a);
    case Primitive::LDMATRIX_TRANS:
        return matrices<true>(a);
    case Primitive::MMA_BF16:
        return product<RC_BF16>(a, b, c);
    case Primitive::MMA_FP16:
        return product<RC_FP16>(a, b, c);
    case Primitive::PACK:
        return {{pack<RC_BF16>(x.low), pack<RC_FP16>(x.high), 0, 0}};
    case Primitive::UNPACK:
        return as<Vector16>(FourFloats{unpack<RC_BF16>(a.word[0]), unpack<RC_FP16>(a.word[1])});
    case Primitive::FAST_MATH:
        return as<Vector16>(FourFloats{{fast_exp2(x.low.x), fast_divide(x.high.x, x.high.y)}, {}});
    default:
        return indices();
    }
}

struct Arguments {
    Primitive primitive;
    Slot *slots;
};

RC_KERNEL void run(const Arguments arguments) {
    const int index = block_index() * PRIMITIVE_THREADS + thread_index();
    Slot *own = arguments.slots + index;
    if (arguments.primitive == Primitive::ATOMICS)
        add_to(arguments.slots + index % WARP, as<FourFloats>(load_global(&own->a)));
    else
        store_global(&own->result, result_of(arguments.primitive, own));
}

} // namespace

cudaError_t launch_primitive(Primitive primitive, Slot *slots, cudaStream_t stream) {
    if (cudaError_t error = prepare_kernel(run, SHARED_BYTES))
        return error;
    return launch_kernel(run, PRIMITIVE_BLOCKS, PRIMITIVE_THREADS, SHARED_BYTES, stream,
                         Arguments{primitive, slots});
}

} // namespace RC_PLATFORM
