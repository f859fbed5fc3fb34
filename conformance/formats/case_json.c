#include "conformance/formats/case_json.h"

#include "conformance/formats/slices_json.h"
#include "conformance/io/json_file.h"
#include "conformance/io/text.h"
#include "reference/base/integer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const notes[] = {"name", "guards", "source"};

static rc_status refuse(const rc_key *key, const char *shown, rc_error *err) {
    static const char *const wanted[] = {
        [RC_KEY_INTEGER] = "a whole number",
        [RC_KEY_NUMBER] = "a finite number",
        [RC_KEY_BOOLEAN] = "true or false",
        [RC_KEY_CHOICE] = "one of",
        [RC_KEY_LENGTHS] = "a list of whole numbers",
        [RC_KEY_PER_SEQUENCE] = "a list of whole numbers",
        [RC_KEY_PAIR] = "two whole numbers, left and right",
    };
    rc_error_set(err, "%s: %.60s is not %s", key->name, shown, wanted[key->type]);
    for (int i = 0; i < key->choice_count; i++)
        rc_error_set(err, "%s%s %s", err->message, i > 0 ? "," : "", key->choices[i]);
    return RC_INVALID;
}

static bool read_integers(const json_t *array, int64_t *integers) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!rc_json_whole(json_array_get(array, i), &integers[i]))
            return false;
    return json_array_size(array) > 0;
}

