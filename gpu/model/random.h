/* The model's seeded choices, the same with every standard library. */
#ifndef RC_GPU_MODEL_RANDOM_H
#define RC_GPU_MODEL_RANDOM_H

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace rc_model {

/* A linear congruential generator with Knuth's constants, read from its high bits. */
struct Random {
    uint64_t state;

    uint32_t next() {
        state = state * 6364136223846793005U + 1442695040888963407U;
        return (uint32_t)(state >> 32);
    }

    int below(size_t limit) {
        return (int)(next() * limit >> 32);
    }

    /* 0 to count - 1, shuffled. */
    std::vector<int> order(int count) {
        std::vector<int> indices(count);
        std::iota(indices.begin(), indices.end(), 0);
        for (int i = count - 1; i > 0; i--)
            std::swap(indices[i], indices[below(i + 1)]);
        return indices;
    }
};

} // namespace rc_model

#endif
