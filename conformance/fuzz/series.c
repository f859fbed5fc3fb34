#include "conformance/fuzz/series.h"

#include "conformance/formats/case_json.h"
#include "conformance/formats/slices_json.h"
#include "conformance/inputs/draw.h"
#include "conformance/suite/trial.h"
#include "reference/base/integer.h"

#include <math.h>

enum { MOST_ATTEMPTS = 5000, MOST_SEQUENCES = 40 };

/* One attempt at a case. No expression draws twice, since C leaves the order of operands open. */
typedef struct {
    const rc_series *series;
    int64_t number, attempt, draws;
    json_t *keys; /* starts as the pins */
    bool valid;   /* though it may be too large to run */
    bool plain;   /* no optional feature, as many implementations have none */
} draft;

static int64_t between(draft *d, int64_t low, int64_t high) {
    const rc_case seeded = {.seed = d->series->seed};
    uint64_t bits = rc_draw(&seeded, 0, d->number, d->attempt, d->draws++).v[0];
    return low + (int64_t)(bits % (uint64_t)(rc_max(high - low, 0) + 1));
}

#define ONE_OF(d, table) ((table)[between(d, 0, RC_COUNT(table) - 1)])

static bool one_in(draft *d, int64_t odds) {
    return between(d, 1, odds) == 1;
}

static bool features(draft *d, int64_t odds) {
    return !d->plain && one_in(d, odds);
}

/* Takes the value, and uses it unless the key is pinned. */
static json_t *offer(draft *d, const char *key, json_t *value) {
    if (json_object_get(d->keys, key))
        json_decref(value);
    else
        json_object_set_new(d->keys, key, value);
    return json_object_get(d->keys, key);
}

static int64_t offer_integer(draft *d, const char *key, int64_t value) {
    return json_integer_value(offer(d, key, json_integer(value)));
}

static int64_t integer_or(const draft *d, const char *key, int64_t otherwise) {
    json_t *value = json_object_get(d->keys, key);
    return value ? json_integer_value(value) : otherwise;
}

static int64_t divisor_of(draft *d, int64_t n) {
    int64_t divisor = between(d, 1, n);
    while (n % divisor != 0)
        divisor--;
    return divisor;
}

/* 0 to `most`, and mostly on or beside a border of tiles, of `pieces`, or of both. */
static int64_t edgy_size(draft *d, int64_t pieces, int64_t most) {
    static const int64_t tiles[] = {8, 16, 32, 64, 64, 128, 128, 256};
    int64_t tile = ONE_OF(d, tiles);
    const int64_t units[] = {1, 1, pieces, pieces, tile, tile, tile * pieces};
    int64_t unit = ONE_OF(d, units);
    int64_t reach = one_in(d, 3) ? rc_min(2, most / unit) : most / unit;
    int64_t border = unit * between(d, reach > 0, reach);
    return rc_clamp(reach > 0 ? border + between(d, -1, 1) : between(d, 0, most), 0, most);
}

static void draw_heads(draft *d) {
    static const int64_t groups[] = {1, 1, 1, 2, 2, 3, 4, 5}, shared[] = {1, 1, 1, 2, 2, 3};
    static const int64_t usual[] = {16, 32, 64, 64, 64, 128};
    static const int64_t odd[] = {1, 2, 3, 7, 8, 13, 17, 33, 63, 65, 80, 96, 192, 255, 256};
    int64_t heads = integer_or(d, "heads", 0);
    int64_t kv_heads =
        offer_integer(d, "kv_heads", heads > 0 ? divisor_of(d, heads) : ONE_OF(d, shared));
    heads = offer_integer(d, "heads", kv_heads * ONE_OF(d, groups));
    int64_t dim = offer_integer(d, "head_dim", features(d, 2) ? ONE_OF(d, odd) : ONE_OF(d, usual));
    if (features(d, 4))
        offer_integer(d, "v_head_dim", one_in(d, 2) ? ONE_OF(d, odd) : ONE_OF(d, usual));
    int64_t row = rc_max(heads * dim, kv_heads * integer_or(d, "v_head_dim", dim));
    if (features(d, 8))
        offer_integer(d, "row_stride", one_in(d, 2) ? 3 * row : row + between(d, 0, 9));
}

static void draw_numbers(draft *d) {
    static const rc_dtype dtypes[] = {RC_BF16, RC_BF16, RC_FP16, RC_FP16, RC_FP32, RC_FP64};
    static const double gains[] = {0, -1, 0.1, 0.7, 1.5, 3, 8}, caps[] = {0.3, 1, 5, 30, 50};
    offer(d, "dtype", json_string(rc_dtype_names[ONE_OF(d, dtypes)]));
    if (features(d, 4))
        offer(d, "scale", json_real(ONE_OF(d, gains) / sqrt((double)integer_or(d, "head_dim", 1))));
    if (features(d, 5))
        offer(d, "softcap", json_real(ONE_OF(d, caps)));
    offer(d, "sinks", json_boolean(features(d, 5)));
    offer_integer(d, "repeat", features(d, 30) ? 2 : 1);
    offer_integer(d, "seed", between(d, 0, 999999));
}

