/* Warpgroup products, as the PTX manual describes them. Each warp works out its own 16 rows when
 * the product starts, and holds them back until the wait. */
#include "gpu/model/block.h"
#include "gpu/model/hopper.h"

#include <cstring>

namespace rc_model {
namespace {

using untyped::Multiplication;

/* The NaN that the sums hold while a product has them. */
constexpr uint32_t AWAY = 0x7fc0f11e;

struct Descriptor {
    Shared start;
    uint32_t leading, stride;
};

Descriptor decode(uint64_t bits, Site site) {
    constexpr uint64_t FIELDS = 0x00003fff3fff3fff, SWIZZLE_128 = (uint64_t)1 << 62;
    if ((bits & ~FIELDS) != SWIZZLE_128)
        refuse(site, "a descriptor with reserved bits, a base offset or another swizzle than 128");
    auto field = [&](int shift) { return (uint32_t)(bits >> shift & 0x3fff) << 4; };
    return {field(0), field(16), field(32)};
}

/* Reads rows or columns `first` to first + 7 of one step of a factor. The word for k and k + 1 of
 * the ith goes to to[k / 2 * pitch + i]. */
void gather(SharedMemory::Visit &visit, Descriptor d, Summed summed, int first, uint32_t *to,
            int pitch) {
    if (summed == ALONG_ROWS) {
        for (int i = 0; i < 8; i++)
            for (int k = 0; k < 16; k += 8) {
                Shared at = d.start + first / 8 * d.stride + 128 * i + 2 * k;
                const uint32_t *words = visit.read(swizzled(at), 16);
                for (int w = 0; w < 4; w++)
                    to[(k / 2 + w) * pitch + i] = words[w];
            }
        return;
    }
    for (int k = 0; k < 16; k += 2) {
        Shared at = d.start + first / 64 * d.leading + first % 64 * 2 + k / 8 * d.stride;
        Half even[8], odd[8];
        memcpy(even, visit.read(swizzled(at + 128 * (k % 8)), 16), 16);
        memcpy(odd, visit.read(swizzled(at + 128 * (k % 8 + 1)), 16), 16);
        for (int i = 0; i < 8; i++)
            to[k / 2 * pitch + i] = even[i] | (uint32_t)odd[i] << 16;
    }
}

void gather_left(SharedMemory::Visit &visit, const Multiplication &m, int step, Warp &warp,
                 Site site) {
    if (m.a.held) {
        for (int lane = 0; lane < WARP; lane++)
            warp.product.set_left(lane, warp.starting.held[lane][step]);
        return;
    }
    for (int down = 0; down < 16; down += 8)
        gather(visit, decode(m.a.described[step], site), m.a.summed, warp.index % 4 * 16 + down,
               &warp.product.a[0][down], 16);
}

/* Takes the sums from the lanes' registers, and leaves the results in the flight. */
void multiply_all(const Multiplication &m, Warp &warp, Flight &flight, Site site) {
    Product &p = warp.product;
    float sums[32][8][16]; /* as in Product, for each 8 columns */
    auto each_pair = [&](auto use) {
        for (int lane = 0; lane < WARP; lane++)
            for (int r = 0; r < 2; r++)
                for (int c = 0; c < m.across; c++) {
                    const int row = lane / 4 + 8 * r, col = lane % 4 * 2;
                    use(flight.sums[lane][r * m.across + c], sums[c][col][row],
                        sums[c][col + 1][row]);
                }
    };
    each_pair([&](Pair &pair, float &x, float &y) {
        x = m.adds ? pair.x : 0;
        y = m.adds ? pair.y : 0;
        pair = {float_of(AWAY), float_of(AWAY)};
    });
    SharedMemory::Visit left(flight.reads, site), right(flight.reads, site);
    for (int step = 0; step < m.steps; step++) {
        gather_left(left, m, step, warp, site);
        const Descriptor b = decode(m.b.described[step], site);
        for (int c = 0; c < m.across; c++) {
            gather(right, b, m.b.summed, 8 * c, p.b, 8);
            memcpy(p.c, sums[c], sizeof p.c);
            multiply(p, m.dtype, architecture());
            memcpy(sums[c], p.d, sizeof p.d);
        }
    }
    flight.results.reserve((size_t)WARP * 2 * m.across);
    each_pair([&](Pair &, float x, float y) { flight.results.push_back({x, y}); });
}

void land(const Flight &flight, Site site) {
    const size_t pairs = 2 * (size_t)flight.across, steps = flight.factor.size() / WARP;
    for (size_t lane = 0; lane < WARP; lane++) {
        bool intact = steps == 0 || memcmp(flight.held[lane], &flight.factor[lane * steps],
                                           steps * sizeof(Vector16)) == 0;
        for (size_t i = 0; i < pairs; i++) {
            Pair &pair = flight.sums[lane][i];
            intact = intact && bits_of(pair.x) == AWAY && bits_of(pair.y) == AWAY;
            pair = flight.results[lane * pairs + i];
        }
        if (!intact)
            refuse(site, "the registers of a product changed while it was in flight");
    }
    running->block->shared.end(flight.reads, running->warp->next_tick());
}

} // namespace

void untyped::start_product(const Multiplication &m, Site site) {
    Warp &warp = *running->warp;
    const int lane = running->index % WARP;
    warp.starting.sums[lane] = m.sums;
    warp.starting.held[lane] = m.a.held;
    uint64_t descriptors = 0;
    for (int step = 0; step < m.steps; step++)
        descriptors = digest(descriptors, m.a.held ? 0 : m.a.described[step], m.b.described[step]);
    if (!converge(*running, site, descriptors))
        return;
    meet_warpgroup(site, descriptors);
    for (const Flight &earlier : warp.flights)
        if (earlier.sums[lane] == m.sums)
            refuse(site, "a product into the sums of one that is in flight");
    Flight &flight = warp.flights.emplace_back(warp.starting);
    flight.across = m.across;
    flight.reads = async_read();
    for (int l = 0; m.a.held && l < WARP; l++)
        flight.factor.insert(flight.factor.end(), flight.held[l], flight.held[l] + m.steps);
    multiply_all(m, warp, flight, site);
}

void untyped::wait_products(int pending, std::initializer_list<const Pair *> ended, Site site) {
    Warp &warp = *running->warp;
    const int lane = running->index % WARP;
    if (!converge(*running, site))
        return;
    size_t landed = 0;
    for (; (int)warp.flights.size() > pending; warp.flights.pop_front(), landed++) {
        if (std::find(ended.begin(), ended.end(), warp.flights.front().sums[lane]) == ended.end())
            refuse(site, "a wait ends a product whose sums it does not name");
        land(warp.flights.front(), site);
    }
    if (landed != ended.size())
        refuse(site, "a wait names sums whose product it does not end");
}

} // namespace rc_model
