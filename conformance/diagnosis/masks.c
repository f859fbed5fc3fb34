/* Causes in the mask. */
#include "conformance/diagnosis/lists.h"
#include "conformance/diagnosis/other_case.h"
#include "conformance/inputs/probe.h"
#include "reference/problem/keys.h"

#include <assert.h>
#include <inttypes.h>

static const rc_case *case_of(const rc_hypothesis_test *test) {
    return test->base;
}

/* Where a query lies in its sequence. */
typedef struct {
    int32_t position;        /* of the key that it is aligned with */
    int32_t index;           /* among the queries */
    int32_t first_key, keys; /* of that sequence */
} query_place;

/* NULL if the pool runs out. */
static query_place *find_places(const rc_case *c, rc_pool *pool) {
    query_place *places = rc_pool_alloc(pool, rc_case_tokens(c), sizeof *places), *next = places;
    for (int64_t s = 0, first_key = 0; places && s < c->sequences;
         first_key += rc_case_kv_length(c, s++))
        for (int64_t index = 0, keys = rc_case_kv_length(c, s); index < c->lengths[s]; index++)
            *next++ = (query_place){(int32_t)(index + keys - c->lengths[s]), (int32_t)index,
                                    (int32_t)first_key, (int32_t)keys};
    return places;
}

static void enter_window(rc_hypothesis_test *test, int64_t left, int64_t right, const char *fault) {
    rc_case other = *case_of(test);
    rc_message_text cause = {0};
    other.window[0] = left;
    other.window[1] = right;
    rc_say(&cause, "window is %s: the result is that of window %" PRId64 ",%" PRId64, fault, left,
           right);
    rc_other_mask_try(test, &other, cause.text);
}

static void enter_windows(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    int64_t left = c->window[0], right = c->window[1];
    bool has_left = left >= 0, has_right = right >= 0 && !c->causal;
    if (has_left || has_right)
        enter_window(test, -1, -1, "ignored");
    for (int by = -1; by <= 1; by += 2) {
        if (has_left && left + by >= 0)
            enter_window(test, left + by, right, "off by one");
        if (has_right && right + by >= 0)
            enter_window(test, left, right + by, "off by one");
        if (has_left && has_right && rc_min(left, right) + by >= 0)
            enter_window(test, left + by, right + by, "off by one");
    }
    if (!c->causal && left != right)
        enter_window(test, right, left, "the wrong way round");
}

static bool sees_by_rows(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    return rc_hypothesis_sees(h, head, query, key) && key.row <= query.row;
}

typedef struct {
    const query_place *places;
    int64_t by;
    bool from_top_left;
} causal_edge;

/* The mask is not causal. */
static bool sees_to_edge(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const causal_edge *edge = h->context;
    if (!rc_hypothesis_sees(h, head, query, key))
        return false;
    const query_place *own = &edge->places[rc_hypothesis_query(h, query)];
    return rc_hypothesis_key(h, key) - own->first_key <=
           (edge->from_top_left ? own->index : own->position) + edge->by;
}

static void enter_edge(rc_hypothesis_test *test, rc_hypothesis h, const query_place *places,
                       int64_t by) {
    h.sees = sees_to_edge;
    h.context = &(causal_edge){places, .by = by};
    if (by == 1 || by == -1)
        rc_hypothesis_try(test, &h, "the causal edge is off by one: %s",
                          by > 0 ? "each token also sees the next" : "no token sees itself");
    else
        rc_hypothesis_try(test, by ? &h : NULL,
                          "the causal edge is off by %" PRId64 ": each token sees %" PRId64
                          " keys too %s",
                          rc_max(by, -by), rc_max(by, -by), by > 0 ? "many" : "few");
}

/* By a little, or by what padding adds to the queries, to the keys or to their difference. */
static void enter_edges(rc_hypothesis_test *test, rc_hypothesis h, const query_place *places) {
    enum { NEAR = 8 };
    const rc_case *c = case_of(test);
    const rc_tensors padded = rc_tensors_padded(c, c->dtype);
    int64_t queries = padded.rows - rc_case_tokens(c), keys = padded.key_rows - rc_case_keys(c);
    const int64_t far[] = {-queries, keys, keys - queries};
    for (int64_t by = -NEAR; by <= NEAR; by++)
        enter_edge(test, h, places, by);
    for (int i = 0; i < RC_COUNT(far); i++)
        if (rc_max(far[i], -far[i]) > NEAR)
            enter_edge(test, h, places, far[i]);
}

