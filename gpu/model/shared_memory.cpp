#include "gpu/model/shared_memory.h"

#include "gpu/model/block.h"
#include "gpu/model/text.h"

#include <cstring>

namespace rc_model {

void SharedMemory::reset(int bytes) {
    words.resize(bytes / 4);
    writers.assign(words.size(), UNWRITTEN);
    readers.assign(words.size(), 0);
    period = PERIOD;
}

/* The index of the first word. */
inline uint32_t SharedMemory::locate(Shared at, uint32_t bytes, Site site) const {
    if (at & (bytes - 1))
        refuse(site, "a misaligned access of ", bytes, " bytes to shared memory, at ", at - BASE);
    if (at < BASE || at - BASE + (size_t)bytes > 4 * words.size())
        refuse(site, "out of range: ", bytes, " bytes at ", (int)(at - BASE), " of ",
               4 * words.size(), " bytes of shared memory");
    return (at - BASE) / 4;
}

void SharedMemory::refuse_access(const char *verb, uint32_t word, uint32_t stamp, Site site) const {
    if (stamp == UNWRITTEN)
        refuse(site, verb, " shared memory that nobody wrote, at ", 4 * word);
    if (stamp == IN_FLIGHT)
        refuse(site, verb, " the target of a copy that was not waited for, at ", 4 * word);
    refuse(site, "a race: ", verb, " shared memory at ", 4 * word, " that another thread ",
           stamp == writers[word] ? "wrote" : "read", ", with no barrier between");
}

void SharedMemory::read(void *to, Shared from, uint32_t bytes, Site site) {
    uint32_t first = locate(from, bytes, site), own = period + running->index;
    for (uint32_t word = first; word < first + bytes / 4; word++) {
        if (writers[word] >= period && writers[word] != own)
            refuse_access("reads", word, writers[word], site);
        readers[word] = readers[word] < period || readers[word] == own ? own : period + SEVERAL;
    }
    memcpy(to, &words[first], bytes);
}

void SharedMemory::read_for_warp(Chunk (&to)[WARP], const Shared (&from)[WARP], Site site) {
    const uint32_t since = period;
    for (int lane = 0; lane < WARP; lane++) {
        uint32_t first = locate(from[lane], sizeof(Chunk), site);
        const uint32_t *stamps = &writers[first];
        const uint32_t *latest = std::max_element(stamps, stamps + 4);
        if (*latest >= since)
            refuse_access("reads", (uint32_t)(latest - writers.data()), *latest, site);
        std::fill_n(&readers[first], 4, since + SEVERAL);
        memcpy(&to[lane], &words[first], sizeof(Chunk));
    }
}

uint32_t SharedMemory::claim(Shared at, uint32_t bytes, uint32_t writer, Site site) {
    uint32_t first = locate(at, bytes, site), own = period + running->index;
    for (uint32_t word = first; word < first + bytes / 4; word++) {
        if (writers[word] >= period && writers[word] != own && writers[word] != UNWRITTEN)
            refuse_access("writes", word, writers[word], site);
        if (readers[word] >= period && readers[word] != own)
            refuse_access("writes", word, readers[word], site);
        writers[word] = writer;
    }
    return first;
}

void SharedMemory::write(Shared to, const void *from, uint32_t bytes, Site site) {
    memcpy(&words[claim(to, bytes, period + running->index, site)], from, bytes);
}

void SharedMemory::begin_copy(Shared to, const void *from, uint32_t bytes, Site site) {
    memcpy(&words[claim(to, bytes, IN_FLIGHT, site)], from, bytes);
}

void SharedMemory::end_copy(Shared to, uint32_t bytes) {
    std::fill_n(&writers[(to - BASE) / 4], bytes / 4, period + running->index);
}

} // namespace rc_model
