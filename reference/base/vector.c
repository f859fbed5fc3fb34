#include "reference/base/vector.h"

#include <math.h>

/* glibc declares libmvec's vector forms only under -ffast-math. */
#if defined(RC_HAVE_LIBMVEC) && !defined(__clang__)
__attribute__((simd("notinbranch"))) double exp(double);
__attribute__((simd("notinbranch"))) float expf(float);
#endif

#if defined(RC_HAVE_LIBMVEC_TANH) && !defined(__clang__)
__attribute__((simd("notinbranch"))) double tanh(double);
__attribute__((simd("notinbranch"))) float tanhf(float);
#endif

/* Arguments are raised to `lowest`, since one lane that underflows sends libmvec down a scalar
 * path. Were it a constant, GCC would fold exp(lowest) and pass such lanes on as they are. A NaN
 * fails both tests and stays NaN. */

RC_VECTORISED static void exp_f64(double *y, const double *x, int64_t count, double lowest) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        double power = exp(x[i] < lowest ? lowest : x[i]);
        y[i] = power < 1e-130 ? 0 : power;
    }
}

RC_VECTORISED static void exp_f32(float *y, const float *x, int64_t count, float lowest) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float power = expf(x[i] < lowest ? lowest : x[i]);
        y[i] = power < 1e-31F ? 0 : power;
    }
}

void rc_vector_exp_f64(double *y, const double *x, int64_t count) {
    exp_f64(y, x, count, -300);
}

void rc_vector_exp_f32(float *y, const float *x, int64_t count) {
    exp_f32(y, x, count, -72);
}

RC_VECTORISED static void cap_f64(double *x, double *cap_derivative, double cap, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        double t = tanh(x[i] / cap);
        x[i] = cap * t;
        cap_derivative[i] = (1 - t) * (1 + t);
    }
}

void rc_vector_cap_f64(double *x, double *cap_derivative, double cap, int64_t count) {
    cap_f64(x, cap_derivative, cap, count);
}

RC_VECTORISED static void cap_f32(float *x, float *cap_derivative, float cap, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float t = tanhf(x[i] / cap);
        x[i] = cap * t;
        cap_derivative[i] = (1 - t) * (1 + t);
    }
}

void rc_vector_cap_f32(float *x, float *cap_derivative, float cap, int64_t count) {
    cap_f32(x, cap_derivative, cap, count);
}

RC_VECTORISED static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

double rc_vector_dot(const double *a, const double *b, int64_t count) {
    return dot(a, b, count);
}

RC_VECTORISED static void blend(double *sum, double kept, double weight, const double *x,
                                int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sum[i] = kept * sum[i] + weight * x[i];
}

void rc_vector_blend(double *sum, double kept, double weight, const double *x, int64_t count) {
    blend(sum, kept, weight, x, count);
}
