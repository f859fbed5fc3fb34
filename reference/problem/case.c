#include "reference/problem/case.h"

#include "reference/base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Scores of inputs near 1 then stay far inside fp32's range. */
static const double max_scale = 1e6;

rc_case rc_case_default(const int64_t *lengths, int64_t sequences) {
    return (rc_case){
        .sequences = sequences,
        .lengths = lengths,
        .heads = 4,
        .kv_heads = 4,
        .head_dim = 64,
        .dtype = RC_BF16,
        .causal = true,
        .window = {-1, -1},
        .scale = 0.125,
        .ranks = 4,
        .ulysses = 1,
        .layout = RC_ZIGZAG,
        .scope = RC_PER_SEQUENCE,
        .uneven = RC_PAD,
        .pad_to_multiple_of = 1,
        .repeat = 1,
    };
}

static rc_status check_range(const char *key, int64_t value, int64_t low, int64_t high,
                             rc_error *err) {
    if (value < low && high == INT64_MAX)
        return RC_FAIL(err, RC_INVALID, "%s: %" PRId64 " is out of range; use %" PRId64 " or more",
                       key, value, low);
    if (value < low || value > high)
        return RC_FAIL(err, RC_INVALID,
                       "%s: %" PRId64 " is out of range; use %" PRId64 " to %" PRId64, key, value,
                       low, high);
    return RC_OK;
}

static rc_status check_wrap(const rc_case *c, rc_error *err) {
    if (c->s2_group == 0 || c->s2_group % 2 != 0)
        return RC_FAIL(err, RC_INVALID, "s2_wrap needs an even s2_group above 0, not %" PRId64,
                       c->s2_group);
    if (c->prefix_lengths)
        return RC_FAIL(err, RC_INVALID, "s2_wrap and prefix_lengths cannot be used together");
    for (int64_t s = 0; s < c->sequences; s++)
        if (c->lengths[s] % c->s2_group != 0 || rc_case_kv_length(c, s) % c->s2_group != 0)
            return RC_FAIL(err, RC_INVALID,
                           "s2_wrap needs s2_group (%" PRId64 ") to divide each length, and "
                           "sequence %" PRId64 " has %" PRId64 " tokens",
                           c->s2_group, s,
                           c->lengths[s] % c->s2_group ? c->lengths[s] : rc_case_kv_length(c, s));
    return RC_OK;
}

static bool pads(const rc_case *c) {
    return c->uneven == RC_PAD && c->layout != RC_OWN;
}

static rc_status check_padded_lengths(const rc_case *c, rc_error *err) {
    bool stream = c->scope == RC_PER_STREAM;
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t laid_out = !stream ? c->padded_lengths[s] : s == 0 ? rc_case_rows(c) : 0;
        if (c->padded_lengths[s] < c->lengths[s])
            return RC_FAIL(err, RC_INVALID,
                           "padded_lengths: sequence %" PRId64 " has %" PRId64
                           " tokens, and only %" PRId64 " rows",
                           s, c->lengths[s], c->padded_lengths[s]);
        if (laid_out % rc_case_pieces(c) != 0)
            return RC_FAIL(err, RC_INVALID,
                           "padded_lengths: %s%" PRId64
                           " is not a multiple of the layout's %" PRId64 " pieces",
                           stream ? "their sum " : "", laid_out, rc_case_pieces(c));
    }
    return RC_OK;
}

static rc_status check_list(const char *key, const int64_t *list, int64_t count, rc_error *err) {
    for (int64_t s = 0; list && s < count; s++)
        RC_TRY(check_range(key, list[s], 0, RC_MAX_ROWS, err));
    return RC_OK;
}

