/* The ring's device seam on one GPU: its memory, and one stream for all kernels and copies. */
#ifndef RC_GPU_HOST_DEVICE_H
#define RC_GPU_HOST_DEVICE_H

#include "gpu/host/watch.h"
#include "gpu/kernels/kernels.h"

namespace RC_PLATFORM {

/* In place of a family: the fastest that the GPU runs and that takes the case. */
constexpr rc_family FASTEST = RC_FAMILIES;

struct Device : rc_device {
    int gpu;
    rc_family family;
    Chip chip;
    cudaStream_t stream;
    Watch *watch;
    rc_pool pool;
    struct Buffer *newest;

    bool borrows; /* the stream and the memory of `loan` */
    rc_loan loan;
    size_t bytes_taken;
};

/* Replaces FASTEST. RC_UNAVAILABLE if the GPU lacks the family. */
rc_status settle_family(rc_family *family, int gpu, rc_error *err);

/* Borrows the watch. Close the device even if this fails. */
rc_status device_open(Device *device, int gpu, rc_family family, Watch *watch, rc_error *err);

/* The same on the current GPU, with the loan's stream and memory. */
rc_status device_borrow(Device *device, const rc_loan &loan, Watch *watch, rc_error *err);

/* One that only counts in `bytes_taken` what a borrowing device would take. */
rc_status device_for_measuring(Device *device, rc_error *err);

/* Persistent kernels would hold every SM until they end, and a transfer needs some to run on. Keeps
 * those free from now on, and returns how many: 0 if the device has no such kernels. */
int device_spare_sms(Device *device);

/* Makes its GPU the calling thread's current one. A borrowing device only checks that it is. */
rc_status device_select(const Device *device, rc_error *err);

/* Waits for all that it has been given. */
rc_status device_finish(const Device *device, rc_error *err);

/* Also takes a device of all zeros. A GPU that will not stop keeps its memory. */
void device_close(Device *device);

} // namespace RC_PLATFORM

#endif
