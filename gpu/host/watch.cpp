#include "gpu/host/watch.h"

#include <chrono>
#include <cstdlib>
#include <thread>

namespace RC_PLATFORM {
namespace {

constexpr double DEFAULT_SECONDS = 300, SECONDS_TO_REST = 5;

double now() {
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
}

/* Spins through short waits, and lengthens a long one by about a hundredth at most. */
void back_off(double waited) {
    if (waited < 0.01)
        std::this_thread::yield();
    else
        std::this_thread::sleep_for(std::chrono::microseconds(50));
}

rc_status poll_until(const Watch &watch, Poll poll, void *subject, const char *what,
                     rc_error *err) {
    RC_TRY(watch_check(&watch, err));
    for (double start = now();;) {
        double waited = now() - start;
        bool done = false;
        RC_TRY(poll(subject, &done, err));
        /* Also when done: a transfer that fails may still leave its stream. */
        if (watch.peers)
            RC_TRY(watch.peers->check(watch.peers, err));
        if (done)
            return RC_OK;
        if (waited > watch.seconds)
            return RC_FAIL(err, RC_TIMEOUT,
                           "gave up after %g s of waiting for %s; if no rank has stopped and the "
                           "work takes longer, raise RINGCHECK_GPU_TIMEOUT",
                           watch.seconds, what);
        back_off(waited);
    }
}

rc_status poll_stream(void *stream, bool *done, rc_error *err) {
    cudaError_t state = cudaStreamQuery((cudaStream_t)stream);
    *done = state == cudaSuccess;
    return state == cudaErrorNotReady ? RC_OK : cuda_status(state, "work on the GPU", err);
}

} // namespace

rc_status cuda_status(cudaError_t error, const char *call, rc_error *err) {
    if (error == cudaSuccess)
        return RC_OK;
    return RC_FAIL(err, error == cudaErrorMemoryAllocation ? RC_UNAVAILABLE : RC_FAILED,
                   "%s failed: %s", call, cudaGetErrorString(error));
}

rc_status watch_make(Watch *watch, rc_error *err) {
    *watch = {DEFAULT_SECONDS, nullptr, false};
    const char *text = getenv("RINGCHECK_GPU_TIMEOUT");
    if (!text || !*text)
        return RC_OK;
    char *end;
    watch->seconds = strtod(text, &end);
    if (*end || !(watch->seconds > 0))
        return RC_FAIL(err, RC_INVALID,
                       "RINGCHECK_GPU_TIMEOUT is \"%s\"; give a positive number of seconds", text);
    return RC_OK;
}

rc_status watch_note(Watch *watch, rc_status status) {
    if (status != RC_OK) {
        watch->failed = true;
        if (watch->peers)
            watch->peers->abort(watch->peers);
    }
    return status;
}

rc_status watch_check(const Watch *watch, rc_error *err) {
    if (watch->failed)
        return RC_FAIL(err, RC_FAILED, "the ring was aborted after an earlier failure");
    return RC_OK;
}

rc_status watch_until(Watch *watch, Poll poll, void *subject, const char *what, rc_error *err) {
    return watch_note(watch, poll_until(*watch, poll, subject, what, err));
}

rc_status watch_stream(Watch *watch, cudaStream_t stream, const char *what, rc_error *err) {
    return watch_until(watch, poll_stream, stream, what, err);
}

bool comes_to_rest(cudaStream_t stream) {
    Watch brief = {SECONDS_TO_REST, nullptr, false};
    rc_error ignored;
    return watch_stream(&brief, stream, "a stream", &ignored) != RC_TIMEOUT;
}

} // namespace RC_PLATFORM
