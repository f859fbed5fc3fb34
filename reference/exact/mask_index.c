#include "reference/exact/mask_index.h"

rc_status rc_mask_index_make(const rc_case *c, rc_pool *pool, rc_mask_index *mask_index,
                             rc_error *err) {
    *mask_index = (rc_mask_index){.plain_heads = rc_case_plain_heads(c)};
    for (int shifted = 0; shifted <= (c->s2_group > 0); shifted++) {
        int64_t count = rc_segment_list(c, shifted, NULL);
        rc_segment *segments = rc_pool_alloc(pool, count, sizeof *segments);
        rc_mask_entry *queries = rc_pool_alloc(pool, rc_case_tokens(c), sizeof *queries);
        rc_mask_entry *keys =
            c->kv_lengths ? rc_pool_alloc(pool, rc_case_keys(c), sizeof *keys) : queries;
        if (!segments || !queries || !keys)
            return RC_OUT_OF_MEMORY(err);
        rc_segment_list(c, shifted, segments);
        for (const rc_segment *s = segments; s < segments + count; s++) {
            for (int64_t index = s->queries.lo; index < s->queries.hi; index++)
                queries[rc_segment_query(s, index)] = (rc_mask_entry){s, index};
            for (int64_t index = 0; keys != queries && index < s->length; index++)
                keys[rc_segment_key(s, index)] = (rc_mask_entry){s, index};
            mask_index->most_keys = rc_max(mask_index->most_keys, rc_segment_most_keys(s));
        }
        mask_index->segment_count[shifted] = count;
        mask_index->segments[shifted] = segments;
        mask_index->queries[shifted] = queries;
        mask_index->keys[shifted] = keys;
    }
    return RC_OK;
}
