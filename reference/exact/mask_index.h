/* Each token's place among the segments: the reference's mask, looked up by token. */
#ifndef RC_EXACT_MASK_INDEX_H
#define RC_EXACT_MASK_INDEX_H

#include "reference/base/pool.h"
#include "reference/exact/segment.h"

typedef struct {
    const rc_segment *segment;
    int64_t index;
} rc_seat;

/* Entry 1 of each array is for the shifted heads of S2. */
typedef struct {
    int64_t plain_heads;
    int64_t segment_count[2];
    rc_segment *segments[2];
    rc_seat *queries[2], *keys[2]; /* by token */
    int64_t most_keys;             /* that a query can see */
} rc_seating;

/* The seating lives in the pool. */
rc_status rc_seating_make(const rc_case *c, rc_pool *pool, rc_seating *seating, rc_error *err);

static inline rc_seat rc_seat_of_query(const rc_seating *seating, int64_t head, int64_t token) {
    return seating->queries[head >= seating->plain_heads][token];
}

/* `head` is a query head. */
static inline rc_seat rc_seat_of_key(const rc_seating *seating, int64_t head, int64_t token) {
    return seating->keys[head >= seating->plain_heads][token];
}

static inline rc_band rc_seat_keys(rc_seat query) {
    return rc_segment_keys(query.segment, query.index);
}

static inline rc_band rc_seat_queries(rc_seat key) {
    return rc_segment_queries(key.segment, key.index);
}

/* How many keys a query sees. */
static inline int64_t rc_seating_keys(const rc_seating *seating, int64_t head, int64_t query) {
    rc_band keys = rc_seat_keys(rc_seat_of_query(seating, head, query));
    return keys.hi - keys.lo;
}

static inline bool rc_seating_sees(const rc_seating *seating, int64_t head, int64_t query,
                                   int64_t key) {
    rc_seat i = rc_seat_of_query(seating, head, query), j = rc_seat_of_key(seating, head, key);
    rc_band keys = rc_seat_keys(i);
    return i.segment == j.segment && keys.lo <= j.index && j.index < keys.hi;
}

#endif
