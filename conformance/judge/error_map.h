/* Where a tensor's errors lie, in a fixed size: the worst row of each bin of tokens and heads. */
#ifndef RC_JUDGE_ERROR_MAP_H
#define RC_JUDGE_ERROR_MAP_H

#include "reference/base/integer.h"
#include "reference/problem/tensors.h"

enum { RC_MAP_TOKENS = 128, RC_MAP_HEADS = 16, RC_MAP_MOST_PERCENT = 100000000 };

typedef struct {
    /* Error over bound, rounded up, so a row is wrong only above 100. 0 where none was judged. */
    int32_t percent[RC_MAP_HEADS][RC_MAP_TOKENS];
} rc_error_map;

/* `count` things from `first` on, cut evenly into `bins` that are not empty. */
typedef struct {
    int64_t first, count, bins;
} rc_bins;

static inline rc_bins rc_bins_of(int64_t count, int64_t most) {
    return (rc_bins){0, count, rc_min(count, most)};
}

static inline int64_t rc_bin_of(rc_bins b, int64_t index) {
    return (index - b.first) * b.bins / b.count;
}

/* The first index in a bin. `bin` may be one past the last. */
static inline int64_t rc_bin_start(rc_bins b, int64_t bin) {
    return b.first + (b.bins > 0 ? rc_ceil_div(bin * b.count, b.bins) : 0);
}

/* Takes time in sequences. */
static inline rc_bins rc_error_map_tokens(const rc_case *c, rc_tensor tensor) {
    return rc_bins_of(rc_tensor_is_per_key(tensor) ? rc_case_keys(c) : rc_case_tokens(c),
                      RC_MAP_TOKENS);
}

static inline rc_bins rc_error_map_heads(const rc_case *c, rc_tensor tensor) {
    return rc_bins_of(rc_tensor_heads(c, tensor), RC_MAP_HEADS);
}

#endif
