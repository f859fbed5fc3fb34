#include "conformance/fuzz/simpler.h"

#include "conformance/formats/case_json.h"
#include "conformance/formats/slices_json.h"
#include "reference/problem/keys.h"
#include "reference/problem/patterns.h"

#include <string.h>

static bool is_one_of(const char *key, const char *const *keys) {
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys;
}

static bool is_per_sequence(const char *key, const json_t *value) {
    rc_key_type type = rc_key_named(key)->type;
    return json_is_array(value) && (type == RC_KEY_LENGTHS || type == RC_KEY_PER_SEQUENCE);
}

static void add_step(json_t *steps, const char *key, json_t *value) {
    json_array_append_new(steps, json_pack("{so}", key, value));
}

/* Heads and ranks are simpler below their defaults. */
static void add_defaults(json_t *steps, json_t *keys) {
    static const char *const kept[] = {"lengths", "heads", "ranks", NULL};
    const char *key;
    json_t *value;
    json_object_foreach(keys, key, value) {
        if (!is_one_of(key, kept))
            add_step(steps, key, json_null());
    }
}

static void add_dropped_sequences(json_t *steps, json_t *keys, int64_t first, int64_t count) {
    json_t *step = json_object(), *value;
    const char *key;
    json_object_foreach(keys, key, value) {
        if (!is_per_sequence(key, value))
            continue;
        json_t *rest = json_copy(value);
        for (int64_t i = 0; i < count; i++)
            json_array_remove(rest, first);
        json_object_set_new(step, key, rest);
    }
    json_array_append_new(steps, step);
}

static void add_slices(json_t *steps, const rc_case *c, rc_band dropped, const rc_slice *instead) {
    json_t *slices = json_array();
    for (int64_t i = 0; i < c->slice_count; i++)
        if (i < dropped.lo || i >= dropped.hi)
            json_array_append_new(slices, rc_slice_to_json(&c->slices[i]));
    if (instead)
        json_array_insert_new(slices, dropped.lo, rc_slice_to_json(instead));
    add_step(steps, "slices", slices);
}

/* The lengths can fall only as far as the slices end. */
static void add_smaller_slices(json_t *steps, const rc_case *c) {
    enum { MOST_PARTS = 64, FEW = 4 };
    for (int64_t count = (c->slice_count + 1) / 2;
         count > 0 && c->slice_count / count <= MOST_PARTS; count /= 2)
        for (int64_t first = 0; first < c->slice_count; first += count)
            add_slices(steps, c, (rc_band){first, first + count}, NULL);
    for (int64_t i = 0; c->slice_count <= FEW && i < c->slice_count; i++)
        for (int side = 0; side < 2; side++) {
            const rc_band whole = side ? c->slices[i].k : c->slices[i].q;
            for (int64_t less = whole.hi - 1; less > 0; less /= 2) {
                rc_slice lower = c->slices[i];
                int64_t end = whole.hi - less;
                *(side ? &lower.k : &lower.q) =
                    (rc_band){end > whole.lo ? whole.lo : rc_max(whole.lo - less, 0), end};
                add_slices(steps, c, (rc_band){i, i + 1}, &lower);
            }
        }
}

static void add_fewer_heads(json_t *steps, const rc_case *c) {
    int64_t group = c->heads / c->kv_heads;
    for (int64_t fewer = 1; fewer < c->kv_heads; fewer++)
        json_array_append_new(steps, json_pack("{sI sI}", "heads", (json_int_t)fewer * group,
                                               "kv_heads", (json_int_t)fewer));
    for (int64_t fewer = 1; fewer < group; fewer++)
        add_step(steps, "heads", json_integer(fewer * c->kv_heads));
}

/* A bisection in whole units, from the least number up to the next below. `index` is in a list. */
static void add_lower(json_t *steps, const char *key, json_t *value, size_t index, int64_t least,
                      int64_t unit) {
    bool in_list = json_is_array(value);
    int64_t number = json_integer_value(in_list ? json_array_get(value, index) : value);
    for (int64_t less = (number - least) / unit; less > 0; less -= rc_max(less / 2, 1)) {
        json_t *lower = json_integer(number - less * unit);
        json_t *changed = in_list ? json_copy(value) : lower;
        if (in_list)
            json_array_set_new(changed, index, lower);
        add_step(steps, key, changed);
    }
}

/* A fault often needs a length's remainder, and some masks need whole groups. */
static void add_lower_numbers(json_t *steps, json_t *keys, const rc_case *c) {
    static const char *const others[] = {"seed", "heads", "kv_heads", "ranks", NULL};
    int64_t unit = rc_patterns_length_unit(c) > 0 ? rc_patterns_length_unit(c) : rc_case_pieces(c);
    const char *key;
    json_t *value;
    json_object_foreach(keys, key, value) {
        if (json_is_integer(value) && !is_one_of(key, others))
            add_lower(steps, key, value, 0, 1, 1);
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (unit > 1 && is_per_sequence(key, value))
                add_lower(steps, key, value, i, 0, unit);
            add_lower(steps, key, value, i, 0, 1);
        }
    }
}

json_t *rc_simpler_steps(const rc_case *c) {
    json_t *steps = json_array(), *keys = rc_case_to_brief_json(c);
    add_defaults(steps, keys);
    for (int64_t count = c->sequences / 2; count > 0; count /= 2)
        for (int64_t first = 0; first + count <= c->sequences; first += count)
            add_dropped_sequences(steps, keys, first, count);
    add_smaller_slices(steps, c);
    add_fewer_heads(steps, c);
    for (int64_t ranks = 1; ranks < c->ranks; ranks = ranks < 8 ? ranks + 1 : 2 * ranks)
        add_step(steps, "ranks", json_integer(ranks));
    add_lower_numbers(steps, keys, c);
    json_decref(keys);
    return steps;
}
