/* Each token's place among the segments: the reference's mask, looked up by token. */
#ifndef RC_EXACT_SEATING_H
#define RC_EXACT_SEATING_H

#include "reference/exact/segment.h"
#include "reference/integer.h"
#include "reference/pool.h"

typedef struct {
    const rc_segment *segment;
    int64_t index;
} rc_seat;

/* Indices lo to hi - 1 of a segment. */
typedef struct {
    int64_t lo, hi;
} rc_band;

/* Entry 1 of each array is for the shifted heads of S2. */
typedef struct {
    int64_t plain_heads;
    int64_t segment_count[2];
    rc_segment *segments[2];
    rc_seat *seats[2]; /* [tokens] */
} rc_seating;

/* The seating lives in the pool. */
rc_status rc_seating_make(const rc_case *c, rc_pool *pool, rc_seating *seating, rc_error *err);

static inline rc_seat rc_seating_find(const rc_seating *seating, int64_t head, int64_t token) {
    return seating->seats[head >= seating->plain_heads][token];
}

/* The keys that a query sees. Never empty. */
static inline rc_band rc_seat_keys(rc_seat query) {
    const rc_segment *s = query.segment;
    return (rc_band){rc_max(query.index - s->left, 0),
                     rc_min(query.index + s->right + 1, s->length)};
}

/* The queries that see a key. */
static inline rc_band rc_seat_queries(rc_seat key) {
    const rc_segment *s = key.segment;
    return (rc_band){rc_max(key.index - s->right, 0), rc_min(key.index + s->left + 1, s->length)};
}

static inline int64_t rc_seating_keys(const rc_seating *seating, int64_t head, int64_t query) {
    rc_band keys = rc_seat_keys(rc_seating_find(seating, head, query));
    return keys.hi - keys.lo;
}

static inline bool rc_seating_sees(const rc_seating *seating, int64_t head, int64_t query,
                                   int64_t key) {
    rc_seat i = rc_seating_find(seating, head, query), j = rc_seating_find(seating, head, key);
    rc_band keys = rc_seat_keys(i);
    return i.segment == j.segment && keys.lo <= j.index && j.index < keys.hi;
}

#endif
