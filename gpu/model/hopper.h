/* The functions of hardware/hopper.cuh and hardware/tensor_map.h, which say what each does, for the
 * CPU. */
#ifndef RC_GPU_MODEL_HOPPER_H
#define RC_GPU_MODEL_HOPPER_H

#include "gpu/model/ptx.h"

#include <initializer_list>
#include <type_traits>

#define RC_HOPPER_KERNEL(threads)
#define RC_IN_PLACE

namespace rc_model {

namespace untyped {

/* One lane's view of a factor: descriptors or registers, one for each step. */
struct Factor {
    const uint64_t *described;
    const Vector16 *held;
    Summed summed;
};

struct Multiplication {
    rc_dtype dtype;
    bool adds;
    int across, steps;
    Pair *sums;
    Factor a, b;
};

template <int STEPS, Summed SUMMED>
Factor factor_of(const Described<STEPS, SUMMED> &factor) {
    return {factor.step, nullptr, SUMMED};
}

template <int STEPS>
Factor factor_of(const Held<STEPS> &factor) {
    return {nullptr, factor.step, ALONG_ROWS};
}

void set_registers(int count, bool grows, Site site);
void start_product(const Multiplication &m, Site site);
void wait_products(int pending, std::initializer_list<const Pair *> ended, Site site);

} // namespace untyped

cudaError_t make_tensor_map(TensorMap *map, const BoxedTensor &tensor);

void sync_warp(Site site = here());
bool in_all_lanes(bool holds, Site site = here());
int uniform(int value, Site site = here());
void prefetch(const void *line, Site site = here());
int take_ticket(uint32_t *counter, int count, Site site = here());
void wait_named(int name, int threads, Site site = here());
void signal_named(int name, int threads, Site site = here());
void fence_async(Site site = here());
void init_barrier(Shared barrier, int arrivals, Site site = here());
void arrive(Shared barrier, Site site = here());
void arrive_each(Shared barrier, Site site = here());
void arrive_expecting(Shared barrier, int bytes, Site site = here());
void wait_phase(Shared barrier, uint32_t parity, Site site = here());
void load_box(Shared to, const TensorMap &map, BoxCorner from, Shared barrier, Site site = here());
void add_box(const TensorMap &map, BoxCorner to, Shared from, Site site = here());
void wait_boxes_read(Site site = here());
void store_matrices_transposed(Shared row, Vector16 m, Site site = here());

template <int COUNT>
void shrink_registers(Site site = here()) {
    untyped::set_registers(COUNT, false, site);
}

template <int COUNT>
void grow_registers(Site site = here()) {
    untyped::set_registers(COUNT, true, site);
}

template <rc_dtype T, bool ADDS, int ACROSS, typename Left, int STEPS, Summed B>
void start_product(Pair (&sums)[2][ACROSS], Left &&a, const Described<STEPS, B> &b,
                   Site site = here()) {
    static_assert(std::extent_v<decltype(a.step)> == STEPS && ACROSS <= 32);
    untyped::start_product(
        {T, ADDS, ACROSS, STEPS, sums[0], untyped::factor_of(a), untyped::factor_of(b)}, site);
}

template <int PENDING, int ACROSS>
void wait_products(Pair (&ended)[2][ACROSS], Site site = here()) {
    untyped::wait_products(PENDING, {ended[0]}, site);
}

template <int PENDING, int ACROSS, int OTHER>
void wait_products(Pair (&ended)[2][ACROSS], Pair (&also)[2][OTHER], Site site = here()) {
    untyped::wait_products(PENDING, {ended[0], also[0]}, site);
}

template <typename Arguments>
cudaError_t prepare_hopper_kernel(void (*kernel)(Arguments), int, int shared_bytes) {
    cudaError_t error = require_hopper();
    return error ? error : prepare_kernel(kernel, shared_bytes);
}

} // namespace rc_model

#endif
