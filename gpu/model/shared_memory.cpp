#include "gpu/model/shared_memory.h"

#include "gpu/model/block.h"

#include <cstring>

namespace rc_model {
namespace {

bool is_known(Touch earlier, Touch now, const Warp &warp) {
    if (earlier.kind == Touch::BOX_WRITE)
        return earlier.tick <= warp.knows.phases[earlier.actor];
    bool own = earlier.kind == Touch::PLAIN
                   ? earlier.thread == now.thread && now.thread != Touch::WHOLE_WARP
                   : earlier.actor == warp.index;
    return own || earlier.tick <= warp.knows.ticks[earlier.actor];
}

} // namespace

void SharedMemory::reset(int bytes) {
    words.resize(bytes / 4);
    writers.assign(words.size(), UNWRITTEN);
    readers.assign(words.size(), 0);
    touches = {{Touch::NOTHING, 0, 0, 0}, {Touch::COPY, 0, 0, 0}, {Touch::MBARRIER, 0, 0, 0}};
    reads = {{UNWRITTEN, 0}};
}

TouchId SharedMemory::add(Touch touch) {
    touches.push_back(touch);
    return (TouchId)touches.size() - 1;
}

void SharedMemory::end(TouchId touch, uint32_t tick) {
    touches[touch].tick = tick;
}

void SharedMemory::end_copy(Shared to, uint32_t bytes, TouchId waiter) {
    std::fill_n(&writers[(to - BASE) / 4], bytes / 4, waiter);
}

SharedMemory::Visit::Visit(TouchId touch, Site where)
    : memory(running->block->shared), id(touch), self(memory.touches[touch]), site(where) {}

/* The index of the first word. */
inline uint32_t SharedMemory::Visit::locate(Shared at, uint32_t bytes) const {
    if (at & (bytes - 1))
        refuse(site, "a misaligned access of ", bytes, " bytes to shared memory, at ", at - BASE);
    if (at < BASE || at - BASE + (size_t)bytes > 4 * memory.words.size())
        refuse(site, "out of range: ", bytes, " bytes at ", (int)(at - BASE), " of ",
               4 * memory.words.size(), " bytes of shared memory");
    return (at - BASE) / 4;
}

inline void SharedMemory::Visit::check(TouchId earlier, uint32_t word, bool writes,
                                       const char *did) const {
    const Touch touch = memory.touches[earlier];
    const Warp &warp = *running->warp;
    const char *does = writes ? "writes" : "reads";
    const uint32_t at = 4 * word;
    if (touch.kind == Touch::NOTHING) {
        if (!writes)
            refuse(site, "reads shared memory that nobody wrote, at ", at);
    } else if (touch.kind == Touch::MBARRIER) {
        refuse(site, does, " the bytes of an mbarrier, at ", at);
    } else if (touch.tick == Touch::IN_FLIGHT) {
        refuse(site, "a race: writes what a product or a box in flight reads, at ", at);
    } else if (touch.kind == Touch::COPY || !is_known(touch, self, warp)) {
        if (touch.kind == Touch::COPY || touch.kind == Touch::BOX_WRITE)
            refuse(site, does, " the target of a copy that was not waited for, at ", at);
        refuse(site, "a race: ", does, " shared memory at ", at, " that another thread ", did,
               ", with no barrier between");
    } else if (touch.kind == Touch::PLAIN && self.kind != Touch::PLAIN &&
               touch.tick > warp.knows.fenced[touch.actor]) {
        refuse(site, "a missing proxy fence: TMA or wgmma ", does, " shared memory at ", at,
               " that a thread ", did);
    }
}

const uint32_t *SharedMemory::Visit::read(Shared from, uint32_t bytes) {
    const uint32_t first = locate(from, bytes);
    for (uint32_t word = first; word < first + bytes / 4; word++) {
        if (memory.writers[word] != cleared_writer)
            check(cleared_writer = memory.writers[word], word, false, "wrote");
        if (memory.readers[word] != last_reads) {
            extended_reads = last_reads = memory.readers[word];
            if (memory.reads[last_reads].touch != id) {
                extended_reads = (uint32_t)memory.reads.size();
                memory.reads.push_back({id, last_reads});
            }
        }
        memory.readers[word] = extended_reads;
    }
    return &memory.words[first];
}

uint32_t *SharedMemory::Visit::claim(Shared at, uint32_t bytes, TouchId writer) {
    const uint32_t first = locate(at, bytes);
    for (uint32_t word = first; word < first + bytes / 4; word++) {
        if (memory.writers[word] != cleared_writer)
            check(cleared_writer = memory.writers[word], word, true, "wrote");
        if (memory.readers[word] != last_reads)
            for (uint32_t r = last_reads = memory.readers[word]; r; r = memory.reads[r].earlier)
                check(memory.reads[r].touch, word, true, "read");
        memory.writers[word] = writer;
        memory.readers[word] = 0;
    }
    return &memory.words[first];
}

void SharedMemory::Visit::write(Shared to, const void *from, uint32_t bytes) {
    memcpy(claim(to, bytes, id), from, bytes);
}

void SharedMemory::Visit::begin_copy(Shared to, const void *from, uint32_t bytes) {
    memcpy(claim(to, bytes, COPYING), from, bytes);
}

void SharedMemory::Visit::make_barrier(Shared at) {
    claim(at, 8, BARRIER_WORD);
}

} // namespace rc_model
