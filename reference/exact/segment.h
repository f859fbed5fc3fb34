/* The reference's view of a mask: independent segments, each with a band of visible pairs. */
#ifndef RC_EXACT_SEGMENT_H
#define RC_EXACT_SEGMENT_H

#include "reference/base/integer.h"
#include "reference/problem/case.h"

/* Indices lo to hi - 1 of a segment. */
typedef struct {
    int64_t lo, hi;
} rc_band;

/* A sequence, or one S2 group of it. Its keys have the indices 0 to length - 1, and a query has the
 * index of the key that it is aligned with, which may be below 0. Query i sees the keys from
 * i - left to i + right, and in the prefix to i + prefix_right. */
typedef struct {
    int64_t first_key, length;
    int64_t first_query; /* the token that a query of index 0 would be */
    rc_band queries;
    int64_t wrap_at, wrap_by; /* rolled S2: indices from wrap_at on lie wrap_by tokens earlier */
    int64_t left, right, prefix, prefix_right;
} rc_segment;

/* Lists the segments of the plain or of the shifted heads, and returns how many. Each has a query
 * or a key, and each query and key is in one. With NULL it only counts. */
int64_t rc_segment_list(const rc_case *c, bool shifted, rc_segment *segments);

static inline int64_t rc_segment_key(const rc_segment *s, int64_t index) {
    return s->first_key + index - (index >= s->wrap_at ? s->wrap_by : 0);
}

static inline int64_t rc_segment_query(const rc_segment *s, int64_t index) {
    return rc_segment_key(s, index) - s->first_key + s->first_query;
}

/* The keys that a query sees. Neither end moves back from one query to the next. */
static inline rc_band rc_segment_keys(const rc_segment *s, int64_t query) {
    int64_t end = rc_max(query + s->right + 1, rc_min(s->prefix, query + s->prefix_right + 1));
    return (rc_band){rc_clamp(query - s->left, 0, s->length), rc_clamp(end, 0, s->length)};
}

/* The queries that see a key, likewise. */
static inline rc_band rc_segment_queries(const rc_segment *s, int64_t key) {
    int64_t first = key - (key < s->prefix ? s->prefix_right : s->right);
    return (rc_band){rc_clamp(first, s->queries.lo, s->queries.hi),
                     rc_clamp(key + s->left + 1, s->queries.lo, s->queries.hi)};
}

/* No query sees more keys than this. */
static inline int64_t rc_segment_most_keys(const rc_segment *s) {
    return rc_min(s->left + (s->prefix > 0 ? s->prefix_right : s->right) + 1, s->length);
}

#endif
