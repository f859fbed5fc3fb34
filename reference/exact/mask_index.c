#include "reference/exact/mask_index.h"

rc_status rc_seating_make(const rc_case *c, rc_pool *pool, rc_seating *seating, rc_error *err) {
    *seating = (rc_seating){.plain_heads = rc_case_plain_heads(c)};
    for (int shifted = 0; shifted <= (c->s2_group > 0); shifted++) {
        int64_t count = rc_segment_list(c, shifted, NULL);
        rc_segment *segments = rc_pool_alloc(pool, count, sizeof *segments);
        rc_seat *queries = rc_pool_alloc(pool, rc_case_tokens(c), sizeof *queries);
        rc_seat *keys =
            c->kv_lengths ? rc_pool_alloc(pool, rc_case_keys(c), sizeof *keys) : queries;
        if (!segments || !queries || !keys)
            return RC_OUT_OF_MEMORY(err);
        rc_segment_list(c, shifted, segments);
        for (const rc_segment *s = segments; s < segments + count; s++) {
            for (int64_t index = s->queries.lo; index < s->queries.hi; index++)
                queries[rc_segment_query(s, index)] = (rc_seat){s, index};
            for (int64_t index = 0; keys != queries && index < s->length; index++)
                keys[rc_segment_key(s, index)] = (rc_seat){s, index};
            seating->most_keys = rc_max(seating->most_keys, rc_segment_most_keys(s));
        }
        seating->segment_count[shifted] = count;
        seating->segments[shifted] = segments;
        seating->queries[shifted] = queries;
        seating->keys[shifted] = keys;
    }
    return RC_OK;
}
