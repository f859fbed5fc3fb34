#include "reference/case.h"

#include "reference/integer.h"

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
        .layout = RC_ZIGZAG,
        .scope = RC_PER_SEQUENCE,
        .uneven = RC_PAD,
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
    for (int64_t s = 0; s < c->sequences; s++)
        if (c->lengths[s] % c->s2_group != 0)
            return RC_FAIL(err, RC_INVALID,
                           "s2_wrap needs s2_group (%" PRId64 ") to divide each length, and "
                           "sequence %" PRId64 " has %" PRId64 " tokens",
                           c->s2_group, s, c->lengths[s]);
    return RC_OK;
}

rc_status rc_case_check_ranges(const rc_case *c, rc_error *err) {
    RC_TRY(check_range("lengths (number of sequences)", c->sequences, 1, RC_MAX_SEQUENCES, err));
    for (int64_t s = 0; s < c->sequences; s++)
        RC_TRY(check_range("lengths", c->lengths[s], 0, RC_MAX_ROWS, err));
    RC_TRY(check_range("heads", c->heads, 1, RC_MAX_HEADS, err));
    RC_TRY(check_range("kv_heads", c->kv_heads, 1, RC_MAX_HEADS, err));
    RC_TRY(check_range("head_dim", c->head_dim, 1, RC_MAX_HEAD_DIM, err));
    RC_TRY(check_range("window", c->window[0], -1, INT64_MAX, err));
    RC_TRY(check_range("window", c->window[1], -1, INT64_MAX, err));
    RC_TRY(check_range("s2_group", c->s2_group, 0, RC_MAX_ROWS, err));
    RC_TRY(check_range("ranks", c->ranks, 1, RC_MAX_RANKS, err));
    RC_TRY(check_range("seed", c->seed, 0, INT64_MAX, err));
    if (!(fabs(c->scale) <= max_scale))
        return RC_FAIL(err, RC_INVALID, "scale: %g is out of range; use %g to %g", c->scale,
                       -max_scale, max_scale);
    return RC_OK;
}

rc_status rc_case_check(const rc_case *c, rc_error *err) {
    RC_TRY(rc_case_check_ranges(c, err));
    RC_TRY(check_range("lengths (total, with padding)", rc_case_rows(c), 0, RC_MAX_ROWS, err));
    if (c->heads % c->kv_heads != 0)
        return RC_FAIL(err, RC_INVALID, "kv_heads (%" PRId64 ") must divide heads (%" PRId64 ")",
                       c->kv_heads, c->heads);
    return c->s2_wrap ? check_wrap(c, err) : RC_OK;
}

int64_t rc_case_tokens(const rc_case *c) {
    int64_t tokens = 0;
    for (int64_t s = 0; s < c->sequences; s++)
        tokens += c->lengths[s];
    return tokens;
}

int64_t rc_case_pieces(const rc_case *c) {
    return c->layout == RC_ZIGZAG ? 2 * c->ranks : c->ranks;
}

int64_t rc_case_padded(const rc_case *c, int64_t length) {
    return c->uneven == RC_PAD ? rc_round_up(length, rc_case_pieces(c)) : length;
}

int64_t rc_case_rows(const rc_case *c) {
    if (c->scope == RC_PER_STREAM)
        return rc_case_padded(c, rc_case_tokens(c));
    int64_t rows = 0;
    for (int64_t s = 0; s < c->sequences; s++)
        rows += rc_case_padded(c, c->lengths[s]);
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

uint64_t rc_case_hash(const rc_case *c) {
    int64_t scale;
    memcpy(&scale, &c->scale, sizeof scale);
    const int64_t keys[] = {c->sequences, c->heads,     c->kv_heads,  c->head_dim, c->dtype,
                            c->causal,    c->window[0], c->window[1], scale,       c->s2_group,
                            c->s2_wrap,   c->ranks,     c->layout,    c->scope,    c->uneven};
    return mix(mix(1, keys, RC_COUNT(keys)), c->lengths, c->sequences);
}
