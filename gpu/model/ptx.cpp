/* The primitives, as the PTX manual describes them. In its words, g is a lane's quad and t its
 * place in the quad. */
#include "gpu/model/ptx.h"

#include "gpu/model/block.h"

#include <cstring>

namespace rc_model {
namespace {

/* Checks and records the running thread's access, and returns the host's copy of the bytes. */
char *reach(const void *pointer, uint32_t bytes, uint32_t alignment, Effect effect, Site site,
            float addend = 0) {
    const Grid &grid = *running->block->grid;
    Address at = Address::of(pointer);
    char *data = grid.memory->find(grid.gpu, at, bytes);
    if (!data) {
        running->block->outcome.refusal = grid.memory->explain(grid.gpu, at, bytes);
        abandon_block(site);
    }
    if (at.offset & (alignment - 1))
        refuse(site, "a misaligned access of ", bytes, " bytes to global memory, at ", at.offset);
    running->block->outcome.accesses.push_back({(uint32_t)at.allocation, (uint32_t)(at.offset / 4),
                                                (uint16_t)running->index, (uint8_t)(bytes / 4),
                                                effect, addend});
    return data;
}

/* A conflict only costs time, but the kernels are meant to have none. */
void check_banks(const Shared (&rows)[WARP], Site site) {
    for (int first = 0; first < WARP; first += 8) {
        unsigned banks = 0;
        for (int lane = first; lane < first + 8; lane++)
            banks |= 1U << (rows[lane] / sizeof(Chunk) % 8);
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

float shuffle_xor(float value, int lane_mask, Site site) {
    Thread &self = *running;
    Warp &warp = *self.warp;
    int lane = self.index & (WARP - 1);
    warp.offered[lane] = value;
    if (converge(self, site))
        memcpy(warp.shuffled, warp.offered, sizeof warp.shuffled);
    return warp.shuffled[(lane ^ lane_mask) & (WARP - 1)];
}

void atomic_add(float *to, float value, Site site) {
    reach(to, sizeof *to, sizeof *to, Effect::ADD, site, value);
}

void atomic_add(Pair *to, Pair value, Site site) {
    if (architecture() < 90)
        refuse(site, "a vector atomic on sm_", architecture());
    reach(to, sizeof value.x, sizeof *to, Effect::ADD, site, value.x);
    atomic_add((float *)to + 1, value.y, site);
}

void commit_copies() {
    running->groups++;
}

void untyped::load_global(void *to, const void *from, uint32_t bytes, uint32_t alignment,
                          Site site) {
    memcpy(to, reach(from, bytes, alignment, Effect::READ, site), bytes);
}

void untyped::store_global(void *to, const void *from, uint32_t bytes, Site site) {
    memcpy(reach(to, bytes, bytes, Effect::WRITE, site), from, bytes);
}

void untyped::load_shared(void *to, Shared from, uint32_t bytes, Site site) {
    running->block->shared.read(to, from, bytes, site);
}

void untyped::store_shared(Shared to, const void *from, uint32_t bytes, Site site) {
    running->block->shared.write(to, from, bytes, site);
}

void untyped::copy_async(Shared to, const void *from, uint32_t bytes, bool present, Site site) {
    static const char zeros[sizeof(Chunk)] = {};
    const char *source = present ? reach(from, bytes, bytes, Effect::READ, site) : zeros;
    running->block->shared.begin_copy(to, source, bytes, site);
    running->copies.push_back({to, bytes, running->groups});
}

void untyped::wait_copies(int pending) {
    std::vector<Copy> &copies = running->copies;
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group < running->groups - pending; ++copy)
        running->block->shared.end_copy(copy->to, copy->bytes);
    copies.erase(copies.begin(), copy);
}

Chunk untyped::load_matrices(Shared row, bool transpose, Site site) {
    Thread &self = *running;
    Warp &warp = *self.warp;
    const unsigned lane = self.index & (WARP - 1), g = lane / 4, t = lane % 4;
    warp.addresses[lane] = row;
    if (converge(self, site)) {
        self.block->shared.read_for_warp(warp.rows, warp.addresses, site);
        check_banks(warp.addresses, site);
    }
    auto column_g = [&](unsigned r) { return warp.rows[r].word[g / 2] >> g % 2 * 16 & 0xffff; };
    Chunk result;
    for (unsigned r = 0; r < 4; r++)
        result.word[r] = transpose ? column_g(8 * r + 2 * t) | column_g(8 * r + 2 * t + 1) << 16
                                   : warp.rows[8 * r + g].word[t];
    return result;
}

void untyped::mma(rc_dtype dtype, Pair &upper, Pair &lower, const Chunk &a, uint32_t b0,
                  uint32_t b1, Site site) {
    Thread &self = *running;
    Product &p = self.warp->product;
    const size_t lane = self.index & (WARP - 1), g = lane / 4, t = lane % 4;
    p.a[t][g] = a.word[0];
    p.a[t][g + 8] = a.word[1];
    p.a[t + 4][g] = a.word[2];
    p.a[t + 4][g + 8] = a.word[3];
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