rc_status rc_case_check_ranges(const rc_case *c, rc_error *err) {
    RC_TRY(check_range("lengths (number of sequences)", c->sequences, 1, RC_MAX_SEQUENCES, err));
    RC_TRY(check_list("lengths", c->lengths, c->sequences, err));
    RC_TRY(check_list("kv_lengths", c->kv_lengths, c->sequences, err));
    RC_TRY(check_list("padded_lengths", c->padded_lengths, c->sequences, err));
    RC_TRY(check_list("prefix_lengths", c->prefix_lengths, c->sequences, err));
    RC_TRY(check_range("heads", c->heads, 1, RC_MAX_HEADS, err));
    RC_TRY(check_range("kv_heads", c->kv_heads, 1, RC_MAX_HEADS, err));
    RC_TRY(check_range("head_dim", c->head_dim, 1, RC_MAX_HEAD_DIM, err));
    RC_TRY(check_range("v_head_dim", c->v_head_dim ? c->v_head_dim : 1, 1, RC_MAX_HEAD_DIM, err));
    RC_TRY(check_range("window", c->window[0], -1, INT64_MAX, err));
    RC_TRY(check_range("window", c->window[1], -1, INT64_MAX, err));
    RC_TRY(check_range("s2_group", c->s2_group, 0, RC_MAX_ROWS, err));
    RC_TRY(check_range("ranks", c->ranks, 1, RC_MAX_RANKS, err));
    RC_TRY(check_range("ulysses", c->ulysses, 1, RC_MAX_RANKS, err));
    RC_TRY(check_range("pad_to_multiple_of", c->pad_to_multiple_of, 1, 1 << 20, err));
    RC_TRY(check_range("row_stride", c->row_stride, 0, RC_MAX_ROWS, err));
    RC_TRY(check_range("repeat", c->repeat, 1, RC_MAX_REPEAT, err));
    RC_TRY(check_range("seed", c->seed, 0, INT64_MAX, err));
    if (!(fabs(c->scale) <= max_scale))
        return RC_FAIL(err, RC_INVALID, "scale: %g is out of range; use %g to %g", c->scale,
                       -max_scale, max_scale);
    if (c->softcap != 0 && !(c->softcap >= 1 / max_scale && c->softcap <= max_scale))
        return RC_FAIL(err, RC_INVALID, "softcap: %g is out of range; use 0 for none, or %g to %g",
                       c->softcap, 1 / max_scale, max_scale);
    return RC_OK;
}

rc_status rc_case_check(const rc_case *c, rc_error *err) {
    const rc_case keys = rc_case_of_keys(c);
    RC_TRY(rc_case_check_ranges(c, err));
    if (c->miscounted)
        return RC_FAIL(err, RC_INVALID,
                       "%s needs one number for each of the %" PRId64 " sequences, or one for all",
                       c->miscounted, c->sequences);
    if (c->heads % c->kv_heads != 0)
        return RC_FAIL(err, RC_INVALID, "kv_heads (%" PRId64 ") must divide heads (%" PRId64 ")",
                       c->kv_heads, c->heads);
    if (c->ranks % c->ulysses != 0)
        return RC_FAIL(err, RC_INVALID, "ulysses (%" PRId64 ") must divide ranks (%" PRId64 ")",
                       c->ulysses, c->ranks);
    RC_TRY(check_range("lengths (total, with padding)", rc_case_rows(c), 0, RC_MAX_ROWS, err));
    RC_TRY(
        check_range("kv_lengths (total, with padding)", rc_case_rows(&keys), 0, RC_MAX_ROWS, err));
    int64_t widest = rc_max(c->heads * c->head_dim, c->kv_heads * rc_case_v_head_dim(c));
    if (c->row_stride > 0 && c->row_stride < widest)
        return RC_FAIL(err, RC_INVALID,
                       "row_stride (%" PRId64 ") is less than a row's %" PRId64 " elements",
                       c->row_stride, widest);
    if (c->padded_lengths && pads(c))
        RC_TRY(check_padded_lengths(c, err));
    return c->s2_wrap ? check_wrap(c, err) : RC_OK;
}

int64_t rc_case_plain_heads(const rc_case *c) {
    int64_t all = c->earlier_heads + c->heads + c->later_heads;
    return c->s2_group > 0 ? rc_clamp(all / 2 - c->earlier_heads, 0, c->heads) : c->heads;
}

