#include "reference/problem/patterns.h"

#include "reference/base/integer.h"

#include <inttypes.h>

static int64_t side_of_window(const rc_case *c, int side) {
    const int64_t far = (int64_t)4 * RC_MAX_ROWS;
    return c->window[side] < 0 ? far : rc_min(c->window[side], far);
}

/* The start of the block of this size that holds a position, which may be below 0. */
static int64_t block_start(int64_t position, int64_t size) {
    return position - (position % size + size) % size;
}

static int64_t first_shifted_head(const rc_case *c) {
    return rc_case_all_heads(c) / 2;
}

/* Two ranges of positions, of which the second is later. Either may be empty. */
static rc_runs two_runs(const rc_query *q, rc_band first, rc_band second) {
    const int64_t at = q->first_key;
    if (first.lo >= first.hi || second.lo >= second.hi)
        return first.lo < first.hi ? rc_runs_between(at + first.lo, at + first.hi)
                                   : rc_runs_between(at + second.lo, at + second.hi);
    const int32_t edges[] = {(int32_t)(at + first.lo), (int32_t)(at + first.hi),
                             (int32_t)(at + second.lo), (int32_t)(at + second.hi)};
    return rc_gap_store_keep(q->store, edges, RC_COUNT(edges));
}

static rc_runs common(const rc_query *q, const rc_runs *a, const rc_runs *b) {
    if (a->gaps == 0 || b->gaps == 0)
        return a->gaps == 0 ? rc_runs_clip(b, a->lo, a->hi) : rc_runs_clip(a, b->lo, b->hi);
    return rc_gap_store_keep(q->store, q->edges, rc_runs_common_edges(a, b, q->edges));
}

/* What causality and the window leave of some positions. */
static rc_band within_reach(const rc_query *q, int64_t position, rc_band positions) {
    const rc_case *c = q->c;
    int64_t end = position + 1 + side_of_window(c, 1);
    if (c->causal) {
        int64_t last = c->causal_block == 1
                           ? position
                           : block_start(position, c->causal_block) + c->causal_block - 1;
        end = rc_min(end, rc_max(last + 1, c->prefix_lengths ? c->prefix_lengths[q->sequence] : 0));
    }
    return (rc_band){rc_max(position - side_of_window(c, 0), positions.lo),
                     rc_min(end, positions.hi)};
}

/* Rolling puts the first half-group after the last, as if its positions were a length higher. Where
 * a row's two parts touch, their gap is empty, and still tells that the row wraps. */
static rc_runs rolled_band(const rc_query *q) {
    int64_t size = q->c->s2_group, half = size / 2;
    int64_t position = q->position < half ? q->position + q->keys : q->position;
    int64_t start = block_start(position - half, size) + half;
    const rc_band seen = within_reach(q, position, (rc_band){start, start + size});
    return two_runs(q, (rc_band){rc_max(seen.lo - q->keys, 0), seen.hi - q->keys},
                    (rc_band){seen.lo, rc_min(seen.hi, q->keys)});
}

/* The sequence, its S2 group, causality and the window, with the keys that these exempt. */
static rc_runs band_of(const rc_query *q) {
    const rc_case *c = q->c;
    rc_band group = {0, q->keys};
    if (c->s2_group > 0) {
        bool shifted = q->head >= first_shifted_head(c);
        if (q->position < 0)
            return (rc_runs){0};
        if (shifted && c->s2_wrap)
            return rolled_band(q);
        int64_t shift = shifted ? c->s2_group / 2 : 0;
        int64_t start = block_start(q->position - shift, c->s2_group) + shift;
        group = (rc_band){rc_max(start, 0), rc_min(start + c->s2_group, q->keys)};
    }
    const rc_band seen = within_reach(q, q->position, group);
    const rc_band sinks = {group.lo, rc_min(c->sink_tokens, seen.hi)};
    return sinks.hi >= seen.lo ? two_runs(q, (rc_band){group.lo, seen.hi}, (rc_band){0, 0})
                               : two_runs(q, sinks, seen);
}

