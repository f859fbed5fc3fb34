#include "gpu/model/machine.h"

#include "gpu/model/text.h"

namespace rc_model {
namespace {

constexpr Specs CHIPS[CHIP_KINDS] = {{90, 227 * 1024}, {80, 163 * 1024}, {86, 99 * 1024}};

std::mutex &the_lock() {
    static std::mutex lock;
    return lock;
}

Machine &the_machine() {
    static Machine machine(0);
    return machine;
}

int &current_gpu() {
    thread_local int gpu = 0;
    return gpu;
}

bool has_run(const Machine &m, const Clock &past) {
    for (size_t stream = 0; stream < past.ticks.size(); stream++)
        if (m.finished.of(stream) < past.ticks[stream])
            return false;
    return true;
}

/* Runs one operation that can run, if there is any. */
bool step(Machine &m) {
    m.waiting.clear();
    for (int index : m.random.order((int)m.streams.size())) {
        std::deque<Operation> &queue = m.streams[index].queue;
        if (!queue.empty() && has_run(m, queue.front().past) && queue.front().run(queue.front())) {
            m.finished.raise(index, queue.front().tick);
            queue.pop_front();
            return true;
        }
    }
    return false;
}

} // namespace

Machine::Machine(uint64_t seed) : chip(CHIPS[seed % CHIP_KINDS]), random{seed} {}

cudaError_t Machine::status() const {
    return refusal.empty() ? cudaSuccess : cudaErrorRefused;
}

cudaError_t Machine::refuse(const std::string &why) {
    if (refusal.empty() && !why.empty())
        refusal = "the model refuses: " + why;
    return status();
}

cudaError_t Machine::check(const Stream *stream, int gpu) {
    if (!stream || !stream->open)
        return refuse("work for the default stream or a destroyed one");
    if (stream->gpu != gpu)
        return refuse(text("work for GPU ", gpu, " on a stream of GPU ", stream->gpu));
    return status();
}

void Machine::enqueue(Stream &stream, const char *name,
                      std::function<bool(const Operation &)> run) {
    stream.past.join(host);
    uint64_t tick = stream.past.of(stream.index) + 1;
    stream.queue.push_back({name, stream.gpu, stream.index, tick, stream.past, std::move(run)});
    stream.past.raise(stream.index, tick);
}

char *Machine::use(const Operation &operation, const void *address, size_t bytes, bool writes) {
    Address at = Address::of(address);
    if (refuse(memory.use(operation, at, bytes, writes)))
        return nullptr;
    return memory.find(operation.gpu, at, bytes);
}

cudaError_t Machine::run_until(const Clock &past) {
    while (!status() && !has_run(*this, past)) {
        if (step(*this))
            continue;
        /* Two passes, as a transfer can be met by a peer that the first pass reaches later. */
        if (step(*this))
            continue;
        for (const Waiting &end : waiting)
            if (!end.peer_is_local)
                return status() ? status() : cudaErrorNotReady;
        return refuse(text("a hang: nothing can run, and ", waiting.at(0).description));
    }
    host.join(past);
    return status();
}

Call::Call() : lock(the_lock()), machine(the_machine()), gpu(current_gpu()) {}

void power_on(uint64_t seed) {
    Call call;
    for (const Stream &stream : call.machine.streams)
        if (stream.open)
            return;
    call.machine = Machine(seed);
}

} // namespace rc_model
