#include "conformance/fuzz/simpler.h"

#include "conformance/formats/case_json.h"
#include "reference/base/integer.h"

#include <string.h>

static bool is_one_of(const char *key, const char *const *keys) {
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys;
}

static bool is_per_sequence(const char *key, const json_t *value) {
    return json_is_array(value) && strcmp(key, "window") != 0;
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

/* A fault often needs a length's remainder, and rolled S2 needs whole groups. */
static void add_lower_numbers(json_t *steps, json_t *keys, const rc_case *c) {
    static const char *const others[] = {"seed", "heads", "kv_heads", "ranks", NULL};
    int64_t unit = c->s2_wrap ? c->s2_group : rc_case_pieces(c);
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
    add_fewer_heads(steps, c);
    for (int64_t ranks = 1; ranks < c->ranks; ranks = ranks < 8 ? ranks + 1 : 2 * ranks)
        add_step(steps, "ranks", json_integer(ranks));
    add_lower_numbers(steps, keys, c);
    json_decref(keys);
    return steps;
}
