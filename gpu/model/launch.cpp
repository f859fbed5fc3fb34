#include "gpu/model/launch.h"

#include "gpu/model/block.h"
#include "gpu/model/machine.h"

#include <atomic>
#include <cstring>
#include <omp.h>

namespace rc_model {
namespace {

/* Each worker maps a stack and a guard per thread, and a process may have only so many maps. */
constexpr int MAX_WORKERS = 16;

/* So that a thread's number and an Effect fit one word. */
constexpr int64_t MAX_GRID_THREADS = (1 << 30) - 1;
constexpr uint32_t SEVERAL = MAX_GRID_THREADS;

/* Words lo to hi - 1. */
struct Extent {
    uint32_t lo, hi;
    bool written;
};

/* What a launch has done to one allocation. */
struct Footprint {
    static constexpr uint32_t PAGE = 1 << 14; /* in words; a view's gaps get no marks */
    std::vector<std::vector<uint32_t>>
        pages; /* per word: 0, or a thread's number and then its Effect */
    uint32_t lo = UINT32_MAX, hi = 0;
    bool written = false;

    /* False if the word was touched before in a way that races with this. */
    bool mark(uint32_t word, uint32_t thread, Effect effect) {
        std::vector<uint32_t> &page = pages[word / PAGE];
        if (page.empty())
            page.resize(PAGE);
        uint32_t &mark = page[word % PAGE];
        auto earlier = (Effect)(mark & 3);
        if (mark == 0)
            mark = thread << 2 | (uint32_t)effect;
        else if (earlier == effect && effect != Effect::WRITE)
            mark |= mark >> 2 == thread ? 0 : SEVERAL << 2;
        else if (mark >> 2 == thread && earlier != Effect::ADD && effect != Effect::ADD)
            mark |= (uint32_t)Effect::WRITE;
        else
            return false;
        return true;
    }