static void enter_causality(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    rc_case other = *c;
    other.causal = !c->causal;
    rc_other_mask_try(test, &other,
                      c->causal ? "causal is ignored" : "the mask is causal, and the case is not");
    rc_pool pool = {0};
    rc_hypothesis h;
    other.window[1] = -1;
    const query_place *places = find_places(c, &pool);
    if (c->causal && places && rc_other_mask(test, &other, &pool, &h)) {
        enter_edges(test, h, places);
        h.sees = sees_to_edge;
        const causal_edge top_left = {places, .from_top_left = true};
        h.context = &top_left;
        if (c->kv_lengths)
            rc_hypothesis_try(test, &h,
                              "the causal mask is aligned top-left, and not bottom-right");
        h.sees = sees_by_rows;
        rc_hypothesis_try(test, &h, "the causal mask is applied to each block by its local rows");
    }
    rc_pool_free(&pool);
}

typedef struct {
    const rc_case *c;
    const query_place *places;
    int64_t first_cut[2]; /* of the plain and the shifted heads */
} cuts;

/* The mask is that of whole sequences. */
static bool sees_within_cuts(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const cuts *s2 = h->context;
    if (!rc_hypothesis_sees(h, head, query, key))
        return false;
    bool shifted = s2->c->earlier_heads + head >= rc_case_all_heads(s2->c) / 2;
    const query_place *own = &s2->places[rc_hypothesis_query(h, query)];
    int64_t group = s2->c->s2_group, shift = 2 * group - s2->first_cut[shifted];
    int64_t i = own->position, j = rc_hypothesis_key(h, key) - own->first_key;
    return (i + shift) / group == (j + shift) / group;
}

/* The hypothesis comes with the queries' places as its context. */
static void enter_cuts(rc_hypothesis_test *test, rc_hypothesis h, int64_t plain, int64_t shifted,
                       const char *fault) {
    const rc_case *c = case_of(test);
    const cuts s2 = {c, h.context, {plain, shifted}};
    h.sees = sees_within_cuts;
    h.context = &s2;
    rc_hypothesis_try(test, &h,
                      "the S2 %s: the plain and the shifted heads are first cut at %" PRId64
                      " and %" PRId64 ", not %" PRId64 " and %" PRId64,
                      fault, plain, shifted, c->s2_group, c->s2_group / 2);
}

static void enter_s2(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    int64_t group = c->s2_group, half = group / 2;
    rc_case other = *c;
    other.s2_wrap = true;
    if (!c->s2_wrap)
        rc_other_mask_try(test, &other,
                          "the S2 groups are rolled, so the first half-group sees the last");
    rc_pool pool = {0};
    rc_hypothesis h;
    other.s2_group = 0;
    other.s2_wrap = false;
    if (rc_other_mask(test, &other, &pool, &h) && (h.context = find_places(c, &pool))) {
        enter_cuts(test, h, group, group, "shift is missing");
        enter_cuts(test, h, half, half, "shift is applied to all heads");
        enter_cuts(test, h, half, group, "shift is on the wrong half of the heads");
        for (int by = -1; by <= 1; by += 2) {
            enter_cuts(test, h, group, half + by, "cut is off by one");
            enter_cuts(test, h, group + by, half, "cut is off by one");
            enter_cuts(test, h, group + by, half + by, "cut is off by one");
        }
    }
    rc_pool_free(&pool);
}

/* The case without a key, and without any that goes with it. */
static rc_case without(const rc_case *c, const rc_key *key) {
    rc_case other = *c;
    for (const rc_key *each = rc_keys; each->name; each++)
        if (each == key || (each->goes_with && rc_key_named(each->goes_with) == key))
            rc_key_reset(each, &other);
    return other;
}

