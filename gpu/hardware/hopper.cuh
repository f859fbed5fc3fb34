/* What a kernel asks of sm_90a alone. model/hopper.h has the same functions for the CPU.
 *
 * Every function here is warp-wide: all lanes call it, with equal addresses unless it says
 * otherwise, and one lane acts for them where one is enough. */
#ifndef RC_GPU_HARDWARE_HOPPER_CUH
#define RC_GPU_HARDWARE_HOPPER_CUH

#include "gpu/hardware/wgmma.cuh"

/* One block per SM, so that each thread starts with entry_registers(threads). */
#define RC_HOPPER_KERNEL(threads) __global__ __launch_bounds__(threads, 1)

/* For a kernel's arguments, if they hold a tensor map. */
#define RC_IN_PLACE __grid_constant__

namespace rc_cuda {

RC_DEVICE bool elected() {
    uint32_t chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(chosen));
    return chosen;
}

RC_DEVICE void sync_warp() {
    __syncwarp();
}

RC_DEVICE bool in_all_lanes(bool holds) {
    return __all_sync(0xffffffff, holds);
}

/* Tells the compiler that all lanes hold this value, so that it can use uniform registers. */
RC_DEVICE int uniform(int value) {
    return __shfl_sync(0xffffffff, value, 0);
}

/* Asks for a line of 128 bytes in the L2 cache. Not warp-wide. */
RC_DEVICE void prefetch(const void *line) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(line)));
}

/* The next of `count` tickets. The launch must take them all, which returns the counter to 0. */
RC_DEVICE int take_ticket(uint32_t *counter, int count) {
    uint32_t ticket = 0;
    if (thread_index() % WARP == 0)
        ticket = atomicInc(counter, count - 1);
    return uniform((int)ticket);
}

/* The whole warpgroup gives registers to the block's pool, or waits to take them from it. */
template <int COUNT>
RC_DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
RC_DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* Named barriers 1 to 15. `threads` counts both those that wait and those that only signal. */
RC_DEVICE void wait_named(int name, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

RC_DEVICE void signal_named(int name, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

/* Orders the warp's plain uses of shared memory before later ones by TMA or wgmma. */
RC_DEVICE void fence_async() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
}

/* An mbarrier, whose phases end with so many arrivals and all the bytes that they expect. */
RC_DEVICE void init_barrier(Shared barrier, int arrivals) {
    if (elected())
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;"
                     :
                     : "r"(barrier), "r"(arrivals)
                     : "memory");
}

RC_DEVICE void arrive(Shared barrier) {
    __syncwarp();
    if (elected())
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* One arrival for each lane, where the others make one for the warp. */
RC_DEVICE void arrive_each(Shared barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

RC_DEVICE void arrive_expecting(Shared barrier, int bytes) {
    __syncwarp();
    if (elected())
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
                     "r"(bytes)
                     : "memory");
}

/* Waits while the barrier's current phase has this parity. */
RC_DEVICE void wait_phase(Shared barrier, uint32_t parity) {
    asm volatile("{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], "
                 "%1; @!ended bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

/* Starts to load a box, with zeros outside the tensor. All its bytes count at the barrier. */
RC_DEVICE void load_box(Shared to, const TensorMap &map, BoxCorner from, Shared barrier) {
    if (elected())
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
                     "l"(&map), "r"(from.col), "r"(from.head), "r"(from.row), "r"(barrier)
                     : "memory");
}

/* Starts to add a box of fp32 atomically, less what lies outside the tensor. */
RC_DEVICE void add_box(const TensorMap &map, BoxCorner to, Shared from) {
    if (elected())
        asm volatile("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group "
                     "[%0, {%1, %2, %3}], [%4];" ::"l"(&map),
                     "r"(to.col), "r"(to.head), "r"(to.row), "r"(from)
                     : "memory");
}

/* Waits until the warp's adds have read their boxes. They land by the end of the launch. */
RC_DEVICE void wait_boxes_read() {
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncwarp();
}

/* The inverse of load_matrices<true>: each lane names its own row. */
RC_DEVICE void store_matrices_transposed(Shared row, Vector16 m) {
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
        "r"(m.word[0]), "r"(m.word[1]), "r"(m.word[2]), "r"(m.word[3])
        : "memory");
}

/* The compiler does not know that a product uses its registers until the wait. These keep it from
 * moving other uses of them into that time. */
template <int ACROSS>
RC_DEVICE void pin(Pair (&sums)[2][ACROSS]) {
#pragma unroll
    for (int c = 0; c < ACROSS; c++)
        asm volatile(""
                     : "+f"(sums[0][c].x), "+f"(sums[0][c].y), "+f"(sums[1][c].x),
                       "+f"(sums[1][c].y)
                     :
                     : "memory");
}

template <int STEPS>
RC_DEVICE void pin(Held<STEPS> &a) {
#pragma unroll
    for (Vector16 &c : a.step)
        asm volatile(""
                     : "+r"(c.word[0]), "+r"(c.word[1]), "+r"(c.word[2]),
                       "+r"(c.word[3])::"memory");
}

template <int STEPS, Summed SUMMED>
RC_DEVICE void pin(const Described<STEPS, SUMMED> &) {}

/* Starts sums = a b, or with ADDS sums += a b, as one group. The whole warpgroup calls it, and each
 * warp holds 16 of the 64 rows. `a` is Held or Described. */
template <rc_dtype T, bool ADDS, int ACROSS, typename Left, int STEPS, Summed B>
RC_DEVICE void start_product(Pair (&sums)[2][ACROSS], Left &&a, const Described<STEPS, B> &b) {
    constexpr Summed A = std::remove_reference_t<Left>::SUMMED;
    static_assert(sizeof a.step / sizeof a.step[0] == STEPS);
    pin(sums);
    pin(a);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    wgmma<T, ADDS, A, B>(sums, a.step[0], b.step[0]);
#pragma unroll
    for (int s = 1; s < STEPS; s++)
        wgmma<T, true, A, B>(sums, a.step[s], b.step[s]);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all products but the newest PENDING. Name the sums of each one that this ends. */
template <int PENDING, typename... Sums>
RC_DEVICE void wait_products(Sums &...ended) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    (pin(ended), ...);
}

/* As prepare_kernel. A kernel that starts with fewer registers would wait for ever to grow. */
template <typename Arguments>
cudaError_t prepare_hopper_kernel(void (*kernel)(Arguments), int threads, int shared_bytes) {
    cudaFuncAttributes attributes;
    if (cudaError_t error = cudaFuncGetAttributes(&attributes, (const void *)kernel))
        return error;
    return attributes.numRegs == entry_registers(threads) ? prepare_kernel(kernel, shared_bytes)
                                                          : cudaErrorInvalidKernelImage;
}

} // namespace rc_cuda

#endif
