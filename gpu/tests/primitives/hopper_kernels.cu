#include "gpu/tests/primitives/hopper_kernels.h"

namespace RC_PLATFORM {
namespace {

using Arguments = HopperArguments;
using Kernel = void (*)(Arguments);

constexpr int IMAGE_BYTES = sizeof(Board::image), SHARED_BYTES = IMAGE_BYTES + 16;

RC_DEVICE Shared barrier(int index) {
    return shared_base() + IMAGE_BYTES + 8 * index;
}

RC_DEVICE int own_warp() {
    return uniform(thread_index() / WARP);
}

/* Copies the image, and makes a barrier for one warp and one for its lanes. */
RC_DEVICE void set_up(const Arguments &a) {
    for (int word = thread_index(); word < BOARD_WORDS; word += WARPGROUP)
        store_shared(shared_base() + 4 * word, load_global(a.board->image + word));
    if (own_warp() == 0) {
        init_barrier(barrier(0), 1);
        init_barrier(barrier(1), WARP);
    }
    fence_async();
    sync_block();
}

RC_DEVICE void dump(const Arguments &a) {
    for (int word = thread_index(); word < BOARD_WORDS; word += WARPGROUP)
        store_global(a.board->result + word, load_shared<uint32_t>(shared_base() + 4 * word));
}

RC_DEVICE void answer(const Arguments &a, int word, int value) {
    store_global(a.board->result + word, (uint32_t)value);
}

RC_KERNEL void votes(const Arguments a) {
    prefetch(a.board->input);
    sync_warp();
    const bool all = in_all_lanes(thread_index() != 70);
    answer(a, thread_index(), 10 * own_warp() + all);
}

/* Three blocks share ten tasks. Word 0 is the counter. */
RC_KERNEL void tickets(const Arguments a) {
    if (own_warp() == 0)
        for (int ticket; (ticket = take_ticket(a.board->result, 13)) < 10;)
            if (thread_index() == 0)
                answer(a, 1 + ticket, 100 + ticket);
}

RC_HOPPER_KERNEL(3 * WARPGROUP) void registers(const Arguments a) {
    if (own_warp() < 4) {
        shrink_registers<24>();
        answer(a, thread_index(), 24);
    } else {
        grow_registers<240>();
        answer(a, thread_index(), 240);
    }
}

/* Warp 3 passes a word per lane to warp 1, and the others stay out of it. */
RC_KERNEL void named_barrier(const Arguments a) {
    const int lane = thread_index() % WARP, warp = own_warp();
    if (warp == 3) {
        store_shared(shared_base() + 4 * lane, thread_index());
        signal_named(5, 2 * WARP);
    } else if (warp == 1) {
        wait_named(5, 2 * WARP);
        answer(a, lane, load_shared<int>(shared_base() + 4 * lane));
    }
}

/* Warp 2 passes five rounds of words to warp 0 through one place. */
RC_KERNEL void mbarrier(const Arguments a) {
    set_up(a);
    const int lane = thread_index() % WARP, warp = own_warp();
    for (int round = 0; round < 5; round++)
        if (warp == 2) {
            wait_phase(barrier(1), (round + 1) % 2);
            store_shared(shared_base() + 4 * (WARP - 1 - lane), 100 * round + lane);
            arrive(barrier(0));
        } else if (warp == 0) {
            wait_phase(barrier(0), round % 2);
            answer(a, WARP * round + lane, load_shared<int>(shared_base() + 4 * lane));
            arrive_each(barrier(1));
        }
}

RC_KERNEL void load(const RC_IN_PLACE Arguments a) {
    set_up(a);
    if (own_warp() == 1) {
        arrive_expecting(barrier(0), BOX_ROWS * BOX_BYTES);
        load_box(shared_base() + 1024, a.map, a.corner, barrier(0));
    }
    wait_phase(barrier(0), 0);
    dump(a);
}

RC_KERNEL void add(const RC_IN_PLACE Arguments a) {
    set_up(a);
    if (own_warp() == 1) {
        add_box(a.map, a.corner, shared_base() + 1024);
        wait_boxes_read();
    }
}

/* Each lane names the vector of the lane at the other end of its warp. */
RC_KERNEL void store_matrices(const Arguments a) {
    set_up(a);
    store_matrices_transposed(shared_base() + 16 * (thread_index() ^ (WARP - 1)),
                              load_global((const Vector16 *)a.board->input + thread_index()));
    sync_block();
    dump(a);
}

template <Summed SUMMED>
RC_DEVICE Described<PRODUCT_STEPS, SUMMED> described(const uint64_t (&from_start)[PRODUCT_STEPS]) {
    return {{from_start[0] + shared_base() / 16, from_start[1] + shared_base() / 16}};
}

template <rc_dtype T, int WIDTH, bool HOLDS_LEFT, Summed A, Summed B>
RC_KERNEL void product(const Arguments a) {
    set_up(a);
    Pair sums[2][WIDTH / 8], *own = (Pair *)a.board->result + thread_index() * WIDTH / 4;
#pragma unroll
    for (int i = 0; i < WIDTH / 4; i++)
        sums[i % 2][i / 2] = load_global(own + i);
    auto multiply = [&](auto left) {
        if (a.adds) {
            start_product<T, true>(sums, left, described<B>(a.b));
            wait_products<0>(sums);
        } else {
            start_product<T, false>(sums, left, described<B>(a.b));
            wait_products<0>(sums);
        }
    };
    if constexpr (HOLDS_LEFT)
        multiply(load_global((const Held<PRODUCT_STEPS> *)a.board->input + thread_index()));
    else
        multiply(described<A>(a.a));
#pragma unroll
    for (int i = 0; i < WIDTH / 4; i++)
        store_global(own + i, sums[i % 2][i / 2]);
}

template <int FORM = 0>
Kernel product_kernel(int form) {
    constexpr ProductForm F = PRODUCT_FORMS[FORM];
    if constexpr (FORM + 1 < RC_COUNT(PRODUCT_FORMS))
        if (form != FORM)
            return product_kernel<FORM + 1>(form);
    return product<F.dtype, F.width, F.holds_left, F.a, F.b>;
}

cudaError_t launch(Kernel kernel, int blocks, int threads, const Arguments &a,
                   cudaStream_t stream) {
    if (cudaError_t error = prepare_kernel(kernel, SHARED_BYTES))
        return error;
    return launch_kernel(kernel, blocks, threads, SHARED_BYTES, stream, a);
}

} // namespace

cudaError_t launch_hopper_primitive(HopperPrimitive primitive, const Arguments &a,
                                    cudaStream_t stream) {
    const Kernel kernels[] = {votes,    tickets, registers, named_barrier,
                              mbarrier, load,    add,       store_matrices};
    return launch(kernels[(int)primitive], primitive == HopperPrimitive::TICKETS ? 3 : 1,
                  primitive == HopperPrimitive::REGISTERS ? 3 * WARPGROUP : WARPGROUP, a, stream);
}

cudaError_t launch_product_primitive(int form, const Arguments &a, cudaStream_t stream) {
    return launch(product_kernel(form), 1, WARPGROUP, a, stream);
}

} // namespace RC_PLATFORM
