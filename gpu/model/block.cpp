#include "gpu/model/block.h"

namespace rc_model {
namespace {

/* Returning counts as a last barrier, so a thread that skips a real one is found out. */
constexpr Site EXIT = {"the kernel's end", 0};

void run_thread() {
    Thread &self = *running;
    self.block->grid->kernel();
    if (!self.copies.empty())
        refuse(EXIT, "returns with a copy that was not waited for");
    if (!self.warp->flights.empty() || !self.warp->box_reads.empty())
        refuse(EXIT, "returns with a product or a box that was not waited for");
    meet_block(EXIT);
    self.warp->resumes = nullptr;
    self.fiber.switch_to(self.block->scheduler);
}

bool set_up_warp(Block &block, int index, Random &random) {
    Warp &warp = block.warps[index];
    Thread *lanes = block.threads + (ptrdiff_t)index * WARP;
    std::vector<int> order = random.order(WARP);
    warp.index = index;
    warp.arrived = 0;
    warp.resumes = &lanes[order[0]];
    warp.knows = {};
    warp.flights.clear();
    warp.box_reads.clear();
    for (int turn = 0; turn < WARP; turn++) {
        Thread &thread = lanes[order[turn]];
        thread.block = &block;
        thread.warp = &warp;
        thread.next = &lanes[order[(turn + 1) % WARP]];
        thread.index = index * WARP + order[turn];
        thread.groups = 0;
        thread.copies.clear();
        thread.touch_tick = 0;
        if (!thread.fiber.restart(run_thread, turn))
            return false;
    }
    return true;
}

bool set_up(Block &block, const Grid &grid, Random &random) {
    block.shared.reset(grid.shared_bytes);
    block.named.reset();
    block.mbarriers.reset();
    block.spare_registers = 0;
    for (Warpgroup &group : block.warpgroups)
        group = {EXIT, 0, 0, entry_registers(grid.threads)};
    for (int w = 0; w < grid.threads / WARP; w++)
        if (!set_up_warp(block, w, random))
            return false;
    return true;
}

std::string describe_hang(const Block &block) {
    std::string places, last;
    for (int w = 0; w < block.grid->threads / WARP; w++)
        if (std::string place = text(block.warps[w].site); place != last)
            places += text(w ? ", " : "", "warp ", w, " at ", last = place);
    return text("a hang in block ", block.index, ", where all warps wait: ", places);
}

/* Gives every warp a turn. A box lands when it must, or by chance. False if the block has ended. */
bool run_round(Block &block, Random &random) {
    std::string &refusal = block.outcome.refusal;
    bool alive = false;
    block.moved = false;
    for (int w : random.order(block.grid->threads / WARP)) {
        if (!(running = block.warps[w].resumes))
            continue;
        alive = true;
        block.scheduler.switch_to(running->fiber);
        if (refusal.empty() && block.mbarriers.has_loads() && random.below(4) == 0) {
            refusal = block.mbarriers.land_a_load(random);
            block.moved = true;
        }
        if (!refusal.empty())
            return false;
    }
    if (alive && !block.moved)
        refusal = block.mbarriers.has_loads() ? block.mbarriers.land_a_load(random)
                                              : describe_hang(block);
    return alive && refusal.empty();
}

} // namespace

const Outcome &run_block(const Grid &grid, int index, uint64_t seed) {
    /* Kept, as its stacks are slow to map. */
    thread_local const auto kept = std::make_unique<Block>();
    Block &block = *kept;
    Outcome &outcome = block.outcome;
    Random random = {seed};
    block.grid = &grid;
    block.index = index;
    outcome.refusal.clear();
    outcome.accesses.clear();
    outcome.addends.clear();
    outcome.tickets_taken = outcome.tickets = 0;
    if (!set_up(block, grid, random)) {
        outcome.refusal = "the host has no memory for the threads' stacks";
        return outcome;
    }
    while (run_round(block, random))
        continue;
    if (outcome.refusal.empty() && !block.mbarriers.all_loads_seen(block.warps[0].knows))
        outcome.refusal = text("block ", index, " returns with a box that was not waited for");
    return outcome;
}

void abandon_block(Site site) {
    Block &block = *running->block;
    block.outcome.refusal +=
        text(" (", site, ", block ", block.index, ", thread ", running->index, ")");
    running->fiber.switch_to(block.scheduler);
    __builtin_unreachable();
}

void refuse_divergence(Site site, Site other) {
    running->block->outcome.refusal =
        "a divergent warp: another lane " +
        (site != other ? text("is at ", other) : "has other operands");
    abandon_block(site);
}

void meet_warpgroup(Site site, uint64_t operands) {
    Warpgroup &group = running->block->warpgroups[running->index / WARPGROUP];
    const uint32_t round = group.arrivals / 4;
    if (group.arrivals++ % 4 == 0) {
        group.site = site;
        group.operands = operands;
    } else if (group.site != site || group.operands != operands) {
        refuse(site, "a divergent warpgroup: another warp has other operands or is elsewhere");
    }
    wait_until([&] { return group.arrivals / 4 != round; });
}

void meet_block(Site site) {
    Thread &self = *running;
    if (converge(self, site))
        self.block->named.arrive(0, self.block->grid->threads, true, site);
}

TouchId thread_touch() {
    Thread &self = *running;
    if (self.touch_tick != self.warp->next_tick()) {
        self.touch_tick = self.warp->next_tick();
        self.touch = self.block->shared.add(
            {Touch::PLAIN, (uint8_t)self.warp->index, (int16_t)self.index, self.touch_tick});
    }
    return self.touch;
}

TouchId warp_touch() {
    const Warp &warp = *running->warp;
    return running->block->shared.add(
        {Touch::PLAIN, (uint8_t)warp.index, Touch::WHOLE_WARP, warp.next_tick()});
}

TouchId async_read() {
    return running->block->shared.add(
        {Touch::ASYNC_READ, (uint8_t)running->warp->index, Touch::WHOLE_WARP, Touch::IN_FLIGHT});
}

char *reach_global(const void *pointer, uint32_t bytes, uint32_t alignment, Effect effect,
                   Site site) {
    const Grid &grid = *running->block->grid;
    Address at = Address::of(pointer);
    char *data = grid.memory->find(grid.gpu, at, bytes);
    if (!data) {
        running->block->outcome.refusal = grid.memory->explain(grid.gpu, at, bytes);
        abandon_block(site);
    }
    if (at.offset & (alignment - 1))
        refuse(site, "a misaligned access of ", bytes, " bytes to global memory, at ", at.offset);
    /* Races are found by the word, so a lone half counts only if it starts one. */
    if (at.offset % 4 == 0)
        running->block->outcome.accesses.push_back(
            {(uint32_t)at.allocation, (uint32_t)(at.offset / 4), (uint16_t)running->index,
             (uint8_t)((bytes + 3) / 4), effect});
    return data;
}

} // namespace rc_model
