#include "reference/tests/random.h"

#include "reference/base/integer.h"
#include "reference/tests/check.h"

#include <math.h>

test_random random_from(int64_t seed) {
    uint64_t mixed = ((uint64_t)seed + 1) * 0x9E3779B97F4A7C15U;
    return (test_random){
        {(uint16_t)(mixed >> 16), (uint16_t)(mixed >> 32), (uint16_t)(mixed >> 48)}};
}

int64_t random_between(test_random *random, int64_t low, int64_t high) {
    return low + (int64_t)(erand48(random->state) * (double)(high - low + 1));
}

static bool one_in(test_random *random, int64_t odds) {
    return random_between(random, 1, odds) == 1;
}

rc_case random_case(test_random *random, int64_t longest, int64_t lengths[MOST_SEQUENCES]) {
    static const int64_t head_dims[] = {1, 2, 3, 8, 13, 16};
    rc_case c = rc_case_default(lengths, random_between(random, 1, MOST_SEQUENCES));
    c.kv_heads = random_between(random, 1, 3);
    c.heads = c.kv_heads * random_between(random, 1, 3);
    c.head_dim = head_dims[random_between(random, 0, RC_COUNT(head_dims) - 1)];
    c.scale = 1 / sqrt((double)c.head_dim);
    c.dtype = random_between(random, 0, RC_DTYPES - 1);
    c.causal = !one_in(random, 3);
    for (int side = 0; side < 2; side++)
        c.window[side] = one_in(random, 3) ? random_between(random, 0, longest / 2) : -1;
    c.s2_group = one_in(random, 2) ? random_between(random, 1, longest / 2 + 1) : 0;
    c.s2_wrap = c.s2_group > 0 && c.s2_group % 2 == 0 && one_in(random, 2);
    c.ranks = random_between(random, 1, 8);
    c.layout = random_between(random, 0, RC_LAYOUTS - 1);
    c.scope = random_between(random, 0, RC_SCOPES - 1);
    c.uneven = random_between(random, 0, RC_UNEVENS - 1);
    c.seed = random_between(random, 0, 1000000);
    for (int64_t s = 0; s < c.sequences; s++) {
        lengths[s] = random_between(random, 0, one_in(random, 4) ? 3 : longest);
        lengths[s] = c.s2_wrap ? rc_round_up(lengths[s], c.s2_group) : lengths[s];
    }
    rc_error err;
    require_ok(rc_case_check(&c, &err));
    return c;
}

static void widen_mask(test_random *random, rc_case *c, int64_t longest, case_lists *lists) {
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t keys = random_between(random, 0, one_in(random, 4) ? 3 : longest);
        lists->kv_lengths[s] = c->s2_wrap ? rc_round_up(keys, c->s2_group) : keys;
        lists->prefix_lengths[s] = random_between(random, 0, longest);
    }
    c->kv_lengths = one_in(random, 2) ? lists->kv_lengths : NULL;
    c->prefix_lengths = one_in(random, 3) && !c->s2_wrap ? lists->prefix_lengths : NULL;
}

static void widen_layout(test_random *random, rc_case *c, case_lists *lists) {
    int64_t parts = random_between(random, 2, 4);
    c->ulysses = c->ranks % parts == 0 ? parts : 1;
    c->pad_to_multiple_of = one_in(random, 4) ? random_between(random, 2, 6) : 1;
    for (int64_t s = 0; s < c->sequences; s++)
        lists->padded_lengths[s] =
            rc_round_up(c->lengths[s] + random_between(random, 0, 20), rc_case_pieces(c));
    c->padded_lengths = one_in(random, 4) ? lists->padded_lengths : NULL;
    c->layout = one_in(random, 6) ? RC_OWN : c->layout;
}

/* Ascending, from 0 to `size`. Returns how many ranges they make. */
static int random_cuts(test_random *random, int64_t size, int64_t cuts[MOST_CUTS + 1]) {
    int count = (int)random_between(random, 1, MOST_CUTS);
    cuts[0] = 0;
    for (int i = 1; i < count; i++)
        cuts[i] =
            cuts[i - 1] + random_between(random, 0, (size - cuts[i - 1]) * 2 / (count - i + 1));
    cuts[count] = size;
    return count;
}

