#include "conformance/inputs/offset.h"

#include <math.h>
#include <stdlib.h>

enum { SIGNIFICANDS = 128 }; /* those of bf16, which every type holds */

static const double largest_q = 0x1p14;

static double scale_or_1(const rc_case *c) {
    return c->scale != 0 ? c->scale : 1;
}

double rc_offset_folding_error(const rc_case *c, double x, int which) {
    double factor = scale_or_1(c) * (which == 0 ? 1 : M_LOG2E), folded = x * factor;
    return (c->dtype == RC_FP32 ? rc_tf32_rounded(folded, true)
                                : rc_dtype_rounded(c->dtype, folded)) /
               factor -
           x;
}

static double in_type(const rc_case *c, double q) {
    return rc_dtype_rounded(c->dtype,
                            rc_dtype_rounded(RC_BF16, fmax(fmin(q, largest_q), -largest_q)));
}

double rc_offset_q_for(const rc_case *c, double score, double k) {
    return in_type(c, score / (scale_or_1(c) * k));
}

double rc_offset_k_for(const rc_case *c, double score) {
    return ldexp(1, ilogb(fmin(fmax(sqrt(score / fabs(scale_or_1(c))), 0x1p-10), 0x1p10)));
}

static double significand_of(int index) {
    return 1 + (double)index / SIGNIFICANDS;
}

/* A whole number, so that every machine makes the same choice. */
static int64_t folding_error(const rc_case *c, double x, int which) {
    double unit = ldexp(1, -ilogb(scale_or_1(c)));
    return llround(0x1p30 * x * rc_offset_folding_error(c, x * unit, which) / unit);
}

/* With two channels, one's error can undo the other's. */
static void choose_significands(const rc_case *c, int channels, double chosen[RC_OFFSET_CHANNELS]) {
    int64_t errors[SIGNIFICANDS][RC_FOLDED_FACTORS], least = INT64_MAX;
    for (int i = 0; i < SIGNIFICANDS; i++)
        for (int which = 0; which < RC_FOLDED_FACTORS; which++)
            errors[i][which] = folding_error(c, significand_of(i), which);
    for (int i = 0; i < SIGNIFICANDS; i++)
        for (int j = i; j < (channels > 1 ? SIGNIFICANDS : i + 1); j++) {
            int64_t error = llabs(errors[i][0] + errors[j][0]) + llabs(errors[i][1] + errors[j][1]);
            if (error < least) {
                least = error;
                chosen[0] = significand_of(i);
                chosen[1] = channels > 1 ? significand_of(j) : 0;
            }
        }
}

rc_offset rc_offset_make(const rc_case *c, double least, int channels) {
    double x[RC_OFFSET_CHANNELS] = {0};
    choose_significands(c, channels, x);
    rc_offset offset = {.k_unit = rc_offset_k_for(c, least / 4)};
    double per_q = fabs(scale_or_1(c)) * offset.k_unit / 2 * (x[0] * x[0] + x[1] * x[1]);
    double q_unit = copysign(ldexp(2, ilogb(least / per_q)), scale_or_1(c));
    for (int i = 0; i < channels; i++) {
        offset.q[i] = in_type(c, q_unit * x[i]);
        offset.k[i] = offset.k_unit / 2 * x[i];
        offset.size += c->scale * offset.q[i] * offset.k[i];
    }
    return offset;
}
