#include "reference/exact/segment.h"

static int64_t side_of_band(int64_t window) {
    const int64_t far = (int64_t)4 * RC_MAX_ROWS;
    return window < 0 ? far : rc_min(window, far);
}

/* The part of a whole sequence from one position up to another, which may lie past its end. */
static rc_segment part_of(const rc_segment *whole, int64_t from, int64_t to) {
    rc_segment part = *whole;
    part.first_key += from;
    part.first_query += from;
    part.length = to - from;
    part.wrap_at -= from;
    part.prefix -= from;
    /* S2 rolls only lengths that it divides, so the first half-group has all its queries or none.
     */
    int64_t end = whole->queries.lo > 0 ? rc_min(to, whole->length) : to;
    part.queries = (rc_band){rc_clamp(whole->queries.lo, from, end) - from, end - from};
    return part;
}

static int64_t add(rc_segment *segments, int64_t count, rc_segment segment) {
    if (segment.length == 0 && segment.queries.lo == segment.queries.hi)
        return count;
    if (segments)
        segments[count] = segment;
    return count + 1;
}

static int64_t add_groups(const rc_case *c, const rc_segment *whole, bool shifted,
                          rc_segment *segments, int64_t count) {
    /* Queries before the first key are in no group. */
    rc_segment before = *whole;
    before.length = 0;
    before.queries = (rc_band){rc_min(whole->queries.lo, 0), 0};
    count = add(segments, count, before);

    /* Rolling moves the first half-group to the end; cutting leaves it a group of its own. */
    int64_t shift = shifted ? c->s2_group / 2 : 0, begin = c->s2_wrap ? shift : 0,
            end = whole->length + begin;
    for (int64_t from = begin, to; from < end; from = to) {
        to = rc_min(from < shift ? shift : from + c->s2_group, end);
        count = add(segments, count, part_of(whole, from, to));
    }
    return count;
}

int64_t rc_segment_list(const rc_case *c, bool shifted, rc_segment *segments) {
    int64_t count = 0, queries_before = 0, keys_before = 0;
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t keys = rc_case_kv_length(c, s), lead = keys - c->lengths[s];
        const rc_segment whole = {
            .first_key = keys_before,
            .length = keys,
            .first_query = queries_before - lead,
            .queries = {lead, keys},
            .wrap_at = keys,
            .wrap_by = keys,
            .left = side_of_band(c->window[0]),
            .right = c->causal ? 0 : side_of_band(c->window[1]),
            .prefix = c->prefix_lengths ? c->prefix_lengths[s] : 0,
            .prefix_right = side_of_band(c->window[1]),
        };
        count = c->s2_group > 0 ? add_groups(c, &whole, shifted, segments, count)
                                : add(segments, count, whole);
        queries_before += c->lengths[s];
        keys_before += keys;
    }
    return count;
}