rc_case rc_case_of_keys(const rc_case *c) {
    rc_case keys = *c;
    if (c->kv_lengths) {
        keys.lengths = c->kv_lengths;
        keys.kv_lengths = keys.padded_lengths = NULL;
    }
    return keys;
}

rc_case rc_case_slice(const rc_case *c, int64_t first, int64_t count) {
    rc_case slice = *c;
    int64_t group = c->heads / c->kv_heads;
    slice.kv_heads = rc_min(count, c->kv_heads - first);
    slice.heads = slice.kv_heads * group;
    slice.earlier_heads = first * group;
    slice.later_heads = c->heads - slice.earlier_heads - slice.heads;
    return slice;
}

int64_t rc_case_tokens(const rc_case *c) {
    int64_t tokens = 0;
    for (int64_t s = 0; s < c->sequences; s++)
        tokens += c->lengths[s];
    return tokens;
}

int64_t rc_case_keys(const rc_case *c) {
    const rc_case keys = rc_case_of_keys(c);
    return rc_case_tokens(&keys);
}

int64_t rc_case_sequence_of(const rc_case *c, int64_t token) {
    int64_t sequence = 0;
    for (int64_t end = c->lengths[0]; end <= token; end += c->lengths[sequence])
        sequence++;
    return sequence;
}

int64_t rc_case_pieces(const rc_case *c) {
    return (c->layout == RC_ZIGZAG ? 2 : 1) * (c->ranks / c->ulysses);
}

static int64_t common_multiple(int64_t a, int64_t b) {
    int64_t divisor = a;
    for (int64_t rest = b; rest > 0;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
}

static int64_t padded(const rc_case *c, int64_t length) {
    return rc_round_up(length, common_multiple(common_multiple(rc_case_pieces(c), c->ranks),
                                               c->pad_to_multiple_of));
}

int64_t rc_case_padded_length(const rc_case *c, int64_t sequence) {
    if (!pads(c))
        return c->lengths[sequence];
    if (c->padded_lengths)
        return c->padded_lengths[sequence];
    if (c->scope == RC_PER_SEQUENCE)
        return padded(c, c->lengths[sequence]);
    int64_t tokens = sequence + 1 == c->sequences ? rc_case_tokens(c) : 0;
    return c->lengths[sequence] + padded(c, tokens) - tokens;
}

int64_t rc_case_rows(const rc_case *c) {
    int64_t rows = 0;
    for (int64_t s = 0; s < c->sequences; s++)
        rows += rc_case_padded_length(c, s);
    return rows;
}

/* Each step is a bijection of the hash, so a change to any one word always shows. */
static uint64_t mix(uint64_t hash, const int64_t *words, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        hash = (hash ^ (uint64_t)words[i]) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 29;
    }
    return hash;
}

static int64_t bits_of(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

uint64_t rc_case_hash(const rc_case *c) {
    const int64_t keys[] = {c->sequences,
                            c->heads,
                            c->kv_heads,
                            c->head_dim,
                            rc_case_v_head_dim(c),
                            c->dtype,
                            c->causal,
                            c->window[0],
                            c->window[1],
                            bits_of(c->scale),
                            bits_of(c->softcap),
                            c->s2_group,
                            c->s2_wrap,
                            c->sinks,
                            c->ranks,
                            c->ulysses,
                            c->layout,
                            c->scope,
                            c->uneven,
                            c->pad_to_multiple_of,
                            c->row_stride,
                            c->repeat};
    const int64_t *const lists[] = {c->lengths, c->kv_lengths, c->padded_lengths,
                                    c->prefix_lengths};
    uint64_t hash = mix(1, keys, RC_COUNT(keys));
    for (int64_t i = 0; i < RC_COUNT(lists); i++)
        hash = mix(mix(hash, &i, 1), lists[i], lists[i] ? c->sequences : 0);
    return hash;
}