/* Cells of a grid. Some have a second slice, in the other heads or above a diagonal. */
static void random_slices(test_random *random, rc_case *c, rc_slice *slices) {
    int64_t queries[MOST_CUTS + 1], keys[MOST_CUTS + 1];
    int rows = random_cuts(random, rc_case_tokens(c), queries),
        columns = random_cuts(random, rc_case_keys(c), keys);
    bool by_head = c->top_k == 0 && one_in(random, 3);
    c->slices = slices;
    for (int cell = 0; cell < rows * columns; cell++) {
        const int64_t *q = queries + cell / columns, *k = keys + cell % columns;
        rc_slice own = {{q[0], q[1]},
                        {k[0], k[1]},
                        {0, -1},
                        one_in(random, 2) ? RC_SLICE_FULL
                                          : random_between(random, 0, RC_SLICE_TYPES - 1)};
        rc_slice other = own;
        bool has_other =
            by_head || (own.type == RC_SLICE_CAUSAL && k[1] - k[0] > q[1] - q[0] && q[1] > q[0]);
        if (by_head) {
            own.heads = (rc_band){0, random_between(random, 0, c->heads)};
            other.heads = (rc_band){own.heads.hi, c->heads};
            other.type = random_between(random, 0, RC_SLICE_TYPES - 1);
        } else {
            other.k.lo = k[1] - (q[1] - q[0]) + 1;
            other.type = RC_SLICE_INV_CAUSAL;
        }
        if (!one_in(random, 3))
            slices[c->slice_count++] = own;
        if (has_other && one_in(random, 2))
            slices[c->slice_count++] = other;
    }
}

void random_patterns(test_random *random, rc_case *c, int64_t longest, case_lists *lists) {
    int64_t chosen =
        one_in(random, 2) ? 1 << random_between(random, 0, 4) : random_between(random, 1, 31);
    c->causal_block = chosen & 1 && !c->s2_wrap ? random_between(random, 2, longest / 3 + 2) : 1;
    c->sink_tokens = chosen & 2 && !c->s2_wrap ? random_between(random, 1, longest / 6 + 1) : 0;
    c->window[0] = c->sink_tokens > 0 ? random_between(random, 0, longest / 3) : c->window[0];
    c->chunk_size = chosen & 16 ? random_between(random, 1, longest / 2 + 1) : 0;
    c->top_k = chosen & 4 ? random_between(random, 1, longest / 3 + 1) : 0;
    c->s2_group = c->top_k > 0 ? 0 : c->s2_group;
    c->s2_wrap &= c->top_k == 0;
    c->slices = NULL;
    c->slice_count = 0;
    if (chosen & 8) {
        c->causal &= one_in(random, 3);
        random_slices(random, c, lists->slices);
    }
    rc_error err;
    require_ok(rc_case_check(c, &err));
}

rc_problem compiled(const rc_case *c, rc_pool *pool) {
    rc_problem problem;
    rc_error err;
    require_ok(rc_problem_compile(c, pool, &problem, &err));
    return problem;
}

rc_case random_wide_case(test_random *random, int64_t longest, case_lists *lists) {
    static const double caps[] = {0.3, 1, 5, 50};
    rc_case c = random_case(random, longest, lists->lengths);
    if (one_in(random, 2))
        return c;
    widen_mask(random, &c, longest, lists);
    widen_layout(random, &c, lists);
    c.v_head_dim = one_in(random, 3) ? random_between(random, 1, 20) : 0;
    c.softcap = one_in(random, 3) ? caps[random_between(random, 0, RC_COUNT(caps) - 1)] : 0;
    c.sinks = one_in(random, 3);
    c.row_stride = one_in(random, 8) ? c.heads * RC_MAX_HEAD_DIM + random_between(random, 0, 9) : 0;
    if (one_in(random, 2))
        random_patterns(random, &c, longest, lists);
    rc_error err;
    require_ok(rc_case_check(&c, &err));
    return c;
}

rc_tensors random_tensors(test_random *random, const rc_case *c, rc_pool *pool) {
    rc_tensors t = rc_tensors_alloc(c, rc_tensors_whole(c, RC_FP64), pool);
    require(!pool->exhausted, "out of memory");
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++) {
        double *values = t.data[tensor];
        for (size_t i = 0; i < rc_tensor_bytes(c, &t, tensor) / sizeof *values; i++)
            values[i] = tensor < RC_OUT ? (2 * erand48(random->state) - 1) * sqrt(3) : NAN;
    }
    for (int64_t head = 0; c->sinks && head < c->heads; head++)
        rc_tensor_doubles(&t, RC_SINKS)[head] = 4 * erand48(random->state) - 1;
    return t;
}
