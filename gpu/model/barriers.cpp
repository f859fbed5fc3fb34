#include "gpu/model/barriers.h"

#include "gpu/model/block.h"

namespace rc_model {

void NamedBarriers::reset() {
    for (Barrier &barrier : barriers)
        barrier.arrived = 0;
}

void NamedBarriers::arrive(int name, int threads, bool waits, Site site) {
    Block &block = *running->block;
    Warp &warp = *running->warp;
    if (name < 0 || name > 15 || threads <= 0 || threads % WARP || threads > block.grid->threads)
        refuse(site, "a bad barrier: number ", name, " for ", threads, " threads");
    Barrier &b = barriers[name];
    const uint32_t own = 1U << warp.index;
    if (!b.arrived)
        b = {threads, 0, 0, site, {}};
    if (name == 0 && b.site != site)
        refuse(site, "a divergent barrier: another warp is at ", b.site);
    if (b.threads != threads)
        refuse(site, "barrier ", name, " is given two counts, ", b.threads, " and ", threads);
    if (b.arrived & own)
        refuse(site, "a warp arrives twice in one round of barrier ", name);
    warp.tick();
    b.gathered.join(warp.knows);
    b.arrived |= own;
    b.waiting |= waits ? own : 0;
    if (__builtin_popcount(b.arrived) * WARP == threads) {
        for (int w = 0; w < MAX_WARPS; w++)
            if (b.waiting >> w & 1)
                block.warps[w].knows.join(b.gathered);
        b.arrived = b.waiting = 0;
    }
    wait_until([&] { return !(b.waiting & own); });
}

void MBarriers::reset() {
    barriers.clear();
    loads.clear();
}

int MBarriers::find(Shared at, Site site) const {
    for (const Barrier &b : barriers)
        if (b.at == at && b.made <= running->warp->knows.ticks[b.maker])
            return (int)(&b - barriers.data());
    refuse(site, "an mbarrier that is not known to have been initialised");
}

void MBarriers::end_phase_if_due(int index) {
    Barrier &b = barriers[index];
    if (b.pending > 0 || b.bytes != 0)
        return;
    b.gathered.phases[index] = ++b.phase;
    b.released = b.gathered;
    b.pending = b.arrivals;
}

void MBarriers::init(Shared at, int arrivals, Site site) {
    const Warp &warp = *running->warp;
    if (arrivals < 1 || arrivals >= 1 << 20)
        refuse(site, "an mbarrier for ", arrivals, " arrivals");
    if (barriers.size() == MAX_MBARRIERS)
        refuse(site, "more mbarriers than the model has");
    SharedMemory::Visit(warp_touch(), site).make_barrier(at);
    barriers.push_back({at, warp.index, warp.next_tick(), arrivals, arrivals, 0, 0, 0, {}, {}});
}

void MBarriers::arrive(Shared at, int count, int bytes, Site site) {
    Warp &warp = *running->warp;
    warp.tick();
    const int index = find(at, site);
    Barrier &b = barriers[index];
    /* Else it could have counted in the phase before. */
    if (b.pending < count || warp.knows.phases[index] < b.phase)
        refuse(site, "an arrival too many, or before the last phase is known to have ended");
    if (bytes < 0 || bytes >= 1 << 20)
        refuse(site, "an mbarrier cannot expect ", bytes, " bytes");
    b.gathered.join(warp.knows);
    b.bytes += bytes;
    b.pending -= count;
    end_phase_if_due(index);
}

void MBarriers::wait(Shared at, uint32_t parity, Site site) {
    const int index = find(at, site);
    wait_until([&] { return barriers[index].phase % 2 != parity; });
    running->warp->knows.join(barriers[index].released);
}

MBarriers::Landing MBarriers::start_load(Shared at, int bytes, Site site) {
    const int index = find(at, site);
    Barrier &b = barriers[index];
    if (running->warp->knows.fenced[b.maker] < b.made)
        refuse(site, "a missing proxy fence between an mbarrier's start and its use by TMA");
    loads.push_back({index, bytes, b.phase});
    b.last_loaded = b.phase + 1;
    return {index, b.last_loaded};
}

bool MBarriers::all_loads_seen(const Knowledge &knows) const {
    for (size_t index = 0; index < barriers.size(); index++)
        if (knows.phases[index] < barriers[index].last_loaded)
            return false;
    return true;
}

std::string MBarriers::land_a_load(Random &random) {
    std::swap(loads[random.below(loads.size())], loads.back());
    const Load load = loads.back();
    loads.pop_back();
    if (barriers[load.barrier].phase != load.phase)
        return "a box lands after its phase has ended: too few bytes were expected";
    barriers[load.barrier].bytes -= load.bytes;
    end_phase_if_due(load.barrier);
    return {};
}

} // namespace rc_model
