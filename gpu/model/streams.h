/* Streams, and what is known to happen before what. Order is decided as work is enqueued, so a
 * missing event is found whichever way the streams happen to run. */
#ifndef RC_GPU_MODEL_STREAMS_H
#define RC_GPU_MODEL_STREAMS_H

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

namespace rc_model {

/* For each stream, how many of its operations lie in the past. */
struct Clock {
    std::vector<uint64_t> ticks;

    uint64_t of(size_t stream) const {
        return stream < ticks.size() ? ticks[stream] : 0;
    }

    void raise(size_t stream, uint64_t tick) {
        ticks.resize(std::max(ticks.size(), stream + 1));
        ticks[stream] = std::max(ticks[stream], tick);
    }

    void join(const Clock &other) {
        for (size_t stream = 0; stream < other.ticks.size(); stream++)
            raise(stream, other.ticks[stream]);
    }
};

struct Operation {
    const char *name;
    int gpu;
    size_t stream;
    uint64_t tick; /* its place in the stream, from 1 */
    Clock past;

    /* Called once the past has run. False if it must wait for a peer and be called again. */
    std::function<bool(const Operation &)> run;
};

struct Stream {
    int gpu;
    size_t index;
    bool open;
    Clock past; /* of the next operation */
    std::deque<Operation> queue;
};

struct Event {
    int gpu;
    Clock past;
};

} // namespace rc_model

#endif
