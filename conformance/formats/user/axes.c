#include "conformance/formats/user/axes.h"

#include "conformance/formats/case_json.h"
#include "conformance/formats/stored_results.h"
#include "conformance/formats/user/masks.h"
#include "conformance/formats/user/sequences.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* Packed rows lie as a batch of one does, without that axis. */
static const struct {
    const char *name, *words;
    int samples, length, heads; /* the axis of each, among four */
} orders[] = {
    [RC_BSHD] = {"bshd", "batch, length, heads, dim", 0, 1, 2},
    [RC_BHSD] = {"bhsd", "batch, heads, length, dim", 0, 2, 1},
    [RC_SBHD] = {"sbhd", "length, batch, heads, dim", 1, 0, 2},
    [RC_PACKED] = {NULL, "rows, heads, dim", 0, 1, 2},
};

const char *rc_order_words(rc_order order) {
    return orders[order].words;
}

static rc_sizes by_meaning(rc_order order, const int64_t four[4]) {
    return (rc_sizes){four[orders[order].samples], four[orders[order].length],
                      four[orders[order].heads], four[3]};
}

static void by_axis(rc_order order, rc_sizes sizes, int64_t four[4]) {
    four[orders[order].samples] = sizes.samples;
    four[orders[order].length] = sizes.length;
    four[orders[order].heads] = sizes.heads;
    four[3] = sizes.channels;
}

rc_sizes rc_order_sizes(rc_order order, const rc_stored_tensor *t) {
    const int64_t as_batch[] = {1, t->shape[0], t->shape[1], t->shape[2]};
    return by_meaning(order, order == RC_PACKED ? as_batch : t->shape);
}

rc_stored_tensor rc_order_shape(rc_order order, rc_sizes sizes) {
    int64_t four[4] = {0};
    by_axis(order, sizes, four);
    rc_stored_tensor t = {.axes = order == RC_PACKED ? 3 : 4,
                          .elements = four[0] * four[1] * four[2] * four[3]};
    memcpy(t.shape, four + 4 - t.axes, t.axes * sizeof *four);
    return t;
}

rc_sizes rc_order_strides(rc_order order, rc_sizes sizes) {
    int64_t four[4] = {0};
    by_axis(order, sizes, four);
    return by_meaning(order,
                      (int64_t[]){four[1] * four[2] * four[3], four[2] * four[3], four[3], 1});
}

/* A side's rows, and any lengths that the user gave for it. */
static rc_status start_sequences(rc_order order, const rc_stored_tensor *t, const json_t *keys,
                                 const char *key, rc_pool *pool, rc_sequences *s, rc_error *err) {
    const rc_sizes sizes = rc_order_sizes(order, t);
    *s = (rc_sequences){sizes.samples, sizes.length, .batched = order != RC_PACKED};
    if (s->samples > RC_MAX_SEQUENCES || s->length > RC_MAX_ROWS ||
        rc_sequences_places(s) > RC_MAX_ROWS)
        return RC_FAIL(err, RC_INVALID, "%s has more than %d samples or %d rows", t->name,
                       RC_MAX_SEQUENCES, RC_MAX_ROWS);
    if (s->samples == 0 || sizes.heads == 0 || sizes.channels == 0)
        return RC_FAIL(err, RC_INVALID, "%s has shape %s; only its rows may be 0", t->name,
                       rc_stored_shape(t).text);
    if (!json_object_get(keys, key))
        return RC_OK;
    rc_case c;
    json_t *alone = json_pack("{sO}", "lengths", json_object_get(keys, key));
    rc_status status = rc_case_from_json(alone, pool, &c, err);
    json_decref(alone);
    if (status != RC_OK)
        return RC_FAIL(err, status, "%s%s", strcmp(key, "lengths") == 0 ? "" : "kv_", err->message);
    s->origin = key;
    s->lengths = c.lengths;
    s->count = c.sequences;
    return RC_OK;
}

rc_status rc_order_check_key(const json_t *keys, const char *key, int64_t size, rc_error *err) {
    const json_t *given = json_object_get(keys, key);
    if (given && json_integer_value(given) != size)
        return RC_FAIL(err, RC_INVALID, "its shapes give %s %" PRId64 ", not %" PRId64, key, size,
                       (int64_t)json_integer_value(given));
    return RC_OK;
}

/* Fails if the flags or the borders do not fit this order. */
static rc_status read_under(rc_order order, const json_t *keys, const rc_user_files *files,
                            rc_notes *notes, rc_sequences *of_q, rc_sequences *of_k,
                            rc_error *err) {
    const rc_stored_tensor *q = &files->roles[RC_Q].stored, *k = &files->roles[RC_K].stored;
    RC_TRY(start_sequences(order, q, keys, "lengths", notes->pool, of_q, err));
    RC_TRY(start_sequences(order, k, keys, "kv_lengths", notes->pool, of_k, err));
    if (of_q->samples != of_k->samples)
        return RC_FAIL(err, RC_INVALID, "q has %" PRId64 " samples, and k has %" PRId64,
                       of_q->samples, of_k->samples);
    RC_TRY(rc_order_check_key(keys, "heads", rc_order_sizes(order, q).heads, err));
    RC_TRY(rc_order_check_key(keys, "kv_heads", rc_order_sizes(order, k).heads, err));
    RC_TRY(rc_user_masks_check_shapes(files, rc_order_sizes(order, q).heads, of_q, of_k, err));
    return rc_sequences_find(files, notes, of_q, of_k, err);
}

typedef enum { MISFIT, FITS, FILLS /* stated lengths take up every row */ } fit;

