/* Tensor maps and their boxes. The bytes move at once, and the barriers decide who may know it. */
#include "gpu/model/block.h"
#include "gpu/model/hopper.h"

#include <cstring>

namespace rc_model {
namespace {

constexpr uint64_t SEAL = 0x7e4502a9;

struct Encoded {
    BoxedTensor tensor;
    uint64_t seal;
};

uint64_t digest_of(Shared shared, BoxCorner corner) {
    return digest(shared, corner.row, corner.head, corner.col);
}

BoxedTensor decode(const TensorMap &map, Shared shared, BoxCorner corner, Site site) {
    Encoded encoded;
    memcpy(&encoded, &map, sizeof encoded);
    if (encoded.seal != SEAL)
        refuse(site, "a tensor map that was never made");
    if (shared % 128 || corner.col * encoded.tensor.element_bytes % 16)
        refuse(site, "a misaligned box, at ", shared - SharedMemory::BASE, " and column ",
               corner.col);
    return encoded.tensor;
}

/* The bytes lo to hi - 1 of one row of a box that lie inside the tensor. */
struct Inside {
    const char *first;
    int lo, hi;
};

Inside inside(const BoxedTensor &t, BoxCorner corner, int down) {
    const int64_t row = (int64_t)corner.row + down, start = (int64_t)corner.col * t.element_bytes;
    const int64_t width = t.cols * t.element_bytes;
    if (row < 0 || row >= t.rows || corner.head < 0 || corner.head >= t.heads)
        return {};
    auto lo = (int)rc_clamp(-start, 0, BOX_BYTES), hi = (int)rc_clamp(width - start, 0, BOX_BYTES);
    return {(const char *)t.data + (row * t.heads + corner.head) * width + start + lo, lo, hi};
}

} // namespace

cudaError_t make_tensor_map(TensorMap *map, const BoxedTensor &t) {
    auto is_extent = [](int64_t count) { return count >= 1 && count <= (int64_t)1 << 32; };
    if (!is_extent(t.rows) || !is_extent(t.heads) || !is_extent(t.cols) || t.box_rows < 1 ||
        t.box_rows > 256 || (uintptr_t)t.data % 16 || t.cols * t.element_bytes % 16 ||
        (double)t.heads * (double)t.cols * t.element_bytes >= 0x1p40)
        return cudaErrorInvalidValue;
    const Encoded encoded = {t, SEAL};
    memcpy(map, &encoded, sizeof encoded);
    return cudaSuccess;
}

void load_box(Shared to, const TensorMap &map, BoxCorner from, Shared barrier, Site site) {
    if (!converge(*running, site, digest(digest_of(to, from), barrier)))
        return;
    Block &block = *running->block;
    const BoxedTensor tensor = decode(map, to, from, site);
    const auto landing = block.mbarriers.start_load(barrier, tensor.box_rows * BOX_BYTES, site);
    const Touch touch = {Touch::BOX_WRITE, (uint8_t)landing.barrier, Touch::WHOLE_WARP,
                         landing.phases};
    SharedMemory::Visit visit(block.shared.add(touch), site);
    for (int down = 0; down < tensor.box_rows; down++) {
        char row[BOX_BYTES] = {};
        if (Inside in = inside(tensor, from, down); in.lo < in.hi)
            memcpy(row + in.lo, reach_global(in.first, in.hi - in.lo, 16, Effect::READ, site),
                   in.hi - in.lo);
        for (int byte = 0; byte < BOX_BYTES; byte += 16)
            visit.write(swizzled(to + down * BOX_BYTES + byte), row + byte, 16);
    }
}

void add_box(const TensorMap &map, BoxCorner to, Shared from, Site site) {
    if (!converge(*running, site, digest_of(from, to)))
        return;
    Block &block = *running->block;
    const BoxedTensor tensor = decode(map, from, to, site);
    if (tensor.element_bytes != sizeof(float) || to.row < 0 || to.head < 0 || to.col < 0)
        refuse(site, "an add of a box that is not fp32, or that starts before the tensor");
    running->warp->box_reads.push_back(async_read());
    SharedMemory::Visit visit(running->warp->box_reads.back(), site);
    for (int down = 0; down < tensor.box_rows; down++) {
        float row[BOX_BYTES / 4];
        for (int byte = 0; byte < BOX_BYTES; byte += 16)
            memcpy(row + byte / 4, visit.read(swizzled(from + down * BOX_BYTES + byte), 16), 16);
        if (Inside in = inside(tensor, to, down); in.lo < in.hi) {
            reach_global(in.first, in.hi, 16, Effect::ADD, site);
            block.outcome.addends.insert(block.outcome.addends.end(), row, row + in.hi / 4);
        }
    }
}

void wait_boxes_read(Site site) {
    if (!converge(*running, site))
        return;
    Warp &warp = *running->warp;
    for (TouchId read : warp.box_reads)
        running->block->shared.end(read, warp.next_tick());
    warp.box_reads.clear();
    warp.tick();
}

} // namespace rc_model
