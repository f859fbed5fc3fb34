#include "reference/base/dtype.h"

#include "reference/base/integer.h"
#include "reference/base/vector.h"

#include <math.h>
#include <string.h>

const char *const rc_dtype_names[RC_DTYPES] = {"bf16", "fp16", "fp32", "fp64"};

size_t rc_dtype_size(rc_dtype dtype) {
    return dtype == RC_FP64 ? 8 : dtype == RC_FP32 ? 4 : 2;
}

rc_dtype rc_dtype_wide(rc_dtype dtype) {
    return dtype == RC_FP64 ? RC_FP64 : RC_FP32;
}

double rc_dtype_roundoff(rc_dtype dtype) {
    static const double roundoff[RC_DTYPES] = {0x1p-8, 0x1p-11, 0x1p-24, 0x1p-53};
    return roundoff[dtype];
}

static inline uint32_t bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* bits >> shift, rounded to nearest even. */
static inline uint32_t round_off(uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

/* The difference between the exponent biases of fp32 and fp16, in place in an fp32. */
static const uint32_t rebias = (127 - 15) << 23;

static inline float from_fp16(uint16_t half) {
    uint32_t size = half & 0x7FFFU;
    uint32_t subnormal = bits_of((float)(int32_t)size * 0x1p-24F);
    uint32_t normal = (size << 13) + (size >= 0x7C00 ? 2 * rebias : rebias);
    return float_of((size < 0x400 ? subnormal : normal) | (half & 0x8000U) << 16);
}

static inline uint16_t to_fp16(float x) {
    float size = fabsf(x);
    /* Floats just above 0.5 are spaced like fp16's subnormals, so the addition rounds for us. */
    uint32_t subnormal = bits_of(size + 0.5F) - bits_of(0.5F);
    uint32_t finite = size < 0x1p-14F ? subnormal : round_off(bits_of(size) - rebias, 13);
    uint32_t half = size < 65520 ? finite : isnan(x) ? 0x7E00 : 0x7C00;
    return (uint16_t)(half | (bits_of(x) >> 16 & 0x8000));
}

static inline uint16_t to_bf16(float x) {
    return (uint16_t)(isnan(x) ? 0x7FC0 : round_off(bits_of(x), 16));
}

/* Rounds to odd, after which a rounding to 16 bits equals one rounding of x itself. */
static inline float to_odd_float(double x) {
    float nearest = (float)x;
    uint32_t toward_zero = bits_of(nearest) - (fabs((double)nearest) > fabs(x));
    return float_of(toward_zero | ((double)nearest != x));
}

RC_VECTORISED static void to_floats(float *to, const void *from, rc_dtype type, int64_t count) {
    const uint16_t *halves = from;
    const double *doubles = from;
    if (type == RC_BF16)
        for (int64_t i = 0; i < count; i++)
            to[i] = float_of((uint32_t)halves[i] << 16);
    else if (type == RC_FP16)
        for (int64_t i = 0; i < count; i++)
            to[i] = from_fp16(halves[i]);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = (float)doubles[i];
}

RC_VECTORISED static void to_odd_floats(float *to, const double *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = to_odd_float(from[i]);
}

RC_VECTORISED static void from_floats(void *to, rc_dtype type, const float *from, int64_t count) {
    uint16_t *halves = to;
    double *doubles = to;
    if (type == RC_BF16)
        for (int64_t i = 0; i < count; i++)
            halves[i] = to_bf16(from[i]);
    else if (type == RC_FP16)
        for (int64_t i = 0; i < count; i++)
            halves[i] = to_fp16(from[i]);
    else
        for (int64_t i = 0; i < count; i++)
            doubles[i] = from[i];
}

static void convert_through_floats(char *to, rc_dtype to_type, const char *from, rc_dtype from_type,
                                   int64_t count) {
    float floats[1024];
    for (int64_t done = 0; done < count; done += RC_COUNT(floats)) {
        int64_t part = rc_min(count - done, RC_COUNT(floats));
        const void *source = from + done * rc_dtype_size(from_type);
        if (from_type == RC_FP64)
            to_odd_floats(floats, source, part);
        else
            to_floats(floats, source, from_type, part);
        from_floats(to + done * rc_dtype_size(to_type), to_type, floats, part);
    }
}

void rc_dtype_convert(void *to, rc_dtype to_type, const void *from, rc_dtype from_type,
                      int64_t count) {
    if (to_type == from_type)
        memmove(to, from, count * rc_dtype_size(to_type));
    else if (to_type == RC_FP32)
        to_floats(to, from, from_type, count);
    else if (from_type == RC_FP32)
        from_floats(to, to_type, from, count);
    else
        convert_through_floats(to, to_type, from, from_type, count);
}

static void round_through(rc_dtype narrow_type, char *values, rc_dtype type, int64_t count) {
    double narrow[256];
    for (int64_t done = 0; done < count; done += RC_COUNT(narrow)) {
        int64_t part = rc_min(count - done, RC_COUNT(narrow));
        char *first = values + done * rc_dtype_size(type);
        rc_dtype_convert(narrow, narrow_type, first, type, part);
        rc_dtype_convert(first, type, narrow, narrow_type, part);
    }
}

void rc_dtype_round(rc_dtype dtype, double *values, int64_t count) {
    round_through(dtype, (char *)values, RC_FP64, count);
}

void rc_dtype_round_floats(rc_dtype dtype, float *values, int64_t count) {
    round_through(dtype, (char *)values, RC_FP32, count);
}

double rc_dtype_rounded(rc_dtype dtype, double value) {
    rc_dtype_round(dtype, &value, 1);
    return value;
}

double rc_tf32_rounded(double value, bool truncates) {
    int exponent;
    double steps = ldexpf(frexpf((float)value, &exponent), 11);
    return ldexp(truncates ? trunc(steps) : round(steps), exponent - 11);
}
