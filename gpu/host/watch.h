/* How the host waits for a GPU or a peer: by polling, so that every wait has a deadline. */
#ifndef RC_GPU_HOST_WATCH_H
#define RC_GPU_HOST_WATCH_H

#include "gpu/platform.h"

/* Returns from the calling function, with a message in `err`, if a CUDA call fails. */
#define RC_TRY_CUDA(call) RC_TRY(cuda_status(call, #call, err))

namespace RC_PLATFORM {

rc_status cuda_status(cudaError_t error, const char *call, rc_error *err);

/* What can fail while the host waits for something else. */
struct Peers {
    rc_status (*check)(Peers *peers, rc_error *err);

    /* Releases the GPUs from their transfers. May be called again. */
    void (*abort)(Peers *peers);
};

/* One per cluster. */
struct Watch {
    double seconds; /* that one wait may take */
    Peers *peers;   /* may be NULL */
    bool failed;    /* for good: an aborted transfer ends as if it had arrived */
};

/* Reads the deadline from the environment. */
rc_status watch_make(Watch *watch, rc_error *err);

/* Passes the status on. If it is a failure, aborts the peers and fails every later wait. */
rc_status watch_note(Watch *watch, rc_status status);

/* Fails if a failure has been noted. */
rc_status watch_check(const Watch *watch, rc_error *err);

using Poll = rc_status (*)(void *subject, bool *done, rc_error *err);

/* Polls until the subject is done. `what` names it in a message. */
rc_status watch_until(Watch *watch, Poll poll, void *subject, const char *what, rc_error *err);

rc_status watch_stream(Watch *watch, cudaStream_t stream, const char *what, rc_error *err);

/* After a failure too: whether the stream soon stops running, so that freeing cannot block. */
bool comes_to_rest(cudaStream_t stream);

} // namespace RC_PLATFORM

#endif