/* Our name for one of the usual spellings of a dtype; other text comes back as it is. */
static const char *dtype_name(const char *text) {
    static const char *const prefixes[] = {"torch.", "numpy.", "np.", "jnp."};
    static const char *const spellings[][2] = {
        {"bfloat16", "bf16"}, {"float16", "fp16"}, {"f16", "fp16"},   {"half", "fp16"},
        {"float32", "fp32"},  {"f32", "fp32"},     {"float", "fp32"}, {"float64", "fp64"},
        {"f64", "fp64"},      {"double", "fp64"}};
    for (int i = 0; i < RC_COUNT(prefixes); i++)
        if (strncasecmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            text += strlen(prefixes[i]);
    for (int i = 0; i < RC_COUNT(spellings); i++)
        if (strcasecmp(text, spellings[i][0]) == 0)
            return spellings[i][1];
    return text;
}

static bool read_choice(const rc_key *key, const char *text, void *field) {
    if (text && key->choices == rc_dtype_names)
        text = dtype_name(text);
    for (int choice = 0; text && choice < key->choice_count; choice++)
        if (strcasecmp(text, key->choices[choice]) == 0) {
            memcpy(field, &choice, sizeof choice);
            return true;
        }
    return false;
}

bool rc_dtype_from_text(const char *text, rc_dtype *dtype) {
    return read_choice(rc_key_named("dtype"), text, dtype);
}

static bool read_lengths(const json_t *value, rc_pool *pool, rc_case *c) {
    c->sequences = json_is_array(value) ? (int64_t)json_array_size(value) : 1;
    int64_t *lengths = rc_pool_alloc(pool, c->sequences, sizeof *lengths);
    c->lengths = lengths;
    return lengths &&
           (json_is_array(value) ? read_integers(value, lengths) : rc_json_whole(value, lengths));
}

/* Once the lengths have been read. One number serves every sequence. */
static bool read_per_sequence(const rc_key *key, const json_t *value, rc_pool *pool, rc_case *c) {
    int64_t count = json_is_array(value) ? (int64_t)json_array_size(value) : 1;
    int64_t *list = rc_pool_alloc(pool, rc_max(count, c->sequences), sizeof *list);
    if (!list || !(json_is_array(value) ? read_integers(value, list) : rc_json_whole(value, list)))
        return false;
    for (int64_t s = 1; count == 1 && s < c->sequences; s++)
        list[s] = list[0];
    if (count == 1 || count == c->sequences)
        *(const int64_t **)rc_key_field(key, c) = list;
    else
        c->miscounted = key->name;
    return true;
}

static bool read_value(const rc_key *key, const json_t *value, rc_pool *pool, rc_case *c) {
    void *field = rc_key_field(key, c);
    switch (key->type) {
    case RC_KEY_INTEGER:
        return rc_json_whole(value, field);
    case RC_KEY_NUMBER:
        *(double *)field = json_number_value(value);
        return json_is_number(value);
    case RC_KEY_BOOLEAN:
        *(bool *)field = json_is_true(value);
        return json_is_boolean(value);
    case RC_KEY_CHOICE:
        return read_choice(key, json_string_value(value), field);
    case RC_KEY_PAIR:
        return json_array_size(value) == 2 && read_integers(value, field);
    case RC_KEY_PER_SEQUENCE:
        return read_per_sequence(key, value, pool, c);
    default:
        return read_lengths(value, pool, c);
    }
}

static rc_status read_note(const char *name, const json_t *value, rc_error *err) {
    rc_nearest nearest = {.word = name};
    for (int i = 0; i < RC_COUNT(notes); i++) {
        if (strcmp(name, notes[i]) == 0)
            return json_is_string(value) || json_is_null(value)
                       ? RC_OK
                       : RC_FAIL(err, RC_INVALID, "%s must be text", name);
        rc_nearest_offer(&nearest, notes[i]);
    }
    for (const rc_key *key = rc_keys; key->name; key++)
        rc_nearest_offer(&nearest, key->name);
    return RC_FAIL(err, RC_INVALID, "unknown key \"%.60s\"; the nearest known one is \"%s\"", name,
                   nearest.best);
}

static rc_status read_key(const char *name, json_t *value, rc_pool *pool, rc_case *c,
                          rc_error *err) {
    const rc_key *key = rc_key_named(name);
    if (!key)
        return read_note(name, value, err);
    if (key->type == RC_KEY_SLICES && !json_is_null(value))
        return rc_slices_from_json(value, pool, c, err);
    if (json_is_null(value) || read_value(key, value, pool, c))
        return RC_OK;
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    char *shown = json_dumps(value, JSON_ENCODE_ANY);
    refuse(key, shown ? shown : "the value", err);
    free(shown);
    return RC_INVALID;
}

static bool is_given(const json_t *object, const char *key) {
    return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

static double default_scale(const rc_case *c) {
    return 1 / sqrt((double)c->head_dim);
}

/* So that equal cases look equal, and `needs` names only what is in use. */
static void drop_defaults(rc_case *c) {
    bool other_keys = false, has_prefix = false, more_padding = false;
    for (int64_t s = 0; s < c->sequences; s++) {
        other_keys |= rc_case_kv_length(c, s) != c->lengths[s];
        has_prefix |= c->prefix_lengths && c->prefix_lengths[s] > 0 && c->causal;
    }
    c->v_head_dim = c->v_head_dim == c->head_dim ? 0 : c->v_head_dim;
    c->kv_lengths = other_keys ? c->kv_lengths : NULL;
    c->prefix_lengths = has_prefix ? c->prefix_lengths : NULL;
    c->causal_block = c->causal ? c->causal_block : 1;
    c->sink_tokens = c->window[0] >= 0 ? c->sink_tokens : 0;

    rc_case least = *c;
    least.padded_lengths = NULL;
    for (int64_t s = 0; c->padded_lengths && c->ranks % c->ulysses == 0 && s < c->sequences; s++)
        more_padding |= rc_case_padded_length(c, s) != rc_case_padded_length(&least, s);
    c->padded_lengths = more_padding ? c->padded_lengths : NULL;
}

rc_status rc_case_from_json(json_t *object, rc_pool *pool, rc_case *c, rc_error *err) {
    if (!json_is_object(object))
        return RC_FAIL(err, RC_INVALID, "a case is one JSON object, such as {\"lengths\": [2999]}");
    *c = rc_case_default(NULL, 0);
    const char *name;
    json_t *value;
    if (is_given(object, "lengths"))
        RC_TRY(read_key("lengths", json_object_get(object, "lengths"), pool, c, err));
    json_object_foreach(object, name, value) {
        if (strcmp(name, "lengths") != 0)
            RC_TRY(read_key(name, value, pool, c, err));
    }
    if (!c->lengths)
        return RC_FAIL(err, RC_INVALID, "lengths is missing");
    if (!is_given(object, "kv_heads"))
        c->kv_heads = c->heads;
    if (!is_given(object, "scale"))
        c->scale = default_scale(c);
    if (!is_given(object, "causal"))
        c->causal = !c->slices;
    if (is_given(object, "v_head_dim") && c->v_head_dim == 0)
        return rc_key_check_integer(rc_key_named("v_head_dim"), 0, err);
    RC_TRY(rc_case_check_ranges(c, err));
    drop_defaults(c);
    return RC_OK;
}

json_t *rc_integers_to_json(const int64_t *integers, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(integers[i]));
    return array;
}

static json_t *value_to_json(const rc_key *key, const rc_case *c) {
    const void *field = rc_key_field(key, c);
    int choice;
    switch (key->type) {
    case RC_KEY_INTEGER:
        return field == &c->v_head_dim && c->v_head_dim == 0
                   ? json_null()
                   : json_integer(*(const int64_t *)field);
    case RC_KEY_PER_SEQUENCE:
        return *(const int64_t *const *)field
                   ? rc_integers_to_json(*(const int64_t *const *)field, c->sequences)
                   : json_null();
    case RC_KEY_SLICES:
        return rc_slices_to_json(c);
    case RC_KEY_NUMBER:
        return json_real(*(const double *)field);
    case RC_KEY_BOOLEAN:
        return json_boolean(*(const bool *)field);
    case RC_KEY_CHOICE:
        memcpy(&choice, field, sizeof choice);
        return json_string(key->choices[choice]);
    case RC_KEY_PAIR:
        return rc_integers_to_json(field, 2);
    default:
        return rc_integers_to_json(c->lengths, c->sequences);
    }
}

json_t *rc_case_to_json(const rc_case *c) {
    json_t *object = json_object();
    for (const rc_key *key = rc_keys; key->name; key++)
        json_object_set_new(object, key->name, value_to_json(key, c));
    return object;
}

json_t *rc_case_to_brief_json(const rc_case *c) {
    rc_case plain = rc_case_default(NULL, 0);
    plain.kv_heads = c->heads;
    plain.scale = default_scale(c);
    plain.causal = !c->slices;
    json_t *object = json_object();
    for (const rc_key *key = rc_keys; key->name; key++) {
        json_t *value = value_to_json(key, c), *usual = value_to_json(key, &plain);
        if (!json_equal(value, usual))
            json_object_set(object, key->name, value);
        json_decref(value);
        json_decref(usual);
    }
    return object;
}

json_t *rc_case_needs_to_json(const rc_case *c) {
    rc_case plain = *c;
    plain.v_head_dim = c->v_head_dim == c->head_dim ? 0 : c->v_head_dim;
    json_t *needs = json_array();
    for (int place = 1; rc_keys[place - 1].name; place++)
        for (const rc_key *key = rc_keys; key->name; key++)
            if (key->need == place && !rc_key_is_preset(key, &plain))
                json_array_append_new(needs, json_string(key->name));
    return needs;
}

/* Else 4,096 would be two sequences. */
static bool has_leading_zero(const char *text) {
    return text[0] == '0' && isdigit((unsigned char)text[1]);
}

/* Whole numbers between commas, in brackets or not, as Python prints a list or a tuple. */
static json_t *parse_integers(const char *text) {
    json_t *array = json_array();
    text = rc_text_skip_spaces(text);
    const char *closing = *text == '[' ? "]" : *text == '(' ? ")" : "";
    text += strlen(closing);
    for (int64_t integer; rc_text_take_integer(&text, &integer);) {
        json_array_append_new(array, json_integer(integer));
        if (*text != ',' || has_leading_zero(text + 1))
            break;
        text++;
    }
    text = rc_text_skip_spaces(text);
    if (strncmp(text, closing, strlen(closing)) == 0 &&
        !*rc_text_skip_spaces(text + strlen(closing)))
        return array;
    json_decref(array);
    return NULL;
}

/* NULL if the text is not of the key's type. */
static json_t *parse_value(const rc_key *key, const char *text) {
    int64_t integer;
    double number;
    if (key->type == RC_KEY_INTEGER)
        return rc_text_take_integer(&text, &integer) && !*text ? json_integer(integer) : NULL;
    if (key->type == RC_KEY_NUMBER)
        return rc_text_read_number(text, &number) ? json_real(number) : NULL;
    if (key->type == RC_KEY_BOOLEAN)
        return strcasecmp(text, "true") == 0    ? json_true()
               : strcasecmp(text, "false") == 0 ? json_false()
                                                : NULL;
    return key->type == RC_KEY_CHOICE ? json_string(text) : parse_integers(text);
}

rc_status rc_case_key_set(json_t *object, const char *key, const char *text, rc_error *err) {
    json_t *value;
    if (rc_key_named(key)->type == RC_KEY_SLICES)
        RC_TRY(rc_json_parse(key, text, &value, err));
    else
        value = parse_value(rc_key_named(key), text);
    if (value)
        return json_object_set_new(object, key, value) == 0 ? RC_OK : RC_OUT_OF_MEMORY(err);
    rc_error_set(err, "\"%.58s\"", text);
    refuse(rc_key_named(key), err->message, err);
    if (strchr(text, ',') && has_leading_zero(strchr(text, ',') + 1))
        rc_error_set(err, "%s; write thousands without a comma", err->message);
    return RC_INVALID;
}
