/* The ring's device seam on one GPU: its memory, and one stream for all kernels and copies. */
#ifndef RC_GPU_HOST_DEVICE_H
#define RC_GPU_HOST_DEVICE_H

#include "gpu/host/watch.h"

namespace RC_PLATFORM {

struct Device : rc_device {
    int gpu;
    int shared_limit; /* bytes that one block may have */
    cudaStream_t stream;
    Watch *watch;
    rc_pool pool;
    struct Buffer *newest;
};

/* Borrows the watch. Close the device even if this fails. */
rc_status device_open(Device *device, int gpu, Watch *watch, rc_error *err);

/* Makes its GPU the calling thread's current one. */
rc_status device_select(const Device *device, rc_error *err);

/* Waits for all that it has been given. */
rc_status device_finish(const Device *device, rc_error *err);

/* Also takes a device of all zeros. A GPU that will not stop keeps its memory. */
void device_close(Device *device);

} // namespace RC_PLATFORM

#endif
