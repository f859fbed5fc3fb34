/* Cuts a mask into segments that share no query and no key, such as packed sequences. */
#ifndef RC_EXACT_SEGMENT_H
#define RC_EXACT_SEGMENT_H

#include "reference/problem/mask.h"

/* In tokens. Its queries see no other keys. */
typedef struct {
    rc_band queries, keys;
} rc_segment;

/* Each query and each key is in one. They live in the pool; NULL if it runs out. */
rc_segment *rc_segment_list(const rc_mask *mask, const rc_mask_group *group, rc_pool *pool,
                            int64_t *count);

#endif
