/* Causes in the mask. */
#include "conformance/diagnosis/hypothesis_test.h"
#include "conformance/formats/case_json.h"
#include "conformance/inputs/probe.h"

#include <inttypes.h>

static const rc_case *case_of(const rc_hypothesis_test *test) {
    return test->sample->evidence->c;
}

/* No fault but the mask of another case, whose layout must give each rank as many rows. */
static bool believe(const rc_hypothesis_test *test, const rc_case *other, rc_pool *pool,
                    rc_hypothesis *h) {
    const rc_evidence *e = test->sample->evidence;
    rc_mask_index *mask_index = rc_pool_alloc(pool, 1, sizeof *mask_index);
    rc_layout *layout = rc_pool_alloc(pool, 1, sizeof *layout);
    rc_error err;
    *h = rc_hypothesis_right(e);
    h->mask_index = mask_index;
    h->believed = layout;
    if (!mask_index || !layout)
        return false;
    *layout = *e->layout;
    if (rc_case_check(other, &err) != RC_OK ||
        rc_mask_index_make(other, pool, mask_index, &err) != RC_OK ||
        (other->layout != RC_OWN && rc_layout_make(other, pool, layout, &err) != RC_OK))
        return false;
    for (int64_t rank = 0; rank < layout->ranks; rank++)
        if (layout->shards[rank].rows != e->layout->shards[rank].rows ||
            layout->key_shards[rank].rows != e->layout->key_shards[rank].rows)
            return false;
    return true;
}

/* `other` has the same tokens in the same places. */
static void enter_case(rc_hypothesis_test *test, const rc_case *other, const char *cause) {
    rc_pool pool = {0};
    rc_mask_index mask_index;
    rc_error err;
    rc_hypothesis h = rc_hypothesis_right(test->sample->evidence);
    h.mask_index = &mask_index;
    bool made = rc_case_check(other, &err) == RC_OK &&
                rc_mask_index_make(other, &pool, &mask_index, &err) == RC_OK;
    rc_hypothesis_try(test, made ? &h : NULL, "%s", cause);
    rc_pool_free(&pool);
}