/* Each sequence gains `offsets` tokens at its start, which no rank holds. */
static rc_shard *moved_on(const rc_case *side, const rc_shard *shards, const int64_t *offsets,
                          rc_pool *pool) {
    int64_t *moved = rc_pool_alloc(pool, rc_case_tokens(side), sizeof *moved);
    rc_shard *result = rc_pool_alloc(pool, side->ranks, sizeof *result);
    for (int64_t s = 0, token = 0, added = 0; moved && s < side->sequences; added += offsets[s++])
        for (int64_t end = token + side->lengths[s]; token < end; token++)
            moved[token] = token + added + offsets[s];
    for (int64_t rank = 0; moved && result && rank < side->ranks; rank++) {
        const rc_shard *own = &shards[rank];
        int64_t *tokens = rc_pool_alloc(pool, own->rows, sizeof *tokens);
        result[rank] = (rc_shard){own->rank, own->rows, .token = tokens};
        for (int64_t row = 0; tokens && row < own->rows; row++)
            tokens[row] = own->token[row] == RC_PADDING ? RC_PADDING : moved[own->token[row]];
    }
    return result;
}

/* Positions that start at `offset`, or if that is negative, at the sequence's place in the stream.
 */
static bool count_positions_from(const rc_hypothesis_test *test, int64_t offset, int64_t period,
                                 rc_pool *pool, rc_hypothesis *h) {
    const rc_case *c = case_of(test), keys = rc_case_of_keys(c);
    int64_t *offsets = rc_pool_alloc(pool, 3 * c->sequences, sizeof *offsets), added = 0;
    rc_layout *layout = rc_pool_alloc(pool, 1, sizeof *layout);
    if (!offsets || !layout || c->given_count > 0)
        return false;
    int64_t *lengths = offsets + c->sequences, *kv_lengths = lengths + c->sequences;
    for (int64_t s = 0, first = 0; s < c->sequences; first += keys.lengths[s++]) {
        added += offsets[s] = (offset < 0 ? first : offset) % period;
        lengths[s] = c->lengths[s] + offsets[s];
        kv_lengths[s] = keys.lengths[s] + offsets[s];
    }
    rc_case other = *c;
    other.lengths = lengths;
    other.kv_lengths = kv_lengths;
    other.padded_lengths = NULL;
    if (added == 0 || added > 8 * rc_case_tokens(c) || !rc_other_mask(test, &other, pool, h))
        return false;
    *layout = (rc_layout){c->ranks, moved_on(c, h->believed->shards, offsets, pool),
                          .key_shards = moved_on(&keys, h->believed->key_shards, offsets, pool)};
    h->believed = layout;
    return !pool->exhausted;
}

static void enter_borders(rc_hypothesis_test *test, const rc_key *key, int64_t period) {
    const struct {
        int64_t offset;
        const char *fault;
    } ways[] = {{1, "is off by one: its borders are one token early"},
                {period - 1, "is off by one: its borders are one token late"},
                {-1, "is counted from the start of the stream, and not of each sequence"}};
    for (int i = 0; i < RC_COUNT(ways); i++) {
        rc_pool pool = {0};
        rc_hypothesis h;
        bool made =
            (i != 1 || period > 2) && count_positions_from(test, ways[i].offset, period, &pool, &h);
        rc_hypothesis_try(test, made ? &h : NULL, "%s %s", key->name, ways[i].fault);
        rc_pool_free(&pool);
    }
}

static void enter_key(rc_hypothesis_test *test, const rc_key *key) {
    rc_message_text cause = {0};
    const rc_case ignored = without(case_of(test), key);
    rc_say(&cause, "%s is ignored", key->name);
    rc_other_mask_try(test, &ignored, cause.text);
    if (key->type != RC_KEY_INTEGER)
        return;
    int64_t right = *(int64_t *)rc_key_field(key, case_of(test));
    for (int64_t value = right - 1; value <= right + 1; value += 2) {
        rc_case other = ignored;
        *(int64_t *)rc_key_field(key, &other) = value;
        cause = (rc_message_text){0};
        rc_say(&cause, "%s is off by one: the result is that of %" PRId64 ", not %" PRId64,
               key->name, value, right);
        if (!rc_key_is_preset(key, &other))
            rc_other_mask_try(test, &other, cause.text);
    }
    test->family.compound = true;
    if (key->is_period)
        enter_borders(test, key, right);
    test->family.compound = false;
}

static void enter_layout(rc_hypothesis_test *test, const rc_case *other) {
    const rc_case *c = case_of(test);
    rc_pool pool = {0};
    rc_hypothesis h;
    if ((other->layout != c->layout || other->scope != c->scope) &&
        rc_other_placement(test, other, &pool, &h))
        rc_hypothesis_try(test, &h, "the code expects another layout: --layout %s --scope %s",
                          rc_key_choice(rc_key_named("layout"), other),
                          rc_key_choice(rc_key_named("scope"), other));
    rc_pool_free(&pool);
}

