#include "conformance/formats/slices_json.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "conformance/io/text.h"
#include "reference/problem/keys.h"

#include <inttypes.h>
#include <string.h>

#define EXAMPLE "{\"q\": [0, 8], \"k\": [0, 4], \"type\": \"full\"}"

static rc_status read_range(const json_t *slice, const char *name, rc_band *range, rc_error *err) {
    const json_t *pair = json_object_get(slice, name);
    if (json_array_size(pair) != 2 || !rc_json_whole(json_array_get(pair, 0), &range->lo) ||
        !rc_json_whole(json_array_get(pair, 1), &range->hi))
        return RC_FAIL(err, RC_INVALID, "%s %s two whole numbers, the first and one past the last",
                       name, pair ? "is not" : "is missing; give");
    if (range->lo < 0 || range->hi < range->lo || range->hi > RC_MAX_ROWS)
        return RC_FAIL(err, RC_INVALID, "%s [%" PRId64 ", %" PRId64 "] %s", name, range->lo,
                       range->hi,
                       range->lo < 0           ? "starts below 0"
                       : range->hi < range->lo ? "ends before it starts"
                                               : "runs past the end");
    return RC_OK;
}

static rc_status check_names(json_t *slice, rc_error *err) {
    static const char *const names[] = {"q", "k", "type", "heads"};
    for (void *each = json_object_iter(slice); each; each = json_object_iter_next(slice, each)) {
        rc_nearest nearest = {.word = json_object_iter_key(each)};
        int known = 0;
        while (known < RC_COUNT(names) && strcmp(names[known], nearest.word) != 0)
            rc_nearest_offer(&nearest, names[known++]);
        if (known == RC_COUNT(names))
            return RC_FAIL(err, RC_INVALID,
                           "unknown key \"%.60s\"; the nearest known one is \"%s\"", nearest.word,
                           nearest.best);
    }
    return RC_OK;
}

static rc_status read_slice(json_t *object, rc_slice *slice, rc_error *err) {
    if (!json_is_object(object))
        return RC_FAIL(err, RC_INVALID, "a slice is an object, such as " EXAMPLE);
    const json_t *heads = json_object_get(object, "heads");
    *slice = (rc_slice){.heads = {0, -1},
                        .type = rc_json_choice(json_object_get(object, "type"), rc_slice_type_names,
                                               RC_SLICE_TYPES)};
    RC_TRY(check_names(object, err));
    RC_TRY(read_range(object, "q", &slice->q, err));
    RC_TRY(read_range(object, "k", &slice->k, err));
    if (slice->type == RC_SLICE_TYPES)
        return RC_FAIL(err, RC_INVALID, "type must be one of full, causal, inv_causal, bi_causal");
    return heads && !json_is_null(heads) ? read_range(object, "heads", &slice->heads, err) : RC_OK;
}

rc_status rc_slices_from_json(json_t *list, rc_pool *pool, rc_case *c, rc_error *err) {
    if (!json_is_array(list))
        return RC_FAIL(err, RC_INVALID, "slices must be a list, such as [" EXAMPLE "]");
    int64_t count = (int64_t)json_array_size(list);
    RC_TRY(rc_key_check_integer(&(rc_key){"slices (their number)", .most = RC_MAX_SLICES}, count,
                                err));
    rc_slice *slices = rc_pool_alloc(pool, count, sizeof *slices);
    if (!slices)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < count; i++)
        if (read_slice(json_array_get(list, i), &slices[i], err) != RC_OK)
            return RC_FAIL(err, RC_INVALID, "slices[%" PRId64 "]: %s", i, err->message);
    c->slices = slices;
    c->slice_count = count;
    return RC_OK;
}

static json_t *range_to_json(rc_band range) {
    return rc_integers_to_json((int64_t[]){range.lo, range.hi}, 2);
}

json_t *rc_slice_to_json(const rc_slice *s) {
    return json_pack("{so so ss so*}", "q", range_to_json(s->q), "k", range_to_json(s->k), "type",
                     rc_slice_type_names[s->type], "heads",
                     s->heads.hi < 0 ? NULL : range_to_json(s->heads));
}

json_t *rc_slices_to_json(const rc_case *c) {
    json_t *list = c->slices ? json_array() : json_null();
    for (int64_t i = 0; c->slices && i < c->slice_count; i++)
        json_array_append_new(list, rc_slice_to_json(&c->slices[i]));
    return list;
}
