#include "reference/problem/case.h"

#include "reference/base/integer.h"
#include "reference/problem/keys.h"
#include "reference/problem/patterns.h"
#include "reference/problem/slices.h"

#include <inttypes.h>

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

static rc_status check_total(const char *name, const rc_case *c, rc_error *err) {
    return rc_key_check_integer(&(rc_key){name, .most = RC_MAX_ROWS}, rc_case_rows(c), err);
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
    RC_TRY(check_total("lengths (total, with padding)", c, err));
    RC_TRY(check_total("kv_lengths (total, with padding)", &keys, err));
    int64_t widest = rc_max(c->heads * c->head_dim, c->kv_heads * rc_case_v_head_dim(c));
    if (c->row_stride > 0 && c->row_stride < widest)
        return RC_FAIL(err, RC_INVALID,
                       "row_stride (%" PRId64 ") is less than a row's %" PRId64 " elements",
                       c->row_stride, widest);
    if (c->padded_lengths && pads(c))
        RC_TRY(check_padded_lengths(c, err));
    RC_TRY(rc_patterns_check(c, err));
    return rc_slices_check(c, err);
}

rc_case rc_case_of_keys(const rc_case *c) {
    rc_case keys = *c;
    if (c->kv_lengths) {
        keys.lengths = c->kv_lengths;
        keys.kv_lengths = keys.padded_lengths = NULL;
    }
    return keys;
}

rc_case rc_case_part(const rc_case *c, int64_t first, int64_t count) {
    rc_case part = *c;
    int64_t group = c->heads / c->kv_heads;
    part.kv_heads = rc_min(count, c->kv_heads - first);
    part.heads = part.kv_heads * group;
    part.earlier_heads = first * group;
    part.later_heads = c->heads - part.earlier_heads - part.heads;
    return part;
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