static void enter_layouts(rc_hypothesis_test *test, rc_case other) {
    rc_scope own = other.scope;
    for (int turn = 0; turn < (other.sequences > 1 ? RC_SCOPES : 1); turn++)
        for (other.layout = 0; other.layout < RC_LAYOUTS; other.layout++) {
            other.scope = (own + turn) % RC_SCOPES;
            enter_layout(test, &other);
        }
}

/* How a ring hands the window to a kernel that knows only its block. */
typedef struct {
    const query_place *places;
    const int64_t *window;
    bool causal;
    bool busy_part; /* the block is cut down to the rows that causality leaves */
    bool both_sides, own_block_only;
} local_window;

/* The first row whose token is at least this. The shard has no padding. */
static int64_t row_of(const rc_shard *shard, int64_t token) {
    int64_t lo = 0;
    for (int64_t hi = shard->rows; lo < hi;) {
        int64_t middle = (lo + hi) / 2;
        if (shard->token[middle] < token)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

/* The mask has no window. A kernel aligns a block's last query with its last key. */
static bool sees_in_local_window(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const local_window *local = h->context;
    if (!rc_hypothesis_sees(h, head, query, key))
        return false;
    if (local->own_block_only && query.rank != key.rank)
        return true;
    const rc_shard *queries = &h->believed->shards[query.rank],
                   *keys = &h->believed->shards[key.rank];
    const query_place *own = &local->places[queries->token[query.row]];
    int64_t end = own->first_key + own->keys, query_end = row_of(queries, end);
    if (local->busy_part && local->causal)
        end = queries->token[query_end - 1] + 1;
    int64_t after = (key.row - row_of(keys, end)) - (query.row - query_end);
    return (local->window[0] < 0 || -after <= local->window[0]) &&
           (!local->both_sides || local->window[1] < 0 || after <= local->window[1]);
}

static void enter_local_windows(rc_hypothesis_test *test, rc_case padded) {
    const rc_case *c = case_of(test);
    rc_pool pool = {0};
    rc_hypothesis h;
    padded.window[0] = padded.window[1] = -1;
    const query_place *places = find_places(&padded, &pool);
    bool made = places && rc_other_placement(test, &padded, &pool, &h);
    for (int variant = 0; made && variant < 8; variant++) {
        const local_window local = {places,      c->window,   c->causal,
                                    variant & 1, variant & 2, variant & 4};
        h.sees = sees_in_local_window;
        h.context = &local;
        rc_hypothesis_try(
            test, &h,
            "window is applied per block, by local rows and not by position in the sequence");
    }
    rc_pool_free(&pool);
}

static void enter_placements(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    rc_pool pool = {0};
    rc_case padded;
    rc_hypothesis h;
    rc_error err;
    if (rc_case_with_padding(c, &pool, &padded, &err) == RC_OK) {
        bool has_padding = rc_case_rows(c) > rc_case_tokens(c);
        if (has_padding && rc_other_placement(test, &padded, &pool, &h))
            rc_hypothesis_try(test, &h, "padding is attended to, as if it were tokens");
        rc_case plain = *c;
        plain.ulysses = 1;
        if (c->ulysses > 1 && rc_other_placement(test, &plain, &pool, &h))
            rc_hypothesis_try(test, &h, "the code expects another layout: --ulysses 1");
        if (c->ranks > 1)
            enter_layouts(test, *c);
        test->family.compound = true;
        if (c->ranks > 1 && has_padding)
            enter_layouts(test, padded);
        test->family.compound = false;
        if (c->ranks > 1 && (c->window[0] >= 0 || (c->window[1] >= 0 && !c->causal)) &&
            !c->s2_group && !c->kv_lengths)
            enter_local_windows(test, padded);
    }
    rc_pool_free(&pool);
}

static bool crosses_documents(const rc_case *c, const rc_mask *mask) {
    for (const rc_mask_group *g = mask->groups; g < mask->groups + mask->group_count; g++) {
        const rc_runs *row = g->of_query;
        for (int64_t s = 0, first = 0; s < c->sequences; first += rc_case_kv_length(c, s++))
            for (const rc_runs *end = row + c->lengths[s]; row < end; row++)
                if (row->count > 0 &&
                    (row->lo < first || row->hi > first + rc_case_kv_length(c, s)))
                    return true;
    }
    return false;
}

static void enter_one_document(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    const rc_tensors whole = rc_tensors_whole(c, c->dtype), padded = rc_tensors_padded(c, c->dtype);
    rc_case other = *c;
    other.sequences = 1;
    other.lengths = &whole.rows;
    other.kv_lengths = c->kv_lengths ? &whole.key_rows : NULL;
    other.padded_lengths = NULL;
    rc_pool pool = {0};
    rc_hypothesis h;
    bool made = rc_other_mask(test, &other, &pool, &h);
    /* Slices, lists and chunks may keep the documents apart even so. */
    const char *cause =
        made && !crosses_documents(c, h.mask)
            ? "positions are counted from the start of the stream, and not of each sequence"
            : "documents leak: the packed sequences are taken for one";
    rc_hypothesis_try(test, made ? &h : NULL, "%s", cause);

    /* Code that knows of no documents knows of no padding, and lays out its rows as one. */
    other.lengths = &padded.rows;
    other.kv_lengths = c->kv_lengths ? &padded.key_rows : NULL;
    if (rc_other_placement(test, &other, &pool, &h))
        rc_hypothesis_try(test, &h, "%s", cause);
    rc_pool_free(&pool);
}

static bool sees_own_rank(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    return query.rank == key.rank && rc_hypothesis_sees(h, head, query, key);
}

static void enter_skipped_ring(rc_hypothesis_test *test) {
    rc_hypothesis h = rc_hypothesis_right(test->sample->evidence);
    h.sees = sees_own_rank;
    rc_hypothesis_try(test, &h, "the ring is skipped: ranks miss all keys of other ranks");
}

/* Gathered keys are in the order of the ranks, and must be put back in that of their tokens. */
static void enter_keys_in_rank_order(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    rc_pool pool = {0};
    rc_case own, gathered;
    rc_hypothesis h, of_keys;
    rc_error err;
    if (rc_case_with_padding(c, &pool, &own, &err) == RC_OK) {
        gathered = own;
        gathered.layout = RC_CONTIGUOUS;
        gathered.scope = RC_PER_STREAM;
        if (rc_other_placement(test, &own, &pool, &h) &&
            rc_other_placement(test, &gathered, &pool, &of_keys)) {
            rc_layout mixed = *h.believed;
            mixed.key_shards = of_keys.believed->key_shards;
            h.believed = &mixed;
            rc_hypothesis_try(test, &h,
                              "the keys are masked as if the ranks held them in order, as when "
                              "gathered keys are not reordered");
        }
    }
    rc_pool_free(&pool);
}

static void enter_all(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    enter_windows(test);
    if (c->ranks > 1)
        enter_skipped_ring(test);
    for (const rc_key *key = rc_keys; key->name; key++)
        if (key->of_mask && !rc_key_is_preset(key, c))
            enter_key(test, key);
    if (c->s2_group > 0)
        enter_s2(test);
    rc_hypothesis_try_lists(test);
    if (c->sequences > 1)
        enter_one_document(test);
    if (c->layout != RC_OWN)
        enter_placements(test);
    enter_causality(test);
    test->family.compound = true;
    if (c->ranks > 1 && c->layout != RC_OWN)
        enter_keys_in_rank_order(test);
}

void rc_hypothesis_try_masks(rc_hypothesis_test *test) {
    unsigned probe = RC_ON(rc_probe_for(test->sample->tensor));
    rc_pool pool = {0};
    const rc_case base = rc_lists_as_given(test->sample->evidence, &pool);
    test->family = (rc_hypothesis_family){
        RC_ON(RC_NORMAL) | probe | RC_ON(RC_GRADED) | RC_ON(RC_GIVEN), probe, .of_mask = true};
    test->base = &base;
    if (test->family.tested_on & RC_ON(test->sample->evidence->truth->kind))
        enter_all(test);
    assert(test->number <= RC_MOST_MASK_HYPOTHESES);
    /* The later families keep their places, whether these were made or not. */
    test->number = RC_MOST_MASK_HYPOTHESES;
    test->base = NULL;
    rc_pool_free(&pool);
}