static void enter_window(rc_hypothesis_test *test, int64_t left, int64_t right, const char *fault) {
    rc_case other = *case_of(test);
    rc_message_text cause = {0};
    other.window[0] = left;
    other.window[1] = right;
    rc_say(&cause, "window is %s: the result is that of window %" PRId64 ",%" PRId64, fault, left,
           right);
    enter_case(test, &other, cause.text);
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

static rc_mask_entry entry_of(const rc_hypothesis *h, int64_t head, rc_row query) {
    return rc_mask_entry_of_query(h->mask_index, head,
                                  h->believed->shards[query.rank].token[query.row]);
}

/* How far the key lies after the query, in one segment. */
static int64_t ahead(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    return rc_mask_entry_of_key(h->mask_index, head,
                                h->believed->key_shards[key.rank].token[key.row])
               .index -
           entry_of(h, head, query).index;
}

/* The mask index of this and the next is not causal. */
static bool sees_from_top_left(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    return rc_hypothesis_sees(h, head, query, key) &&
           ahead(h, head, query, key) <= -entry_of(h, head, query).segment->queries.lo;
}

static bool sees_to_edge(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    return rc_hypothesis_sees(h, head, query, key) &&
           ahead(h, head, query, key) <= *(const int64_t *)h->context;
}

static void enter_edge(rc_hypothesis_test *test, rc_hypothesis h, int64_t by) {
    h.sees = sees_to_edge;
    h.context = &by;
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
static void enter_edges(rc_hypothesis_test *test, rc_hypothesis h) {
    enum { NEAR = 8 };
    const rc_case *c = case_of(test);
    const rc_tensors padded = rc_tensors_padded(c, c->dtype);
    int64_t queries = padded.rows - rc_case_tokens(c), keys = padded.key_rows - rc_case_keys(c);
    const int64_t far[] = {-queries, keys, keys - queries};
    for (int64_t by = -NEAR; by <= NEAR; by++)
        enter_edge(test, h, by);
    for (int i = 0; i < RC_COUNT(far); i++)
        if (rc_max(far[i], -far[i]) > NEAR)
            enter_edge(test, h, far[i]);
}

static void enter_causality(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    rc_case other = *c;
    other.causal = !c->causal;
    enter_case(test, &other,
               c->causal ? "causal is ignored" : "the mask is causal, and the case is not");
    rc_pool pool = {0};
    rc_hypothesis h;
    other.window[1] = -1;
    if (c->causal && believe(test, &other, &pool, &h)) {
        enter_edges(test, h);
        h.sees = sees_from_top_left;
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
    int64_t first_cut[2]; /* of the plain and the shifted heads */
} cuts;

/* The mask index is that of whole sequences. */
static bool sees_within_cuts(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const cuts *s2 = h->context;
    if (!rc_hypothesis_sees(h, head, query, key))
        return false;
    int64_t group = s2->c->s2_group,
            shift = 2 * group - s2->first_cut[head >= rc_case_plain_heads(s2->c)];
    int64_t i = h->mask_index->queries[0][h->believed->shards[query.rank].token[query.row]].index;
    int64_t j = h->mask_index->keys[0][h->believed->key_shards[key.rank].token[key.row]].index;
    return (i + shift) / group == (j + shift) / group;
}

static void enter_cuts(rc_hypothesis_test *test, rc_hypothesis h, int64_t plain, int64_t shifted,
                       const char *fault) {
    const rc_case *c = case_of(test);
    const cuts s2 = {c, {plain, shifted}};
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
    other.s2_wrap = !c->s2_wrap;
    enter_case(test, &other,
               c->s2_wrap ? "s2_wrap is ignored"
                          : "the S2 groups are rolled, so the first half-group sees the last");
    rc_pool pool = {0};
    rc_hypothesis h;
    other.s2_group = 0;
    other.s2_wrap = false;
    if (believe(test, &other, &pool, &h)) {
        rc_hypothesis_try(test, &h, "s2_group is ignored");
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
    for (other.s2_group = group - 1; other.s2_group <= group + 1; other.s2_group += 2)
        enter_case(test, &other, "s2_group is off by one");
}

static void enter_layout(rc_hypothesis_test *test, const rc_case *other) {
    const rc_case *c = case_of(test);
    json_t *keys = rc_case_to_json(other);
    rc_pool pool = {0};
    rc_hypothesis h;
    if ((other->layout != c->layout || other->scope != c->scope) && believe(test, other, &pool, &h))
        rc_hypothesis_try(test, &h, "the code expects another layout: --layout %s --scope %s",
                          json_string_value(json_object_get(keys, "layout")),
                          json_string_value(json_object_get(keys, "scope")));
    rc_pool_free(&pool);
    json_decref(keys);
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

/* The mask index has no window. A kernel aligns a block's last query with its last key. */
static bool sees_in_local_window(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const local_window *local = h->context;
    if (!rc_hypothesis_sees(h, head, query, key))
        return false;
    if (local->own_block_only && query.rank != key.rank)
        return true;
    const rc_shard *queries = &h->believed->shards[query.rank],
                   *keys = &h->believed->shards[key.rank];
    const rc_segment *sequence =
        rc_mask_entry_of_query(h->mask_index, head, queries->token[query.row]).segment;
    int64_t end = sequence->first_key + sequence->length, query_end = row_of(queries, end);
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
    bool made = believe(test, &padded, &pool, &h);
    for (int variant = 0; made && variant < 8; variant++) {
        const local_window local = {c->window, c->causal, variant & 1, variant & 2, variant & 4};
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
        if (has_padding && believe(test, &padded, &pool, &h))
            rc_hypothesis_try(test, &h, "padding is attended to, as if it were tokens");
        rc_case plain = *c;
        plain.ulysses = 1;
        if (c->ulysses > 1 && believe(test, &plain, &pool, &h))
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

static void enter_one_document(rc_hypothesis_test *test) {
    static const char *const cause = "documents leak: the packed sequences are taken for one";
    const rc_case *c = case_of(test);
    const rc_tensors whole = rc_tensors_whole(c, c->dtype), padded = rc_tensors_padded(c, c->dtype);
    rc_case other = *c;
    other.sequences = 1;
    other.lengths = &whole.rows;
    other.kv_lengths = c->kv_lengths ? &whole.key_rows : NULL;
    other.padded_lengths = NULL;
    enter_case(test, &other, cause);

    /* Code that knows of no documents knows of no padding, and lays out its rows as one. */
    rc_pool pool = {0};
    rc_hypothesis h;
    other.lengths = &padded.rows;
    other.kv_lengths = c->kv_lengths ? &padded.key_rows : NULL;
    if (believe(test, &other, &pool, &h))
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
        if (believe(test, &own, &pool, &h) && believe(test, &gathered, &pool, &of_keys)) {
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

void rc_hypothesis_try_masks(rc_hypothesis_test *test) {
    const rc_case *c = case_of(test);
    unsigned probe = RC_ON(rc_probe_for(test->sample->tensor));
    test->family = (rc_hypothesis_family){
        RC_ON(RC_NORMAL) | probe | RC_ON(RC_GRADED) | RC_ON(RC_GIVEN), probe, .of_mask = true};
    enter_windows(test);
    if (c->ranks > 1)
        enter_skipped_ring(test);
    if (c->s2_group > 0)
        enter_s2(test);
    if (c->sequences > 1)
        enter_one_document(test);
    if (c->layout != RC_OWN)
        enter_placements(test);
    enter_causality(test);
    rc_case other = *c;
    other.prefix_lengths = NULL;
    if (c->prefix_lengths)
        enter_case(test, &other, "prefix_lengths is ignored");
    test->family.compound = true;
    if (c->ranks > 1 && c->layout != RC_OWN)
        enter_keys_in_rank_order(test);
}