static void draw_layout(draft *d) {
    static const char *const layouts[] = {"contiguous", "zigzag", "zigzag", "striped"};
    static const char *const unevens[] = {"pad", "pad", "split", "chunk"};
    static const int64_t multiples[] = {2, 3, 8, 16, 64, 128};
    int64_t most = one_in(d, 8) ? d->series->max_ranks : rc_min(d->series->max_ranks, 8);
    int64_t parts = integer_or(d, "ulysses", 1);
    int64_t ranks = offer_integer(d, "ranks", parts * between(d, 1, most / parts));
    if (features(d, 4))
        offer_integer(d, "ulysses", divisor_of(d, ranks));
    bool own = d->series->backend && features(d, 12);
    offer(d, "layout", json_string(own ? "own" : ONE_OF(d, layouts)));
    offer(d, "scope", json_string(one_in(d, 3) ? "stream" : "sequence"));
    offer(d, "uneven", json_string(ONE_OF(d, unevens)));
    if (features(d, 8))
        offer_integer(d, "pad_to_multiple_of", ONE_OF(d, multiples));
}

static void draw_mask(draft *d, int64_t tokens) {
    int64_t window[2], ranks = integer_or(d, "ranks", 1);
    offer(d, "causal", json_boolean(!one_in(d, 3)));
    for (int side = 0; side < 2; side++)
        window[side] = features(d, side == 0 ? 3 : 4) ? edgy_size(d, ranks, tokens / 2) : -1;
    offer(d, "window", rc_integers_to_json(window, 2));
    bool wraps = json_is_true(offer(d, "s2_wrap", json_boolean(features(d, 12))));
    if (wraps || features(d, 6))
        offer_integer(d, "s2_group",
                      rc_round_up(rc_max(edgy_size(d, ranks, tokens / 2), 1), wraps ? 2 : 1));
}

/* That of any pinned list. */
static int64_t count_sequences(draft *d) {
    static const char *const lists[] = {"lengths", "kv_lengths", "prefix_lengths",
                                        "padded_lengths"};
    static const int64_t counts[] = {1, 1, 1, 2, 2, 3, 4, 5};
    for (int i = 0; i < RC_COUNT(lists); i++) {
        int64_t count = (int64_t)json_array_size(json_object_get(d->keys, lists[i]));
        if (count > (i == 0 ? 0 : 1))
            return count;
    }
    return one_in(d, 12) ? between(d, 6, MOST_SEQUENCES) : ONE_OF(d, counts);
}

/* They add up to `tokens` at most. A short one leaves ranks empty. */
static json_t *draw_lengths(draft *d, int64_t count, int64_t tokens) {
    bool wraps = json_is_true(json_object_get(d->keys, "s2_wrap"));
    int64_t unit = wraps ? rc_max(integer_or(d, "s2_group", 1), 1) : 1;
    int64_t pieces = integer_or(d, "ranks", 1) * between(d, 1, 2);
    json_t *lengths = json_array();
    for (int64_t left = count; left > 0; left--) {
        int64_t most = rc_min(tokens, 2 * tokens / left + 1);
        int64_t length = one_in(d, 10)  ? 0
                         : one_in(d, 6) ? between(d, 0, rc_min(most, pieces + 1))
                                        : edgy_size(d, pieces, most);
        json_array_append_new(lengths, json_integer(length / unit * unit));
        tokens -= length / unit * unit;
    }
    return lengths;
}

static void draw_sequences(draft *d, int64_t tokens) {
    int64_t count = count_sequences(d), pieces = 2 * integer_or(d, "ranks", 1);
    const json_t *lengths = offer(d, "lengths", draw_lengths(d, count, tokens));
    if (features(d, 4))
        offer(d, "kv_lengths", draw_lengths(d, count, tokens));
    json_t *prefixes = json_array(), *padded = json_array();
    for (int64_t s = 0; s < count; s++) {
        int64_t length = json_integer_value(json_array_get(lengths, s));
        json_array_append_new(prefixes, json_integer(edgy_size(d, pieces, length + 1)));
        json_array_append_new(padded,
                              json_integer(rc_round_up(length + between(d, 0, 40), pieces)));
    }
    if (features(d, 5))
        offer(d, "prefix_lengths", json_incref(prefixes));
    if (features(d, 5))
        offer(d, "padded_lengths", json_incref(padded));
    json_decref(prefixes);
    json_decref(padded);
}

enum { MOST_CUTS = 6 };

