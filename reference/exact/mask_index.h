/* Each token's place among the segments: the reference's mask, looked up by token. */
#ifndef RC_EXACT_MASK_INDEX_H
#define RC_EXACT_MASK_INDEX_H

#include "reference/base/pool.h"
#include "reference/exact/segment.h"

typedef struct {
    const rc_segment *segment;
    int64_t index;
} rc_mask_entry;

/* Entry 1 of each array is for the shifted heads of S2. */
typedef struct {
    int64_t plain_heads;
    int64_t segment_count[2];
    rc_segment *segments[2];
    rc_mask_entry *queries[2], *keys[2]; /* by token */
    int64_t most_keys;                   /* that a query can see */
} rc_mask_index;

/* The mask index lives in the pool. */
rc_status rc_mask_index_make(const rc_case *c, rc_pool *pool, rc_mask_index *mask_index,
                             rc_error *err);

static inline rc_mask_entry rc_mask_entry_of_query(const rc_mask_index *mask_index, int64_t head,
                                                   int64_t token) {
    return mask_index->queries[head >= mask_index->plain_heads][token];
}

/* `head` is a query head. */
static inline rc_mask_entry rc_mask_entry_of_key(const rc_mask_index *mask_index, int64_t head,
                                                 int64_t token) {
    return mask_index->keys[head >= mask_index->plain_heads][token];
}

static inline rc_band rc_mask_entry_keys(rc_mask_entry query) {
    return rc_segment_keys(query.segment, query.index);
}

static inline rc_band rc_mask_entry_queries(rc_mask_entry key) {
    return rc_segment_queries(key.segment, key.index);
}

/* How many keys a query sees. */
static inline int64_t rc_mask_index_keys(const rc_mask_index *mask_index, int64_t head,
                                         int64_t query) {
    rc_band keys = rc_mask_entry_keys(rc_mask_entry_of_query(mask_index, head, query));
    return keys.hi - keys.lo;
}

static inline bool rc_mask_index_sees(const rc_mask_index *mask_index, int64_t head, int64_t query,
                                      int64_t key) {
    rc_mask_entry i = rc_mask_entry_of_query(mask_index, head, query),
                  j = rc_mask_entry_of_key(mask_index, head, key);
    rc_band keys = rc_mask_entry_keys(i);
    return i.segment == j.segment && keys.lo <= j.index && j.index < keys.hi;
}

#endif
