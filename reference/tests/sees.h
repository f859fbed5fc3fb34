/* The mask as a predicate, straight from docs/specification.md. */
#ifndef RC_TESTS_SEES_H
#define RC_TESTS_SEES_H

#include "reference/problem/mask.h"

#include <math.h>

static inline bool slice_holds(const rc_slice *s, int64_t head, int64_t query, int64_t key) {
    int64_t m = s->q.hi - s->q.lo, n = s->k.hi - s->k.lo, a = query - s->q.lo, b = key - s->k.lo;
    return 0 <= a && a < m && 0 <= b && b < n &&
           (s->heads.hi < 0 || (s->heads.lo <= head && head < s->heads.hi)) &&
           (s->type == RC_SLICE_FULL || s->type == RC_SLICE_INV_CAUSAL || b <= a + n - m) &&
           (s->type == RC_SLICE_FULL || s->type == RC_SLICE_CAUSAL || b >= a);
}

static inline int slices_holding(const rc_case *c, int64_t head, int64_t query, int64_t key) {
    int count = 0;
    for (int64_t i = 0; i < c->slice_count; i++)
        count += slice_holds(&c->slices[i], head, query, key);
    return count;
}

static inline double block_of(int64_t position, int64_t size) {
    return floor((double)position / (double)size);
}

/* Whether every key but top_k lets token `query` see token `key` in this query head. */
static inline bool sees(const rc_case *c, int64_t head, int64_t query, int64_t key) {
    int64_t sequence = 0, i = query, j = key;
    for (; i >= c->lengths[sequence]; sequence++) {
        i -= c->lengths[sequence];
        j -= rc_case_kv_length(c, sequence);
    }
    int64_t length = rc_case_kv_length(c, sequence), group = c->s2_group;
    i += length - c->lengths[sequence];
    bool allowed = j >= 0 && j < length && (group == 0 || i >= 0);
    allowed = allowed && (!c->slices || slices_holding(c, head, query, key) > 0);
    allowed =
        allowed && (!c->chunk_size || block_of(i, c->chunk_size) == block_of(j, c->chunk_size));
    int64_t shift = head >= c->heads / 2 ? group / 2 : 0;
    if (allowed && c->s2_wrap) {
        i = (i - shift + length) % length;
        j = (j - shift + length) % length;
        shift = 0;
    }
    bool causal = c->causal && !(c->prefix_lengths && j < c->prefix_lengths[sequence]);
    return allowed && (group == 0 || block_of(i - shift, group) == block_of(j - shift, group)) &&
           (!causal || block_of(j, c->causal_block) <= block_of(i, c->causal_block)) &&
           (c->window[0] < 0 || i - j <= c->window[0] || j < c->sink_tokens) &&
           (c->window[1] < 0 || j - i <= c->window[1]);
}

/* The same with top_k, whose seeded choice only the compiled mask knows. */
static inline bool sees_listed(const rc_case *c, const rc_mask *mask, int64_t head, int64_t query,
                               int64_t key) {
    return sees(c, head, query, key) && (c->top_k == 0 || rc_mask_sees(mask, 0, query, key));
}

#endif
