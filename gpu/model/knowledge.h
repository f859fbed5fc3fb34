/* What a warp knows to have happened in its block: a vector clock, which grows at each barrier. */
#ifndef RC_GPU_MODEL_KNOWLEDGE_H
#define RC_GPU_MODEL_KNOWLEDGE_H

#include "gpu/values.h"

#include <algorithm>

namespace rc_model {
using namespace rc_gpu;

constexpr int MAX_THREADS = 1024, MAX_WARPS = MAX_THREADS / WARP, MAX_MBARRIERS = 64;

struct Knowledge {
    /* A warp ticks whenever its lanes meet to order memory. `fenced` is its tick at its last proxy
     * fence. */
    uint32_t ticks[MAX_WARPS], fenced[MAX_WARPS];
    uint32_t phases[MAX_MBARRIERS]; /* that have ended */

    void join(const Knowledge &other) {
        for (int w = 0; w < MAX_WARPS; w++) {
            ticks[w] = std::max(ticks[w], other.ticks[w]);
            fenced[w] = std::max(fenced[w], other.fenced[w]);
        }
        for (int b = 0; b < MAX_MBARRIERS; b++)
            phases[b] = std::max(phases[b], other.phases[b]);
    }
};

} // namespace rc_model

#endif
