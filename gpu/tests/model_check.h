/* What the tests of the model share. */
#ifndef RC_GPU_TESTS_MODEL_CHECK_H
#define RC_GPU_TESTS_MODEL_CHECK_H

#include "gpu/platform.h"

#include <string>
#include <vector>

extern "C" {
#include "reference/tests/check.h"
}

namespace rc_model {

/* A scenario runs in a sound form and with one mistake, on a fresh machine with this stream. */
template <typename Scenario>
std::string refusal_of(Scenario scenario, bool sound, uint64_t seed) {
    cudaStream_t stream;
    power_on(seed);
    cudaSetDevice(0);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    scenario(sound, stream);
    cudaSetDevice(0);
    cudaError_t state = cudaStreamQuery(stream);
    std::string refusal = state == cudaSuccess ? "" : cudaGetErrorString(state);
    cudaStreamDestroy(stream);
    return refusal;
}

/* Whatever order the seed picks, the mistake is refused and the sound form is not. */
template <typename Scenario>
void require_refusal(Scenario scenario, const char *words) {
    for (uint64_t seed = 0; seed < 12; seed++) {
        std::string sound = refusal_of(scenario, true, seed);
        std::string broken = refusal_of(scenario, false, seed);
        require(sound.empty(), "the sound form: %s", sound.c_str());
        require_text(broken.c_str(), words);
        require(broken == refusal_of(scenario, false, seed), "no replay of: %s", broken.c_str());
    }
}

inline char *allocate(size_t bytes) {
    void *memory;
    require(cudaMalloc(&memory, bytes) == cudaSuccess, "out of memory");
    return (char *)memory;
}

} // namespace rc_model

#endif
