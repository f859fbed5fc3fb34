/* Communicators, and how their sends meet their receives. */
#ifndef RC_GPU_MODEL_TRANSFERS_H
#define RC_GPU_MODEL_TRANSFERS_H

#include "gpu/model/machine.h"
#include "gpu/model/nccl.h"

#include <tuple>

namespace rc_model {

/* One end of a transfer. */
struct End {
    bool sends, collective;
    int peer;
    const void *address;
    size_t bytes;
    char *data = nullptr; /* the host's copy, once the end has reached the head of its stream */
    bool met = false;
};

struct Clique;

struct Comm {
    std::shared_ptr<Clique> clique;
    int rank, gpu;
    uint64_t process;
    bool busy = true; /* a call is in progress */
    bool finalized = false, gone = false, lost_peer = false;

    /* The latest group's, until they are enqueued. */
    std::vector<End> posted;
    Stream *stream = nullptr;
};

/* The communicators that share an id. */
struct Clique {
    std::vector<std::weak_ptr<Comm>> members;
    size_t joined = 0;

    /* Ends that wait for their partner, oldest first, by sender, receiver and being collective. */
    std::map<std::tuple<int, int, bool>, std::deque<std::shared_ptr<End>>> unmet;
};

/* Moves the communicator's posted ends onto their stream, as one operation. */
void enqueue_transfers(Machine &machine, const std::shared_ptr<Comm> &comm);

} // namespace rc_model

#endif
