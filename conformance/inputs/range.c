#include "conformance/inputs/range.h"

#include "conformance/inputs/draw.h"
#include "conformance/inputs/probe.h"

#include <math.h>

double rc_range_factor(const rc_case *c, rc_kind kind, rc_tensor input) {
    static const double factors[RC_ALL_KINDS][RC_OUT] = {
        [RC_GRADED] = {[RC_Q] = 0x1p-17, [RC_K] = 0x1p17, [RC_V] = 0x1p26, [RC_DOUT] = 0x1p20},
        [RC_EXTREME] = {[RC_Q] = 0x1p13, [RC_K] = 0x1p-13, [RC_V] = 0x1p14, [RC_DOUT] = 0x1p-46},
    };
    return rc_kind_has_classes(kind) && c->dtype != RC_FP16 ? factors[kind][input] : 1;
}

/* dk sums dP times q over a key's queries, with random signs, and may take the scale last. It is
 * the same for every part of a case, so it goes by what q and k can be and not by what they are.
 */
static double dout_factor_in_fp16(const rc_case *c, rc_kind kind) {
    const double largest_score = kind == RC_EXTREME ? 1024 : 4;
    int64_t queries = 1, group = c->heads / c->kv_heads;
    for (int64_t s = 0; s < c->sequences; s++)
        queries = rc_max(queries, c->lengths[s]);
    double scale = c->scale != 0 ? fabs(c->scale) : 1;
    double largest = 4 * sqrt(largest_score * fmax(scale, 1 / scale));
    double sum = largest * RC_PROBE_V * sqrt((double)(rc_case_v_head_dim(c) * queries * group));
    return ldexp(1, ilogb(fmin(0x1p15 / sum, 1)));
}

void rc_range_spread(const rc_case *c, rc_kind kind, const rc_tensors *whole) {
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++) {
        bool shrinks = c->dtype == RC_FP16 && t == RC_DOUT;
        double factor = shrinks ? dout_factor_in_fp16(c, kind) : rc_range_factor(c, kind, t);
        int64_t rows = factor != 1 ? rc_tensor_rows(whole, t) : 0,
                count = rc_tensor_heads(c, t) * rc_tensor_channels(c, t);
#pragma omp parallel for if (rows * count > RC_PARALLEL_ELEMENTS)
        for (int64_t token = 0; token < rows; token++) {
            double *values = rc_tensor_at(c, whole, t, token, 0);
            for (int64_t i = 0; i < count; i++)
                values[i] *= factor;
            if (shrinks)
                rc_dtype_round(c->dtype, values, count);
        }
    }
}
