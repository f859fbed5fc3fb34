/* The mask as a predicate, straight from docs/specification.md. */
#ifndef RC_TESTS_SEES_H
#define RC_TESTS_SEES_H

#include "reference/problem/case.h"

/* Whether token `query` sees token `key` in this query head. */
static inline bool sees(const rc_case *c, int64_t head, int64_t query, int64_t key) {
    int64_t sequence = 0, i = query, j = key;
    for (; i >= c->lengths[sequence]; sequence++) {
        i -= c->lengths[sequence];
        j -= rc_case_kv_length(c, sequence);
    }
    int64_t length = rc_case_kv_length(c, sequence), group = c->s2_group;
    i += length - c->lengths[sequence];
    if (j < 0 || j >= length || (group > 0 && i < 0))
        return false;
    bool causal = c->causal && !(c->prefix_lengths && j < c->prefix_lengths[sequence]);
    if (group > 0) {
        int64_t shift = head >= c->heads / 2 ? group / 2 : 0;
        i = c->s2_wrap ? (i - shift + length) % length : i - shift + group;
        j = c->s2_wrap ? (j - shift + length) % length : j - shift + group;
        if (i / group != j / group)
            return false;
    }
    return (!causal || j <= i) && (c->window[0] < 0 || i - j <= c->window[0]) &&
           (c->window[1] < 0 || j - i <= c->window[1]);
}

#endif
