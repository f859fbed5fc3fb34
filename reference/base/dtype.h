/* The four element types, and conversion between them. */
#ifndef RC_BASE_DTYPE_H
#define RC_BASE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { RC_BF16, RC_FP16, RC_FP32, RC_FP64, RC_DTYPES } rc_dtype;

extern const char *const rc_dtype_names[RC_DTYPES];

size_t rc_dtype_size(rc_dtype dtype);

/* The type of scores, lse and running sums: fp64 for fp64, else fp32. */
rc_dtype rc_dtype_wide(rc_dtype dtype);

/* The largest relative error of one rounding to nearest. */
double rc_dtype_roundoff(rc_dtype dtype);

/* Converts `count` aligned elements, rounding once, to nearest even. */
void rc_dtype_convert(void *to, rc_dtype to_type, const void *from, rc_dtype from_type,
                      int64_t count);

/* Rounds values in place to those that `dtype` holds. */
void rc_dtype_round(rc_dtype dtype, double *values, int64_t count);
void rc_dtype_round_floats(rc_dtype dtype, float *values, int64_t count);
double rc_dtype_rounded(rc_dtype dtype, double value);

/* To the 11 significant bits of TF32: to nearest with ties away from 0, or toward 0. */
double rc_tf32_rounded(double value, bool truncates);

#endif
