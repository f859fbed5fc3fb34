#include "gpu/model/block.h"

#include "gpu/model/random.h"

#include <cstring>

namespace rc_model {
namespace {

/* Returning counts as a last barrier, so a thread that skips a real one is found out. */
constexpr Site EXIT = {"the kernel's end", 0};

std::string describe(Site site) {
    const char *slash = strrchr(site.file, '/');
    return site.line ? text(slash ? slash + 1 : site.file, ":", site.line) : site.file;
}

void run_thread() {
    running->block->grid->kernel();
    if (!running->copies.empty())
        refuse(EXIT, "returns with a copy that was not waited for");
    meet_block(EXIT);
}

bool set_up(Block &block, const Grid &grid, Random &random) {
    block.shared.reset(grid.shared_bytes);
    for (int w = 0; w < grid.threads / WARP; w++) {
        Warp &warp = block.warps[w];
        Thread *lanes = block.threads + (ptrdiff_t)w * WARP;
        std::vector<int> order = random.order(WARP);
        warp.arrived = 0;
        warp.resumes = &lanes[order[0]];
        for (int turn = 0; turn < WARP; turn++) {
            Thread &thread = lanes[order[turn]];
            thread.block = &block;
            thread.warp = &warp;
            thread.next = &lanes[order[(turn + 1) % WARP]];
            thread.index = w * WARP + order[turn];
            thread.groups = 0;
            thread.copies.clear();
            if (!thread.fiber.restart(run_thread, turn))
                return false;
        }
    }
    return true;
}

/* Takes every warp to its next barrier. False if the block has ended. */
bool run_to_barrier(Block &block, Random &random) {
    std::string &refusal = block.outcome.refusal;
    std::vector<int> order = random.order(block.grid->threads / WARP);
    const Site &barrier = block.warps[order[0]].site;
    for (int w : order) {
        running = block.warps[w].resumes;
        block.scheduler.switch_to(running->fiber);
        if (refusal.empty() && block.warps[w].site != barrier)
            refusal =
                text("a divergent barrier in block ", block.index, ": warp ", order[0], " is at ",
                     describe(barrier), " and warp ", w, " at ", describe(block.warps[w].site));
        if (!refusal.empty())
            return false;
    }
    return barrier != EXIT;
}

} // namespace

const Outcome &run_block(const Grid &grid, int index, uint64_t seed) {
    /* Kept, as its stacks are slow to map. */
    thread_local const auto kept = std::make_unique<Block>();
    Block &block = *kept;
    Random random = {seed};
    block.grid = &grid;
    block.index = index;
    block.outcome.refusal.clear();
    block.outcome.accesses.clear();
    if (!set_up(block, grid, random))
        block.outcome.refusal = "the host has no memory for the threads' stacks";
    else
        while (run_to_barrier(block, random))
            block.shared.pass_barrier();
    return block.outcome;
}

void abandon_block(Site site) {
    Block &block = *running->block;
    block.outcome.refusal +=
        text(" (", describe(site), ", block ", block.index, ", thread ", running->index, ")");
    running->fiber.switch_to(block.scheduler);
    __builtin_unreachable();
}

void refuse_divergence(Site site, Site other) {
    running->block->outcome.refusal = "a divergent warp: another lane is at " + describe(other);
    abandon_block(site);
}

void meet_block(Site site) {
    Thread &self = *running;
    if (converge(self, site)) {
        self.warp->resumes = &self;
        self.fiber.switch_to(self.block->scheduler);
    }
}

} // namespace rc_model
