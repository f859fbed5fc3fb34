#include "reference/exact/seating.h"

rc_status rc_seating_make(const rc_case *c, rc_pool *pool, rc_seating *seating, rc_error *err) {
    *seating = (rc_seating){.plain_heads = c->s2_group > 0 ? c->heads / 2 : c->heads};
    for (int shifted = 0; shifted <= (c->s2_group > 0); shifted++) {
        int64_t count = rc_segment_list(c, shifted, NULL);
        rc_segment *segments = rc_pool_alloc(pool, count, sizeof *segments);
        rc_seat *seats = rc_pool_alloc(pool, rc_case_tokens(c), sizeof *seats);
        if (!segments || !seats)
            return RC_OUT_OF_MEMORY(err);
        rc_segment_list(c, shifted, segments);
        for (const rc_segment *s = segments; s < segments + count; s++)
            for (int64_t index = 0; index < s->length; index++)
                seats[rc_segment_token(s, index)] = (rc_seat){s, index};
        seating->segment_count[shifted] = count;
        seating->segments[shifted] = segments;
        seating->seats[shifted] = seats;
    }
    return RC_OK;
}
