#include "reference/problem/keys.h"

#include "reference/base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const layouts[] = {"contiguous", "zigzag", "striped", "own"};
static const char *const scopes[RC_SCOPES] = {"sequence", "stream"};
const char *const rc_uneven_names[RC_UNEVENS] = {"pad", "split", "chunk"};

const char *const rc_slice_type_names[RC_SLICE_TYPES] = {"full", "causal", "inv_causal",
                                                         "bi_causal"};

/* Scores of inputs near 1 then stay far inside fp32's range. */
#define MAX_SCALE 1e6

#define KEY(field, type) #field, offsetof(rc_case, field), RC_KEY_##type
#define OF(names) .choices = (names), .choice_count = RC_COUNT(names)

/* The three numbers are the preset, the least and the most. */
const rc_key rc_keys[] = {
    {KEY(lengths, LENGTHS), 0, 0, RC_MAX_ROWS, .help = "real tokens of each packed sequence",
     .shown = "N,N,..."},
    {KEY(kv_lengths, PER_SEQUENCE), 0, 0, RC_MAX_ROWS, .help = "keys of each sequence",
     .shown = "LENGTHS", .need = 8},
    {KEY(heads, INTEGER), 4, 1, RC_MAX_HEADS, .help = "query heads"},
    {KEY(kv_heads, INTEGER), 4, 1, RC_MAX_HEADS, .help = "key and value heads", .shown = "HEADS"},
    {KEY(head_dim, INTEGER), 64, 1, RC_MAX_HEAD_DIM, .help = "of q and k"},
    {KEY(v_head_dim, INTEGER), 0, 1, RC_MAX_HEAD_DIM, .help = "of v and out", .shown = "HEAD_DIM",
     .need = 7},
    {KEY(dtype, CHOICE), RC_BF16, OF(rc_dtype_names), .help = ""},
    {KEY(causal, BOOLEAN), true, .help = ""},
    {KEY(window, PAIR), -1, -1, INFINITY, .help = "keys seen to the left and right; -1 is all",
     .need = 1},
    {KEY(prefix_lengths, PER_SEQUENCE), 0, 0, RC_MAX_ROWS,
     .help = "keys at each sequence's start that --causal does not hide", .need = 9,
     .of_mask = true},
    {KEY(chunk_size, INTEGER), 0, 0, RC_MAX_ROWS,
     .help = "above 0, a query sees only its own chunk of this many keys", .need = 11,
     .of_mask = true, .is_period = true},
    {KEY(causal_block, INTEGER), 1, 1, RC_MAX_ROWS,
     .help = "--causal shows whole blocks of this many keys", .need = 12, .of_mask = true,
     .is_period = true},
    {KEY(sink_tokens, INTEGER), 0, 0, RC_MAX_ROWS,
     .help = "keys at each sequence's start that stay in the window", .need = 13, .of_mask = true},
    {KEY(slices, SLICES), 0, -1, RC_MAX_ROWS,
     .help = "[{\"q\": [a, b], \"k\": [c, d], \"type\": \"full\"}, ...]", .shown = "JSON",
     .need = 14, .goes_with = "lengths"},
    {KEY(top_k, INTEGER), 0, 0, RC_MAX_TOP_K,
     .help = "above 0, a query sees a seeded list of this many keys", .need = 15},
    {KEY(scale, NUMBER), 0.125, -MAX_SCALE, MAX_SCALE, .help = "multiplies the scores",
     .shown = "1/sqrt(HEAD_DIM)"},
    {KEY(softcap, NUMBER), 0, 1 / MAX_SCALE, MAX_SCALE,
     .help = "c > 0 makes a score s into c tanh(s / c)", .need = 2},
    {KEY(sinks, BOOLEAN), false, .help = "one more logit per head joins the softmax", .need = 6},
    {KEY(s2_group, INTEGER), 0, 0, RC_MAX_ROWS, .help = "the group size of S2-shifted attention",
     .need = 3, .of_mask = true},
    {KEY(s2_wrap, BOOLEAN), false, .help = "its rolled variant", .need = 4, .of_mask = true,
     .goes_with = "s2_group"},
    {KEY(ranks, INTEGER), 4, 1, RC_MAX_RANKS, .help = "the size of the ring"},
    {KEY(layout, CHOICE), RC_ZIGZAG, OF(layouts), .help = ""},
    {KEY(scope, CHOICE), RC_PER_SEQUENCE, OF(scopes),
     .help = "lay out the packed sequences as one"},
    {KEY(uneven, CHOICE), RC_PAD, OF(rc_uneven_names), .help = "for a length that does not divide"},
    {KEY(padded_lengths, PER_SEQUENCE), 0, 0, RC_MAX_ROWS,
     .help = "each sequence's rows with its padding; the least that fit", .shown = "N,N,..."},
    {KEY(pad_to_multiple_of, INTEGER), 1, 1, 1 << 20, .help = "pad to a multiple of this too"},
    {KEY(ulysses, INTEGER), 1, 1, RC_MAX_RANKS,
     .help = "cut each ring rank's share into this many parts", .need = 5},
    {KEY(row_stride, INTEGER), 0, 0, RC_MAX_ROWS,
     .help = "above 0, q, k and v are views with this stride", .need = 10},
    {KEY(repeat, INTEGER), 1, 1, RC_MAX_REPEAT, .help = "do each run this many times"},
    {KEY(seed, INTEGER), 0, 0, INFINITY, .help = "of the inputs"},
    {0},
};

