/* The primitives, as the PTX manual describes them. In its words, g is a lane's quad and t its
 * place in the quad. */
#include "gpu/model/block.h"
#include "gpu/model/hopper.h"

#include <cstring>

namespace rc_model {
namespace {

using Visit = SharedMemory::Visit;

/* A conflict only costs time, but the kernels are meant to have none. */
void check_banks(const Shared (&rows)[WARP], Site site) {
    for (int first = 0; first < WARP; first += 8) {
        unsigned banks = 0;
        for (int lane = first; lane < first + 8; lane++)
            banks |= 1U << (rows[lane] / sizeof(Vector16) % 8);
        if (banks != 0xff)
            refuse(site, "a bank conflict among the rows of lanes ", first, " to ", first + 7);
    }
}

} // namespace

int architecture() {
    return running->block->grid->architecture;
}

int thread_index() {
    return running->index;
}

int block_index() {
    return running->block->index;
}

Shared shared_base() {
    return SharedMemory::BASE;
}

void sync_block(Site site) {
    meet_block(site);
}

uint32_t untyped::shuffle_xor(uint32_t value, int lane_mask, Site site) {
    Thread &self = *running;
    Warp &warp = *self.warp;
    int lane = self.index & (WARP - 1);
    warp.offered[lane] = value;
    if (converge(self, site))
        memcpy(warp.shuffled, warp.offered, sizeof warp.shuffled);
    return warp.shuffled[(lane ^ lane_mask) & (WARP - 1)];
}

void atomic_add(float *to, float value, Site site) {
    reach_global(to, sizeof *to, sizeof *to, Effect::ADD, site);
    running->block->outcome.addends.push_back(value);
}

void atomic_add(Pair *to, Pair value, Site site) {
    if (architecture() < 90)
        refuse(site, "a vector atomic on sm_", architecture());
    reach_global(to, sizeof *to, sizeof *to, Effect::ADD, site);
    running->block->outcome.addends.push_back(value.x);
    running->block->outcome.addends.push_back(value.y);
}

void commit_copies() {
    running->groups++;
}

void untyped::load_global(void *to, const void *from, uint32_t bytes, uint32_t alignment,
                          Site site) {
    memcpy(to, reach_global(from, bytes, alignment, Effect::READ, site), bytes);
}

void untyped::store_global(void *to, const void *from, uint32_t bytes, Site site) {
    memcpy(reach_global(to, bytes, bytes, Effect::WRITE, site), from, bytes);
}

void untyped::load_shared(void *to, Shared from, uint32_t bytes, Site site) {
    memcpy(to, Visit(thread_touch(), site).read(from, bytes), bytes);
}

void untyped::store_shared(Shared to, const void *from, uint32_t bytes, Site site) {
    Visit(thread_touch(), site).write(to, from, bytes);
}

void untyped::copy_async(Shared to, const void *from, uint32_t bytes, bool present, Site site) {
    static const char zeros[sizeof(Vector16)] = {};
    const char *source = present ? reach_global(from, bytes, bytes, Effect::READ, site) : zeros;
    Visit(thread_touch(), site).begin_copy(to, source, bytes);
    running->copies.push_back({to, bytes, running->groups});
}

void untyped::wait_copies(int pending) {
    std::vector<Copy> &copies = running->copies;
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group < running->groups - pending; ++copy)
        running->block->shared.end_copy(copy->to, copy->bytes, thread_touch());
    copies.erase(copies.begin(), copy);
}

Vector16 untyped::load_matrices(Shared row, bool transpose, Site site) {
    Thread &self = *running;
    Warp &warp = *self.warp;
    const unsigned lane = self.index & (WARP - 1), g = lane / 4, t = lane % 4;
    warp.addresses[lane] = row;
    if (converge(self, site)) {
        Visit visit(warp_touch(), site);
        for (int r = 0; r < WARP; r++)
            memcpy(&warp.rows[r], visit.read(warp.addresses[r], sizeof(Vector16)),
                   sizeof(Vector16));
        check_banks(warp.addresses, site);
    }
    auto column_g = [&](unsigned r) { return warp.rows[r].word[g / 2] >> g % 2 * 16 & 0xffff; };
    Vector16 result;
    for (unsigned r = 0; r < 4; r++)
        result.word[r] = transpose ? column_g(8 * r + 2 * t) | column_g(8 * r + 2 * t + 1) << 16
                                   : warp.rows[8 * r + g].word[t];
    return result;
}

void store_matrices_transposed(Shared row, Vector16 m, Site site) {
    Thread &self = *running;
    Warp &warp = *self.warp;
    warp.addresses[self.index % WARP] = row;
    warp.rows[self.index % WARP] = m;
    if (!converge(self, site))
        return;
    Visit visit(warp_touch(), site);
    for (int r = 0; r < WARP; r++) {
        Half halves[8];
        for (int g = 0; g < 8; g++)
            halves[g] = (Half)(warp.rows[4 * g + r % 8 / 2].word[r / 8] >> r % 2 * 16);
        visit.write(warp.addresses[r], halves, sizeof halves);
    }
    check_banks(warp.addresses, site);
}

void untyped::mma(rc_dtype dtype, Pair &upper, Pair &lower, const Vector16 &a, uint32_t b0,
                  uint32_t b1, Site site) {
    Thread &self = *running;
    Product &p = self.warp->product;
    const size_t lane = self.index & (WARP - 1), g = lane / 4, t = lane % 4;
    p.set_left((int)lane, a);
    p.b[8 * t + g] = b0;
    p.b[8 * (t + 4) + g] = b1;
    p.c[2 * t][g] = upper.x;
    p.c[2 * t + 1][g] = upper.y;
    p.c[2 * t][g + 8] = lower.x;
    p.c[2 * t + 1][g + 8] = lower.y;
    if (converge(self, site))
        multiply(p, dtype, architecture());
    upper = {p.d[2 * t][g], p.d[2 * t + 1][g]};
    lower = {p.d[2 * t][g + 8], p.d[2 * t + 1][g + 8]};
}

} // namespace rc_model
