#include "reference/vector.h"

#include <math.h>

/* glibc declares libmvec's vector forms only under -ffast-math. */
#if defined(RC_HAVE_LIBMVEC) && !defined(__clang__)
__attribute__((simd("notinbranch"))) double exp(double);
__attribute__((simd("notinbranch"))) float expf(float);
#endif

/* Arguments are raised to the cutoff, since one lane that underflows sends libmvec down a scalar
 * path. A NaN passes both tests and stays NaN. */

RC_VECTORISED static void exp_f64(double *y, const double *x, int64_t count) {
    const double cutoff = -300, flushed = 1e-130;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i] < cutoff ? cutoff : x[i];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        double power = exp(y[i]);
        y[i] = power < flushed ? 0 : power;
    }
}

RC_VECTORISED static void exp_f32(float *y, const float *x, int64_t count) {
    const float cutoff = -72, flushed = 1e-31F;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i] < cutoff ? cutoff : x[i];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float power = expf(y[i]);
        y[i] = power < flushed ? 0 : power;
    }
}

void rc_vector_exp_f64(double *y, const double *x, int64_t count) {
    exp_f64(y, x, count);
}

void rc_vector_exp_f32(float *y, const float *x, int64_t count) {
    exp_f32(y, x, count);
}
