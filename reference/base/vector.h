/* Loops that use the widest vectors of the machine they run on. */
#ifndef RC_BASE_VECTOR_H
#define RC_BASE_VECTOR_H

#include <stdint.h>

/* Compiles a function once per vector width; the loader picks one. Only for static functions that
 * hold no OpenMP region. */
#if defined(__x86_64__) && !defined(__clang__)
#define RC_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define RC_VECTORISED
#endif

double rc_vector_dot(const double *a, const double *b, int64_t count);

/* sum = kept sum + weight x */
void rc_vector_blend(double *sum, double kept, double weight, const double *x, int64_t count);

/* y = exp(x), for x <= 0; y may be x. Results below 1e-130 (1e-31 in fp32) become 0, which keeps
 * later products clear of slow subnormal numbers. -inf gives 0. */
void rc_vector_exp_f64(double *y, const double *x, int64_t count);
void rc_vector_exp_f32(float *y, const float *x, int64_t count);

/* x = cap tanh(x / cap), and `cap_derivative` its derivative. */
void rc_vector_cap_f64(double *x, double *cap_derivative, double cap, int64_t count);
void rc_vector_cap_f32(float *x, float *cap_derivative, float cap, int64_t count);

#endif