const rc_key *rc_key_named(const char *name) {
    const rc_key *key = rc_keys;
    while (key->name && strcmp(key->name, name) != 0)
        key++;
    return key->name ? key : NULL;
}

void rc_key_reset(const rc_key *key, rc_case *c) {
    void *field = rc_key_field(key, c);
    c->slice_count = key->type == RC_KEY_SLICES ? 0 : c->slice_count;
    if (key->type == RC_KEY_NUMBER)
        *(double *)field = key->preset;
    else if (key->type == RC_KEY_BOOLEAN)
        *(bool *)field = key->preset != 0;
    else if (key->type == RC_KEY_CHOICE)
        memcpy(field, &(int){(int)key->preset}, sizeof(int));
    else if (key->type == RC_KEY_INTEGER || key->type == RC_KEY_PAIR)
        for (int i = 0; i <= (key->type == RC_KEY_PAIR); i++)
            ((int64_t *)field)[i] = (int64_t)key->preset;
    else if (key->type != RC_KEY_LENGTHS)
        *(const void **)field = NULL;
}

rc_case rc_case_default(const int64_t *lengths, int64_t sequences) {
    rc_case c = {.sequences = sequences, .lengths = lengths};
    for (const rc_key *key = rc_keys; key->name; key++)
        rc_key_reset(key, &c);
    return c;
}

/* The value of any key. A number is its bits. */
typedef struct {
    const int64_t *list; /* or NULL, for the count of `own` */
    int64_t count, own[2];
} key_value;

static key_value value_of(const rc_key *key, const rc_case *c) {
    const void *field = rc_key_field(key, c);
    key_value value = {.count = key->type == RC_KEY_PAIR ? 2 : 1};
    int choice;
    switch (key->type) {
    case RC_KEY_LENGTHS:
    case RC_KEY_PER_SEQUENCE:
        value.list = *(const int64_t *const *)field;
        value.count = value.list ? c->sequences : 0;
        break;
    case RC_KEY_SLICES:
        value.list = (const int64_t *)c->slices;
        value.count = c->slice_count * (int64_t)(sizeof(rc_slice) / sizeof(int64_t));
        break;
    case RC_KEY_BOOLEAN:
        value.own[0] = *(const bool *)field;
        break;
    case RC_KEY_CHOICE:
        memcpy(&choice, field, sizeof choice);
        value.own[0] = choice;
        break;
    default:
        memcpy(value.own, field, value.count * sizeof *value.own);
    }
    return value;
}

static int64_t item_of(const key_value *value, int64_t index) {
    return value->list ? value->list[index] : value->own[index];
}

const char *rc_key_choice(const rc_key *key, const rc_case *c) {
    return key->choices[value_of(key, c).own[0]];
}

bool rc_key_is_preset(const rc_key *key, const rc_case *c) {
    if (key->type == RC_KEY_NUMBER)
        return *(const double *)rc_key_field(key, c) == key->preset;
    const key_value value = value_of(key, c);
    return !value.list && (value.count < 1 || (double)value.own[0] == key->preset) &&
           (value.count < 2 || (double)value.own[1] == key->preset);
}

rc_status rc_key_check_integer(const rc_key *key, int64_t value, rc_error *err) {
    if ((double)value >= key->least && (double)value <= key->most)
        return RC_OK;
    rc_error_set(err, "%s: %" PRId64 " is out of range; use %.0f", key->name, value, key->least);
    return isinf(key->most) ? RC_FAIL(err, RC_INVALID, "%s or more", err->message)
                            : RC_FAIL(err, RC_INVALID, "%s to %.0f", err->message, key->most);
}

static rc_status check_number(const rc_key *key, double value, rc_error *err) {
    if (value >= key->least && value <= key->most)
        return RC_OK;
    return RC_FAIL(err, RC_INVALID, "%s: %g is out of range; use %s%g to %g", key->name, value,
                   key->preset < key->least ? "0 for none, or " : "", key->least, key->most);
}

static rc_status check_key(const rc_key *key, const rc_case *c, rc_error *err) {
    if (rc_key_is_preset(key, c) || key->type == RC_KEY_BOOLEAN || key->type == RC_KEY_CHOICE)
        return RC_OK;
    if (key->type == RC_KEY_NUMBER)
        return check_number(key, *(const double *)rc_key_field(key, c), err);
    const key_value value = value_of(key, c);
    for (int64_t i = 0; i < value.count; i++)
        RC_TRY(rc_key_check_integer(key, item_of(&value, i), err));
    return RC_OK;
}

rc_status rc_case_check_ranges(const rc_case *c, rc_error *err) {
    const rc_key count = {"lengths (number of sequences)", .least = 1, .most = RC_MAX_SEQUENCES};
    RC_TRY(rc_key_check_integer(&count, c->sequences, err));
    for (const rc_key *key = rc_keys; key->name; key++)
        RC_TRY(check_key(key, c, err));
    return RC_OK;
}

/* Each step is a bijection of the hash, so a change to any one word always shows. */
static uint64_t mix(uint64_t hash, int64_t word) {
    hash = (hash ^ (uint64_t)word) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

uint64_t rc_case_hash(const rc_case *c) {
    rc_case work = *c;
    work.seed = c->top_k > 0 ? c->seed : 0;
    work.v_head_dim = rc_case_v_head_dim(c);
    uint64_t hash = 1;
    for (const rc_key *key = rc_keys; key->name; key++) {
        const key_value value = value_of(key, &work);
        hash = mix(hash, 2 * value.count + (value.list != NULL));
        for (int64_t i = 0; i < value.count; i++)
            hash = mix(hash, item_of(&value, i));
    }
    return hash;
}
