/* The modelled machine. Like the CUDA runtime that it stands for, there is one per process. */
#ifndef RC_GPU_MODEL_MACHINE_H
#define RC_GPU_MODEL_MACHINE_H

#include "gpu/model/memory.h"
#include "gpu/model/random.h"
#include "gpu/model/runtime.h"

#include <map>
#include <mutex>

namespace rc_model {

constexpr int GPUS = 16;

/* Few, so that each block of a persistent kernel takes several tasks. */
constexpr int SMS = 4;

struct Specs {
    int architecture, shared_limit;
};

/* One end of a transfer that has reached the head of its stream and waits for the other. */
struct Waiting {
    std::string description;
    bool peer_is_local; /* so the host, which is itself waiting, would have to post it */
};

struct Machine {
    Specs chip;
    Random random;
    std::string refusal; /* the first; nothing runs after it */
    Memory memory;
    std::deque<Stream> streams;
    std::deque<Event> events;
    Clock finished; /* what has run */
    Clock host;     /* what the host has seen to have run */
    std::vector<Waiting> waiting;
    std::map<std::pair<int, const void *>, int> shared_allowed; /* by GPU and kernel */

    explicit Machine(uint64_t seed);

    cudaError_t status() const;

    /* Does nothing if `why` is empty. Returns the status. */
    cudaError_t refuse(const std::string &why);

    /* Refuses a stream that is closed or not on this GPU. */
    cudaError_t check(const Stream *stream, int gpu);

    void enqueue(Stream &stream, const char *name, std::function<bool(const Operation &)> run);

    /* The host's copy of bytes that the operation uses, or NULL after a refusal. */
    char *use(const Operation &operation, const void *address, size_t bytes, bool writes);

    /* Runs work, on any stream, until all of `past` has run, and lets the host know. */
    cudaError_t run_until(const Clock &past);
};

/* Holds the machine for one call from the host. */
class Call {
    std::lock_guard<std::mutex> lock;

  public:
    Machine &machine;
    int &gpu; /* the calling thread's current one */

    Call();
};

} // namespace rc_model

#endif
