#include "reference/exact/attention.h"

#include <inttypes.h>
#include <math.h>

/* Products of three such values, times the scale and the number of terms, stay finite in fp64. */
static const double largest_input = 1e90;

/* `count` if there is none. */
static int64_t first_too_large(const double *values, int64_t count) {
    int64_t i = 0;
    while (i < count && fabs(values[i]) <= largest_input)
        i++;
    return i;
}

rc_status rc_exact_check_inputs(const rc_case *c, const rc_tensors *t, rc_error *err) {
    for (rc_tensor tensor = RC_Q; tensor < RC_OUT; tensor++) {
        const double *values = t->data[tensor];
        int64_t dim = rc_tensor_channels(c, tensor), heads = rc_tensor_heads(c, tensor);
        int64_t count = rc_tensor_rows(t, tensor) * heads * dim;
        int64_t i = values ? first_too_large(values, count) : count;
        if (i < count && rc_tensor_is_per_head(tensor))
            return RC_FAIL(err, RC_INVALID,
                           "%s holds %g at head %" PRId64 "; inputs must be finite and below %g",
                           rc_tensor_table[tensor].name, values[i], i, largest_input);
        if (i < count)
            return RC_FAIL(err, RC_INVALID,
                           "%s holds %g at token %" PRId64 ", head %" PRId64 ", dim %" PRId64
                           "; inputs must be finite and below %g",
                           rc_tensor_table[tensor].name, values[i], i / dim / heads,
                           i / dim % heads, i % dim, largest_input);
    }
    return RC_OK;
}
