/* How sm_90a's warps order their work. wgmma.cpp and tma.cpp have the work itself. */
#include "gpu/model/hopper.h"

#include "gpu/model/block.h"

namespace rc_model {
namespace {

void arrive_named(int name, int threads, bool waits, Site site) {
    if (name == 0)
        refuse(site, "a bad barrier: number 0 is sync_block's");
    if (converge(*running, site, digest(name, threads)))
        running->block->named.arrive(name, threads, waits, site);
}

} // namespace

void sync_warp(Site site) {
    if (converge(*running, site))
        running->warp->tick();
}

bool in_all_lanes(bool holds, Site site) {
    Warp &warp = *running->warp;
    warp.offered[running->index % WARP] = holds;
    if (converge(*running, site))
        warp.shuffled[0] = std::count(warp.offered, warp.offered + WARP, 0) == 0;
    return warp.shuffled[0];
}

int uniform(int value, Site site) {
    converge(*running, site, digest(value));
    return value;
}

/* The hardware would let a stray one pass, but it can only be a mistake. */
void prefetch(const void *line, Site site) {
    const Grid &grid = *running->block->grid;
    if (!grid.memory->find(grid.gpu, Address::of(line), 128))
        refuse(site, "a prefetch outside any buffer");
}

/* Blocks cannot talk while they run, so they are dealt their tickets in rotation. */
int take_ticket(uint32_t *counter, int count, Site site) {
    Block &block = *running->block;
    const int ticket = block.index + block.outcome.tickets_taken * block.grid->blocks;
    if (converge(*running, site, digest((uintptr_t)counter, count))) {
        if (load_global(counter, site) != 0)
            refuse(site, "a ticket counter that does not start at 0");
        block.outcome.tickets_taken++;
        block.outcome.tickets = count;
    }
    return ticket;
}

void untyped::set_registers(int count, bool grows, Site site) {
    if (!converge(*running, site, count))
        return;
    Block &block = *running->block;
    Warpgroup &group = block.warpgroups[running->index / WARPGROUP];
    if (count < 24 || count > 256 || count % 8 ||
        (grows ? count < group.registers : count > group.registers))
        refuse(site, "registers cannot ", grows ? "grow" : "shrink", " from ", group.registers,
               " to ", count);
    meet_warpgroup(site, count);
    wait_until([&] { return count - group.registers <= block.spare_registers; });
    block.spare_registers -= count - group.registers;
    group.registers = count;
}

void wait_named(int name, int threads, Site site) {
    arrive_named(name, threads, true, site);
}

void signal_named(int name, int threads, Site site) {
    arrive_named(name, threads, false, site);
}

void fence_async(Site site) {
    if (!converge(*running, site))
        return;
    Warp &warp = *running->warp;
    warp.knows.fenced[warp.index] = warp.next_tick();
    warp.tick();
}

void init_barrier(Shared barrier, int arrivals, Site site) {
    if (converge(*running, site, digest(barrier, arrivals)))
        running->block->mbarriers.init(barrier, arrivals, site);
}

void arrive(Shared barrier, Site site) {
    arrive_expecting(barrier, 0, site);
}

void arrive_each(Shared barrier, Site site) {
    if (converge(*running, site, barrier))
        running->block->mbarriers.arrive(barrier, WARP, 0, site);
}

void arrive_expecting(Shared barrier, int bytes, Site site) {
    if (converge(*running, site, digest(barrier, bytes)))
        running->block->mbarriers.arrive(barrier, 1, bytes, site);
}

void wait_phase(Shared barrier, uint32_t parity, Site site) {
    if (converge(*running, site, digest(barrier, parity)))
        running->block->mbarriers.wait(barrier, parity, site);
}

} // namespace rc_model
