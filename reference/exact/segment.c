#include "reference/exact/segment.h"

/* Each query starts a segment, which takes in the earlier ones whose keys it reaches back to. A
 * query with no keys joins the last. */
static int64_t join_queries(const rc_mask *mask, const rc_runs *rows, rc_segment *segments) {
    int64_t count = 0;
    for (int64_t query = 0; query < mask->queries; query++) {
        const rc_runs *row = &rows[query];
        if (row->count == 0 && count > 0) {
            segments[count - 1].queries.hi++;
            continue;
        }
        rc_segment own = {{query, query + 1}, {row->lo, row->hi}};
        while (count > 0 && segments[count - 1].keys.hi > own.keys.lo) {
            const rc_segment *earlier = &segments[--count];
            own.queries.lo = earlier->queries.lo;
            own.keys = (rc_band){rc_min(own.keys.lo, earlier->keys.lo),
                                 rc_max(own.keys.hi, earlier->keys.hi)};
        }
        segments[count++] = own;
    }
    return count;
}

rc_segment *rc_segment_list(const rc_mask *mask, const rc_mask_group *group, rc_pool *pool,
                            int64_t *count) {
    rc_segment *segments = rc_pool_alloc(pool, 2 * mask->queries + 1, sizeof *segments);
    if (!segments)
        return NULL;
    int64_t seeing = *count = join_queries(mask, group->of_query, segments);
    /* Keys that no query sees have gradients too. */
    for (int64_t i = 0, done = 0; i <= seeing; done = i < seeing ? segments[i].keys.hi : 0, i++) {
        const rc_band unseen = {done, i < seeing ? segments[i].keys.lo : mask->keys};
        if (unseen.lo < unseen.hi)
            segments[(*count)++] = (rc_segment){.keys = unseen};
    }
    return segments;
}
