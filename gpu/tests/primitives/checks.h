/* What the two files of known answers share. */
#ifndef RC_GPU_TESTS_PRIMITIVES_CHECKS_H
#define RC_GPU_TESTS_PRIMITIVES_CHECKS_H

#include "gpu/host/device.h"

#include <cstdio>

namespace RC_PLATFORM {

inline uint32_t bits(double x) {
    return __builtin_bit_cast(uint32_t, (float)x);
}

inline uint32_t half_of(double x, rc_dtype dtype) {
    uint16_t half;
    rc_dtype_convert(&half, dtype, &x, RC_FP64, 1);
    return half;
}

/* Calls check(device, err) on a fresh device, and prints a line. Returns 1 if it fails. */
template <typename Check>
int report(const char *name, Check check) {
    rc_error err;
    Watch watch;
    Device device = {};
    const bool passes = watch_make(&watch, &err) == RC_OK &&
                        device_open(&device, 0, RC_MMA, &watch, &err) == RC_OK &&
                        check(&device, &err) == RC_OK;
    device_close(&device);
    printf("%s %s%s%s\n", passes ? "PASS" : "FAIL", name, passes ? "" : ": ",
           passes ? "" : err.message);
    fflush(stdout); /* the next one may hang */
    return !passes;
}

/* For an sm_90 GPU. */
int check_hopper_primitives();

} // namespace RC_PLATFORM

#endif