static rc_runs within_slices(const rc_query *q, const rc_runs *allowed) {
    return common(q, allowed, rc_mask_keys(q->slices, q->head, q->token));
}

static rc_runs within_given(const rc_query *q, const rc_runs *allowed) {
    rc_runs left = *allowed;
    for (const rc_mask *given = q->c->given; given < q->c->given + q->c->given_count; given++)
        left = q->token < given->queries ? common(q, &left, rc_mask_keys(given, q->head, q->token))
                                         : (rc_runs){0};
    return left;
}

static rc_runs within_chunk(const rc_query *q, const rc_runs *allowed) {
    int64_t start = q->first_key + block_start(q->position, q->c->chunk_size);
    return rc_runs_clip(allowed, start, start + q->c->chunk_size);
}

/* SplitMix64's output function, which is a bijection. */
static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9U;
    x = (x ^ x >> 27) * 0x94D049BB133111EBU;
    return x ^ x >> 31;
}

uint64_t rc_patterns_draw(const rc_case *c, int64_t token, int64_t n) {
    uint64_t place = (uint64_t)token << 32 | (uint64_t)n;
    return scramble(scramble((uint64_t)c->seed + 1) + place * 0x9E3779B97F4A7C15U);
}

/* About exponential, as the spaces between keys drawn at random are. */
static double space_before(const rc_query *q, int64_t pick) {
    uint64_t bits = rc_patterns_draw(q->c, q->token, pick);
    return (double)(((uint64_t)__builtin_clzll(bits | 1) << 16) + (bits & 0xFFFF) + 1);
}

/* Shares out the keys that are passed over among the spaces, so the picks come in order. */
static rc_runs among_top_k(const rc_query *q, const rc_runs *allowed) {
    rc_runs counted = *allowed;
    rc_run_table_count(&counted, 1);
    int64_t picks = q->c->top_k, spare = counted.count - picks;
    if (spare <= 0)
        return counted;
    double total = 0, so_far = 0;
    for (int64_t pick = 0; pick <= picks; pick++)
        total += space_before(q, pick);
    int32_t count = 0;
    rc_runs_walk walk = {.runs = allowed};
    for (int64_t pick = 0; pick < picks; pick++) {
        so_far += space_before(q, pick);
        int32_t key = rc_runs_nth(&walk, pick + (int64_t)(so_far / total * (double)(spare + 1)));
        if (count == 0 || q->edges[count - 1] != key) {
            q->edges[count] = key;
            count += 2;
        }
        q->edges[count - 1] = key + 1;
    }
    return rc_gap_store_keep(q->store, q->edges, count);
}

#define USED_IF(field) offsetof(rc_case, field)

/* What narrows the band, in order. Each is in use if that integer of the case is above 0. */
static const struct {
    size_t field;
    rc_runs (*narrow)(const rc_query *q, const rc_runs *allowed);
} patterns[] = {
    {USED_IF(given_count), within_given},
    {USED_IF(chunk_size), within_chunk},
    {USED_IF(top_k), among_top_k},
};

static bool is_in_use(const rc_case *c, int pattern) {
    return *(const int64_t *)((const char *)c + patterns[pattern].field) > 0;
}

rc_runs rc_patterns_apply(const rc_query *query) {
    rc_runs seen = band_of(query);
    if (query->slices)
        seen = within_slices(query, &seen);
    for (int i = 0; i < RC_COUNT(patterns); i++)
        if (is_in_use(query->c, i))
            seen = patterns[i].narrow(query, &seen);
    return seen;
}

static void mark_groups(const rc_mask *mask, bool *starts_group) {
    for (int64_t g = 0; mask && g < mask->group_count; g++)
        starts_group[mask->groups[g].heads.lo] = true;
}

void rc_patterns_group_heads(const rc_case *c, const rc_mask *slices, bool *starts_group) {
    starts_group[first_shifted_head(c)] |= c->s2_group > 0;
    mark_groups(slices, starts_group);
    for (int64_t i = 0; i < c->given_count; i++)
        mark_groups(&c->given[i], starts_group);
}

