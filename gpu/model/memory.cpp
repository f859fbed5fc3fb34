#include "gpu/model/memory.h"

#include "gpu/model/text.h"

namespace rc_model {

void *Memory::allocate(int gpu, size_t bytes) {
    constexpr size_t LARGEST = (size_t)1 << (Address::OFFSET_BITS - 1);
    rc_nans nans = {};
    auto *first = (char *)(bytes <= LARGEST ? rc_nans_alloc(&nans, bytes) : nullptr);
    std::shared_ptr<char> data(first, [nans](char *) mutable { rc_nans_free(&nans); });
    if (!data)
        return nullptr;
    allocations.push_back({gpu, bytes, std::move(data), {}});
    return Address{allocations.size() - 1, 0}.pointer();
}

std::string Memory::explain(int gpu, Address at, size_t bytes) const {
    if (at.allocation >= allocations.size())
        return "an address outside GPU memory";
    const Allocation &a = allocations[at.allocation];
    if (!a.data)
        return "an address in freed memory";
    if (a.gpu != gpu)
        return text("an address on GPU ", a.gpu, ", used on GPU ", gpu);
    return text("out of range: ", bytes, " bytes at offset ", at.offset, " of a buffer of ",
                a.bytes);
}

std::string Memory::use(const Operation &operation, Address at, size_t bytes, bool writes) {
    if (!find(operation.gpu, at, bytes))
        return text(operation.name, ": ", explain(operation.gpu, at, bytes));
    Use now = {operation.name, operation.stream,  operation.tick,
               at.offset,      at.offset + bytes, writes};
    std::vector<Use> &uses = allocations[at.allocation].uses;
    for (const Use &old : uses)
        if (old.lo < now.hi && now.lo < old.hi && (old.writes || writes) &&
            old.tick > operation.past.of(old.stream))
            return text("unordered access on GPU ", operation.gpu, ": ", now.name,
                        writes ? " writes" : " reads", " bytes that ", old.name,
                        old.writes ? " writes" : " reads", ", with no event between them");

    /* Whatever would race with such a use now races with the new one too. */
    auto superseded = [&](const Use &old) {
        return now.lo <= old.lo && old.hi <= now.hi &&
               (writes || (!old.writes && old.stream == now.stream));
    };
    uses.erase(std::remove_if(uses.begin(), uses.end(), superseded), uses.end());
    uses.push_back(now);
    return {};
}

} // namespace rc_model
