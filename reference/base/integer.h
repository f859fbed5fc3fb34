/* Small integer helpers. */
#ifndef RC_BASE_INTEGER_H
#define RC_BASE_INTEGER_H

#include <stdint.h>

#define RC_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Indices lo to hi - 1. */
typedef struct {
    int64_t lo, hi;
} rc_band;

static inline int64_t rc_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t rc_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t rc_clamp(int64_t x, int64_t low, int64_t high) {
    return rc_min(rc_max(x, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t rc_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t rc_round_up(int64_t a, int64_t multiple) {
    return rc_ceil_div(a, multiple) * multiple;
}

#endif
