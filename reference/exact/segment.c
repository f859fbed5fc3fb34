#include "reference/exact/segment.h"

#include "reference/integer.h"

static int64_t side_of_band(int64_t window, int64_t length) {
    return window < 0 ? length - 1 : rc_min(window, length - 1);
}

int64_t rc_segment_list(const rc_case *c, bool shifted, rc_segment *segments) {
    int64_t count = 0, sequence_start = 0;
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t length = c->lengths[s];
        int64_t group = c->s2_group > 0 ? c->s2_group : length;
        int64_t shift = shifted ? group / 2 : 0;
        /* Rolling moves the first half-group to the end; cutting leaves it a group of its own. */
        int64_t begin = c->s2_wrap ? shift : 0, end = length + begin;
        for (int64_t from = begin; from < end; count++) {
            int64_t to = rc_min(from < shift ? shift : from + group, end);
            if (segments)
                segments[count] = (rc_segment){
                    .first_token = sequence_start + from,
                    .length = to - from,
                    .wrap_at = length - from,
                    .wrap_by = length,
                    .left = side_of_band(c->window[0], to - from),
                    .right = c->causal ? 0 : side_of_band(c->window[1], to - from),
                };
            from = to;
        }
        sequence_start += length;
    }
    return count;
}