static rc_status check_wrap(const rc_case *c, rc_error *err) {
    if (c->s2_group == 0 || c->s2_group % 2 != 0)
        return RC_FAIL(err, RC_INVALID, "s2_wrap needs an even s2_group above 0, not %" PRId64,
                       c->s2_group);
    const char *unrolled = c->prefix_lengths     ? "prefix_lengths"
                           : c->causal_block > 1 ? "causal_block"
                           : c->sink_tokens > 0  ? "sink_tokens"
                                                 : NULL;
    if (unrolled)
        return RC_FAIL(err, RC_INVALID, "s2_wrap and %s cannot be used together", unrolled);
    for (int64_t s = 0; s < c->sequences; s++)
        if (c->lengths[s] % c->s2_group != 0 || rc_case_kv_length(c, s) % c->s2_group != 0)
            return RC_FAIL(err, RC_INVALID,
                           "s2_wrap needs s2_group (%" PRId64 ") to divide each length, and "
                           "sequence %" PRId64 " has %" PRId64 " tokens",
                           c->s2_group, s,
                           c->lengths[s] % c->s2_group ? c->lengths[s] : rc_case_kv_length(c, s));
    return RC_OK;
}

static rc_status check_one_list(const rc_case *c, rc_error *err) {
    static const char *const reason = "top_k gives all heads one list of keys";
    if (c->s2_group > 0)
        return RC_FAIL(err, RC_INVALID, "%s, so it cannot be used with s2_group", reason);
    for (int64_t i = 0; i < c->slice_count; i++)
        if (rc_slice_heads(c, &c->slices[i]).hi - rc_slice_heads(c, &c->slices[i]).lo <
            rc_case_all_heads(c))
            return RC_FAIL(err, RC_INVALID, "%s, and slices[%" PRId64 "] is for some heads only",
                           reason, i);
    for (int64_t i = 0; i < c->given_count; i++)
        if (c->given[i].group_count > 1)
            return RC_FAIL(err, RC_INVALID, "%s, and the mask differs from head to head", reason);
    return RC_OK;
}

rc_status rc_patterns_check(const rc_case *c, rc_error *err) {
    if (c->s2_wrap)
        RC_TRY(check_wrap(c, err));
    return c->top_k > 0 ? check_one_list(c, err) : RC_OK;
}

/* Stored inputs were sized by this bound, which is above the true count in some odd cases. */
static int64_t widest_band(const rc_case *c) {
    int64_t widest = 0;
    for (int64_t s = 0; s < c->sequences; s++) {
        bool looks_ahead = !c->causal || (c->prefix_lengths && c->prefix_lengths[s] > 0);
        int64_t width = side_of_window(c, 0) + 1 + (looks_ahead ? side_of_window(c, 1) : 0);
        widest = rc_max(widest, rc_min(width, rc_case_kv_length(c, s)));
    }
    return c->s2_group > 0 ? rc_min(widest, c->s2_group) : widest;
}

bool rc_patterns_are_band_alone(const rc_case *c) {
    bool alone = !c->slices;
    for (int i = 0; i < RC_COUNT(patterns); i++)
        alone &= !is_in_use(c, i);
    return alone;
}

void rc_patterns_describe(const rc_case *c, rc_mask *mask) {
    bool band_alone = rc_patterns_are_band_alone(c);
    mask->most_of_query.pairs = rc_max(mask->most_of_query.pairs, band_alone ? widest_band(c) : 0);
    mask->wraps = c->s2_wrap && band_alone;
}

int64_t rc_patterns_look_back(const rc_case *c) {
    const int64_t limits[] = {side_of_window(c, 0) + 1 + c->sink_tokens, c->s2_group, c->chunk_size,
                              c->top_k};
    int64_t keys = 1;
    for (int64_t s = 0; s < c->sequences; s++)
        keys = rc_max(keys, rc_case_kv_length(c, s));
    for (int i = 0; i < RC_COUNT(limits); i++)
        keys = limits[i] > 0 ? rc_min(keys, limits[i]) : keys;
    return keys;
}

int64_t rc_patterns_length_unit(const rc_case *c) {
    return c->s2_wrap ? c->s2_group : 0;
}
