/* The reference's view of a mask: independent segments, each with a band of visible pairs. */
#ifndef RC_EXACT_SEGMENT_H
#define RC_EXACT_SEGMENT_H

#include "reference/case.h"

/* A sequence, or one S2 group of it. Index i of the segment sees indices i - left to i + right. */
typedef struct {
    int64_t first_token, length;
    int64_t wrap_at, wrap_by; /* rolled S2: indices from wrap_at on lie wrap_by tokens earlier */
    int64_t left, right;      /* at most length - 1 */
} rc_segment;

/* Lists the segments of the plain or of the shifted heads, none of them empty, and returns how
 * many. With NULL it only counts. */
int64_t rc_segment_list(const rc_case *c, bool shifted, rc_segment *segments);

static inline int64_t rc_segment_token(const rc_segment *segment, int64_t index) {
    return segment->first_token + index - (index >= segment->wrap_at ? segment->wrap_by : 0);
}

#endif
