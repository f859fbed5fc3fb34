#include "reference/exact/sliding.h"

#include "reference/base/vector.h"

#include <string.h>

void rc_sliding_sum_clear(rc_sliding_sum *sum, int64_t count) {
    memset(sum->sum, 0, count * sizeof(double));
    memset(sum->lost, 0, count * sizeof(double));
}

RC_VECTORISED static void add(rc_sliding_sum *to, double factor, const double *x, int64_t count) {
#pragma omp simd
    for (int64_t c = 0; c < count; c++) {
        double term = factor * x[c], sum = to->sum[c] + term, taken = sum - to->sum[c];
        to->lost[c] += (to->sum[c] - (sum - taken)) + (term - taken);
        to->sum[c] = sum;
    }
}

void rc_sliding_sum_add(rc_sliding_sum *to, double factor, const double *x, int64_t count) {
    add(to, factor, x, count);
}

void rc_slider_move(rc_slider *slider, rc_band to, bool first) {
    rc_band *band = &slider->band;
    if (first || to.lo >= band->hi) {
        *band = (rc_band){to.lo, to.lo};
        slider->clear(slider->context);
    }
    while (band->lo < to.lo)
        slider->add(slider->context, band->lo++, -1);
    while (band->hi < to.hi)
        slider->add(slider->context, band->hi++, 1);
}
