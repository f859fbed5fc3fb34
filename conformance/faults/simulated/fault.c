#include "conformance/faults/simulated/fault.h"

#include <math.h>

static bool covers(rc_band band, int64_t index) {
    return band.hi == 0 || (band.lo <= index && index < band.hi);
}

bool rc_kernel_fault_strikes(const rc_kernel_fault *f, rc_quantity quantity, const rc_site *site,
                             bool of_key) {
    return f->quantity == quantity && (!f->kernels || f->kernels & site->kernels) &&
           covers(f->ranks, site->rank) && covers(f->steps, site->step) &&
           covers(f->heads, site->head) && covers(f->rows, site->row) &&
           (!of_key || covers(f->key_rows, site->key_row));
}

bool rc_kernel_fault_has_channel(const rc_kernel_fault *fault, int64_t channel) {
    return covers(fault->channels, channel);
}

float rc_kernel_fault_change(const rc_kernel_fault *fault, float value) {
    float by = (float)fault->by;
    switch (fault->change) {
    case RC_TIMES:
        return value * by;
    case RC_PLUS:
        return value + by;
    case RC_SET_TO:
        return by;
    case RC_AT_LEAST:
        return fmaxf(value, by);
    case RC_BELOW_IS_0:
        return fabsf(value) < by ? 0 : value;
    case RC_BELOW_IS_INFINITE:
        return value < by ? INFINITY : value;
    case RC_ROUNDED_TO:
        return (float)rc_dtype_rounded((rc_dtype)fault->by, value);
    default:
        return value;
    }
}