    /* A caller's workspace holds many buffers, so runs of words count apart. Checking very many
     * would be slow; their hull is stricter. */
    std::vector<Extent> extents() const {
        constexpr size_t MOST_RUNS = 64;
        std::vector<Extent> runs;
        for (uint32_t word = lo; word < hi && runs.size() <= MOST_RUNS; word++) {
            const std::vector<uint32_t> &page = pages[word / PAGE];
            if (page.empty())
                word |= PAGE - 1;
            if (page.empty() || page[word % PAGE] == 0)
                continue;
            bool writes = (Effect)(page[word % PAGE] & 3) != Effect::READ;
            if (runs.empty() || runs.back().hi != word || runs.back().written != writes)
                runs.push_back({word, word, writes});
            runs.back().hi++;
        }
        return runs.size() <= MOST_RUNS ? runs : std::vector<Extent>{{lo, hi, written}};
    }
};

using Footprints = std::map<uint32_t, Footprint>;

/* Atomics flush subnormals, in their operands and their result. */
void add_flushing(char *target, float addend) {
    auto flush = [](float x) { return __builtin_fabsf(x) < 0x1p-126F ? 0 : x; };
    float sum;
    memcpy(&sum, target, sizeof sum);
    sum = flush(flush(sum) + flush(addend));
    memcpy(target, &sum, sizeof sum);
}

/* Applies a finished block's adds. Returns what is wrong with its accesses, or nothing. */
std::string commit(const Grid &grid, int block, const Outcome &outcome, Footprints &footprints) {
    if (!outcome.refusal.empty())
        return outcome.refusal;
    const float *addend = outcome.addends.data();
    for (const Access &access : outcome.accesses) {
        const Allocation &allocation = grid.memory->allocations[access.allocation];
        Footprint &footprint = footprints[access.allocation];
        footprint.pages.resize(allocation.bytes / 4 / Footprint::PAGE + 1);
        footprint.lo = std::min(footprint.lo, access.word);
        footprint.hi = std::max(footprint.hi, access.word + access.words);
        footprint.written |= access.effect != Effect::READ;
        for (uint32_t word = access.word; word < access.word + access.words; word++)
            if (!footprint.mark(word, block * grid.threads + access.thread, access.effect))
                return text("a race: block ", block, ", thread ", access.thread,
                            " and another thread use global memory at offset ", 4 * (size_t)word,
                            " of one buffer, and not both to read or both to add");
        for (size_t i = 0; access.effect == Effect::ADD && i < access.words; i++)
            add_flushing(allocation.data.get() + 4 * (access.word + i), *addend++);
    }
    return {};
}

int workers_for(const Grid &grid) {
    return std::min({omp_get_max_threads(), MAX_WORKERS, grid.blocks});
}

/* Blocks run side by side but are committed in a seeded order, so a run replays exactly. */
void run_grid(Machine &m, const Grid &grid, const Operation &operation) {
    const std::vector<int> order = m.random.order(grid.blocks);
    const uint64_t seed = (uint64_t)m.random.next() << 32;
    Footprints footprints;
    int tickets_taken = 0, tickets = 0;
    std::atomic<bool> refused = false;
#pragma omp parallel for ordered schedule(dynamic) num_threads(workers_for(grid))
    for (int turn = 0; turn < grid.blocks; turn++) {
        int block = order[turn];
        const Outcome *outcome = refused ? nullptr : &run_block(grid, block, seed + block);
#pragma omp ordered
        if (outcome && !refused) {
            refused = m.refuse(commit(grid, block, *outcome, footprints)) != cudaSuccess;
            tickets_taken += outcome->tickets_taken;
            tickets = std::max(tickets, outcome->tickets);
        }
    }
    if (tickets_taken != tickets)
        m.refuse(text("a launch takes ", tickets_taken, " tickets of ", tickets));
    for (const auto &[allocation, footprint] : footprints)
        for (const Extent &extent : footprint.extents()) {
            const size_t lo = 4 * (size_t)extent.lo;
            const size_t hi =
                std::min(4 * (size_t)extent.hi, m.memory.allocations[allocation].bytes);
            m.use(operation, Address{allocation, lo}.pointer(), hi - lo, extent.written);
        }
}

} // namespace

cudaError_t require_hopper() {
    Call call;
    if (call.machine.chip.architecture != 90)
        return call.machine.refuse(
            text("a kernel for sm_90a on sm_", call.machine.chip.architecture));
    return call.machine.status();
}

cudaError_t allow_shared(const void *kernel, int shared_bytes) {
    Call call;
    Machine &m = call.machine;
    if (shared_bytes > m.chip.shared_limit)
        return m.refuse(text("too much shared memory: ", shared_bytes, " bytes, and sm_",
                             m.chip.architecture, " has ", m.chip.shared_limit));
    m.shared_allowed[{call.gpu, kernel}] = shared_bytes;
    return m.status();
}

cudaError_t enqueue_grid(const void *kernel, const std::function<void()> &body, int64_t blocks,
                         int threads, int shared_bytes, cudaStream_t stream) {
    Call call;
    Machine &m = call.machine;
    auto allowed = m.shared_allowed.find({call.gpu, kernel});
    if (allowed == m.shared_allowed.end())
        return m.refuse("a launch of a kernel that was not prepared on this GPU");
    if (shared_bytes > allowed->second)
        return m.refuse(text("too much shared memory: ", shared_bytes,
                             " bytes, for a kernel that was prepared for ", allowed->second));
    if (threads <= 0 || threads > MAX_THREADS || threads % WARP != 0 || blocks <= 0 ||
        blocks > MAX_GRID_THREADS / threads)
        return m.refuse(text("a launch of ", blocks, " blocks of ", threads, " threads"));
    Grid grid = {body,     (int)blocks,         threads,  shared_bytes,
                 call.gpu, m.chip.architecture, &m.memory};
    if (!m.check(stream, call.gpu))
        m.enqueue(*stream, "a kernel", [&m, grid](const Operation &operation) {
            run_grid(m, grid, operation);
            return true;
        });
    return m.status();
}

} // namespace rc_model