/* Ascending, from 0 to `size`. Returns how many ranges they make. */
static int draw_cuts(draft *d, int64_t size, int64_t cuts[MOST_CUTS + 1]) {
    int count = (int)between(d, 1, MOST_CUTS);
    cuts[0] = 0;
    for (int i = 1; i < count; i++)
        cuts[i] = cuts[i - 1] + edgy_size(d, integer_or(d, "ranks", 1),
                                          (size - cuts[i - 1]) * 2 / (count - i + 1));
    cuts[count] = size;
    return count;
}

static int64_t total_of(const json_t *lengths) {
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(lengths); i++)
        total += json_integer_value(json_array_get(lengths, i));
    return total;
}

/* Some cells of a grid, so that none overlap. */
static json_t *draw_slices(draft *d) {
    const json_t *lengths = json_object_get(d->keys, "lengths"),
                 *kv_lengths = json_object_get(d->keys, "kv_lengths");
    int64_t queries[MOST_CUTS + 1], keys[MOST_CUTS + 1], heads = integer_or(d, "heads", 1);
    int rows = draw_cuts(d, total_of(lengths), queries);
    int columns = draw_cuts(d, total_of(kv_lengths ? kv_lengths : lengths), keys);
    bool by_head = one_in(d, 4);
    json_t *slices = json_array();
    for (int cell = 0; cell < rows * columns; cell++) {
        const int64_t *q = queries + cell / columns, *k = keys + cell % columns;
        rc_slice slice = {{q[0], q[1]},
                          {k[0], k[1]},
                          {0, -1},
                          one_in(d, 2) ? RC_SLICE_FULL : between(d, 0, RC_SLICE_TYPES - 1)};
        if (by_head && one_in(d, 2)) {
            slice.heads.lo = between(d, 0, heads - 1);
            slice.heads.hi = between(d, slice.heads.lo + 1, heads);
        }
        if (!one_in(d, 3))
            json_array_append_new(slices, rc_slice_to_json(&slice));
    }
    return slices;
}

static void draw_patterns(draft *d, int64_t tokens) {
    int64_t ranks = integer_or(d, "ranks", 1);
    if (features(d, 6))
        offer_integer(d, "chunk_size", edgy_size(d, ranks, tokens / 2));
    if (features(d, 6))
        offer_integer(d, "causal_block", 1 + edgy_size(d, ranks, tokens / 3));
    if (features(d, 3))
        offer_integer(d, "sink_tokens", edgy_size(d, ranks, tokens / 4));
    if (features(d, 5))
        offer(d, "slices", draw_slices(d));
    if (features(d, 6))
        offer_integer(d, "top_k", rc_min(edgy_size(d, ranks, tokens / 3), RC_MAX_TOP_K));
}

static rc_status try_draft(draft *d, rc_error *err) {
    static const int64_t shares[] = {1, 1, 2, 4, 8, 32};
    int64_t tokens = rc_ceil_div(d->series->max_tokens, ONE_OF(d, shares));
    d->plain = one_in(d, 4);
    draw_heads(d);
    draw_numbers(d);
    draw_layout(d);
    draw_mask(d, tokens);
    draw_sequences(d, tokens);
    draw_patterns(d, tokens);

    rc_pool pool = {0};
    rc_case c;
    rc_status status = rc_case_from_json(d->keys, &pool, &c, err);
    if (status == RC_OK)
        status = rc_case_check(&c, err);
    d->valid = status == RC_OK;
    if (status == RC_OK)
        status = rc_trials_take(&c, err);
    if (status == RC_OK && d->series->backend)
        status = d->series->backend->takes(&c, err);
    rc_pool_free(&pool);
    return status;
}

/* The draws rely on each pin being in its range. */
static rc_status check_pins(json_t *pins, rc_pool *pool, rc_error *err) {
    json_t *keys = json_pack("{si}", "lengths", 0);
    json_object_update(keys, pins);
    rc_status status = rc_case_from_json(keys, pool, &(rc_case){0}, err);
    json_decref(keys);
    return status;
}

rc_status rc_series_draw(const rc_series *series, int64_t number, rc_pool *pool, rc_case *c,
                         rc_error *err) {
    RC_TRY(check_pins(series->pins, pool, err));
    bool any_valid = false; /* its refusal says more than a clash of two drawn keys */
    for (int64_t attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        rc_error why;
        draft d = {series, number, attempt, .keys = json_copy(series->pins)};
        bool fits = try_draft(&d, &why) == RC_OK;
        if (!fits && (d.valid || !any_valid))
            *err = why;
        any_valid |= d.valid;
        rc_status status = fits ? rc_case_from_json(d.keys, pool, c, err) : RC_OK;
        json_decref(d.keys);
        if (fits)
            return status;
    }
    return RC_FAIL(err, RC_INVALID, "none of %d cases drawn with these flags can run; the last: %s",
                   MOST_ATTEMPTS, err->message);
}