static rc_status try_order(rc_order order, const json_t *keys, const rc_user_files *files,
                           fit *found, rc_error *err) {
    rc_pool scratch = {0};
    rc_notes unheard = {.pool = &scratch};
    rc_sequences q, k;
    rc_error why;
    rc_status status = read_under(order, keys, files, &unheard, &q, &k, &why);
    *found = status != RC_OK                                                 ? MISFIT
             : q.origin && rc_sequences_total(&q) == rc_sequences_places(&q) ? FILLS
                                                                             : FITS;
    rc_pool_free(&scratch);
    return status == RC_UNAVAILABLE ? RC_FAIL(err, status, "%s", why.message) : RC_OK;
}

/* The orders that fit best, as a set of bits. One that fits only by padding is no rival of one
 * that the lengths fill. */
static rc_status find_candidates(const json_t *keys, const rc_user_files *files, unsigned *found,
                                 rc_error *err) {
    const int64_t *shape = files->roles[RC_Q].stored.shape;
    fit best = FITS;
    *found = 0;
    for (rc_order order = 0; order < RC_ORDERS; order++) {
        /* The length comes first only where it is above the batch, or nothing else fits. */
        if (order == RC_SBHD && shape[0] <= shape[1] && *found)
            break;
        fit this;
        RC_TRY(try_order(order, keys, files, &this, err));
        if (this >= best)
            *found = (this == best ? *found : 0) | 1U << order;
        best = this > best ? this : best;
    }
    return RC_OK;
}

static rc_status refuse_doubt(const rc_stored_tensor *q, unsigned candidates, rc_error *err) {
    rc_error_set(err, "%s has shape %s, which leaves the order of its axes in doubt; give", q->name,
                 rc_stored_shape(q).text);
    const char *between = "";
    for (rc_order order = 0; order < RC_ORDERS; order++)
        if (candidates & 1U << order) {
            rc_error_set(err, "%s%s --axes %s (%s)", err->message, between, orders[order].name,
                         orders[order].words);
            between = " or";
        }
    return RC_INVALID;
}

/* Nothing in a file says which axis is which. Lengths are above head counts as a rule, so bshd
 * needs no word if its length is, and else something must rule out the other orders. */
static rc_status infer_order(const json_t *keys, const rc_user_files *files, rc_notes *notes,
                             rc_order *order, rc_error *err) {
    const rc_stored_tensor *q = &files->roles[RC_Q].stored;
    *order = RC_BSHD;
    if (q->shape[1] > q->shape[2] || q->elements == 0)
        return RC_OK;
    unsigned candidates;
    RC_TRY(find_candidates(keys, files, &candidates, err));
    if (candidates & (candidates - 1))
        return refuse_doubt(q, candidates, err);
    if (candidates > 1U << RC_BSHD) {
        *order = (rc_order)__builtin_ctz(candidates);
        rc_notes_add(notes, "the axes were read as %s (%s), since no other order fits",
                     orders[*order].name, orders[*order].words);
    }
    return RC_OK;
}

/* Packed rows have one order, but a dump of one sample may have lost its batch axis. */
static rc_status check_packed(const rc_user_request *request, const rc_stored_tensor *q,
                              const rc_sequences *of_q, rc_notes *notes, rc_error *err) {
    enum { MOST_LIKELY_HEADS = 128 };
    int64_t rows = q->shape[0], heads = q->shape[1];
    if (heads <= rows || rows == 0 || of_q->origin || request->axes ||
        json_object_get(request->keys, "heads"))
        return RC_OK;
    rc_error_set(
        err,
        "%s has shape %s, which says %" PRId64 " heads and a length of %" PRId64
        "; if the heads come first, transpose the tensors, and if not, give --heads %" PRId64,
        q->name, rc_stored_shape(q).text, heads, rows, heads);
    if (heads > MOST_LIKELY_HEADS)
        return RC_INVALID;
    rc_notes_add(notes, "%s", err->message);
    return RC_OK;
}

static rc_status parse_order(const char *text, const rc_stored_tensor *q, rc_order *order,
                             rc_error *err) {
    for (*order = 0; *order < RC_ORDERS && strcasecmp(text, orders[*order].name) != 0;)
        ++*order;
    if (*order == RC_ORDERS)
        return RC_FAIL(err, RC_INVALID, "--axes: \"%s\" is not one of bshd, bhsd, sbhd", text);
    if (q->axes == 3 && *order != RC_BSHD)
        return RC_FAIL(err, RC_INVALID,
                       "--axes %s is for four axes, and %s has shape %s; three are always [%s]",
                       text, q->name, rc_stored_shape(q).text, orders[RC_PACKED].words);
    return RC_OK;
}

/* Adds to the message of a failure under bshd. */
static void suggest_order(const json_t *keys, const rc_user_files *files, rc_error *err) {
    unsigned candidates;
    rc_error unheard;
    if (find_candidates(keys, files, &candidates, &unheard) == RC_OK && candidates)
        rc_error_set(err, "%s; the axes were read as bshd, and --axes %s would fit", err->message,
                     orders[__builtin_ctz(candidates)].name);
}

rc_status rc_order_find(const rc_user_request *request, const rc_user_files *files, rc_notes *notes,
                        rc_order *order, rc_sequences *queries, rc_sequences *keys, rc_error *err) {
    const rc_stored_tensor *q = &files->roles[RC_Q].stored;
    if (request->axes)
        RC_TRY(parse_order(request->axes, q, order, err));
    if (q->axes == 3)
        *order = RC_PACKED;
    else if (!request->axes)
        RC_TRY(infer_order(request->keys, files, notes, order, err));
    rc_status status = read_under(*order, request->keys, files, notes, queries, keys, err);
    if (status == RC_INVALID && !request->axes && *order == RC_BSHD)
        suggest_order(request->keys, files, err);
    return status == RC_OK && *order == RC_PACKED ? check_packed(request, q, queries, notes, err)
                                                  : status;
}
