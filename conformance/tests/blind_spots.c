/* Faults in the scores, the denominator and the range of the types fail by design and not by luck:
 * on every seed and layout, with one query of one head, and in every row of a long case. The first
 * argument, if any, multiplies the number of seeds. */
#include "conformance/faults/planted.h"
#include "conformance/faults/simulated/ring.h"
#include "conformance/formats/case_json.h"
#include "conformance/inputs/sampling.h"
#include "conformance/suite/suite.h"
#include "reference/base/vector.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <math.h>

enum { LONG_CASE = 56000 };

static int64_t multiplier = 1;

static const rc_rules lenient = {.narrow_sums = true, .narrow_scaling = true};

static const struct {
    const char *name;
    rc_kernel_fault fault;
    bool needs_masked_keys, needs_softcap, needs_bf16;
} faults[] = {
    {"a zero slot", .fault = {RC_AT_ZERO_SLOT, .kernels = RC_IN_FORWARD}},
    {"a zero slot at one step", .fault = {RC_AT_ZERO_SLOT, .steps = {0, 1}}},
    {"a score left 0",
     .fault = {RC_AT_SCORES, RC_SET_TO, 0, .steps = {0, 1}, .rows = {0, 1}, .key_rows = {0, 1}}},
    {"a score left 0 in the backward",
     .fault = {RC_AT_SCORES, RC_SET_TO, 0, RC_IN_BACKWARD, .steps = {0, 1}, .rows = {0, 1},
               .key_rows = {0, 1}}},
    {"a low lse taken for empty", .fault = {RC_AT_LSE, RC_BELOW_IS_INFINITE, -100}},
    {"q in fp16", {RC_AT_Q, RC_ROUNDED_TO, .by = RC_FP16}, .needs_bf16 = true},
    {"k in fp16", {RC_AT_K, RC_ROUNDED_TO, .by = RC_FP16}, .needs_bf16 = true},
    {"v in fp16", {RC_AT_V, RC_ROUNDED_TO, .by = RC_FP16}, .needs_bf16 = true},
    {"dS in fp16", {RC_AT_DS, RC_ROUNDED_TO, .by = RC_FP16}, .needs_bf16 = true},
    {"dP in fp16 for dq",
     {RC_AT_DP, RC_ROUNDED_TO, RC_FP16, .kernels = RC_IN_DQ},
     .needs_bf16 = true},
    {"partial out in fp16", {RC_AT_BLOCK_OUT, RC_ROUNDED_TO, .by = RC_FP16}, .needs_bf16 = true},
    {"partial dv in fp16", {RC_AT_BLOCK_DV, RC_ROUNDED_TO, .by = RC_FP16}, .needs_bf16 = true},
    {"a maximum of masked scores", {.quantity = RC_AT_MAXIMUM_UNMASKED}, .needs_masked_keys = true},
    {"a mask by product", {.quantity = RC_AT_MASK_BY_PRODUCT}, .needs_masked_keys = true},
    {"weights below 1e-3 dropped",
     .fault = {RC_AT_P, RC_BELOW_IS_0, 1e-3, .kernels = RC_IN_FORWARD}},
    {"weights below 1e-5 dropped",
     .fault = {RC_AT_P, RC_BELOW_IS_0, 1e-5, .kernels = RC_IN_FORWARD}},
    {"a cap after the mask", {.quantity = RC_AT_CAP_AFTER_MASK}, true, .needs_softcap = true},
};

/* One query has masked keys under a window, or from padding. */
static void require_fails(int index, test_random *random, bool one_query) {
    int64_t keys =
        one_query ? random_between(random, 64, 2000) | 1 : random_between(random, 64, 300);
    int64_t queries = one_query ? 1 : keys;
    rc_case c = rc_case_default(&queries, 1);
    c.heads = c.kv_heads = 1;
    c.kv_lengths = one_query ? &keys : NULL;
    c.head_dim = 16 << random_between(random, 0, 3);
    c.scale = 1 / sqrt((double)c.head_dim);
    c.ranks = 1 << random_between(random, 0, 3);
    c.layout = random_between(random, 0, RC_LAYOUTS - 1);
    c.uneven = RC_SPLIT;
    c.dtype = faults[index].needs_bf16 ? RC_BF16 : random_between(random, RC_BF16, RC_FP32);
    c.softcap = faults[index].needs_softcap ? 50 : 0;
    c.seed = random_between(random, 0, 1000000);
    rc_simulation ring = {{RC_FLASH_STYLE}, faults[index].fault};
    if (faults[index].needs_masked_keys && one_query) {
        bool padded = random_between(random, 0, 1);
        c.uneven = padded ? RC_PAD : RC_SPLIT;
        c.pad_to_multiple_of = 2;
        c.window[0] = padded ? -1 : keys / 16 * 11;
        /* A kernel skips a tile that is all masked, so the edge must lie within one. */
        ring.style.tile = 1 << 12;
    }
    /* The first of many queries has one key, whose score does not matter. */
    if (ring.fault.rows.hi > 0 && !one_query)
        ring.fault.rows = (rc_band){1, 2};
    rc_result result;
    rc_planted_judge(&(rc_planted){.run = rc_simulated_ring, .context = &ring}, &c, &result);
    require(result.verdict == RC_VERDICT_FAIL, "%s passes %s", faults[index].name,
            json_dumps(rc_case_to_brief_json(&c), 0));
}

TEST(each_fault_fails_on_every_seed_with_one_head) {
    for (int i = 0; i < RC_COUNT(faults); i++)
        for (int64_t seed = 0; seed < 16 * multiplier; seed++) {
            test_random random = random_from(seed * RC_COUNT(faults) + i);
            require_fails(i, &random, seed % 4 > 0);
        }
}

TEST(a_low_lse_taken_for_empty_fails_in_tf32_too) {
    const rc_simulation ring = {{RC_FLASH_STYLE, .scores = RC_SCORES_TF32},
                                {RC_AT_LSE, RC_BELOW_IS_INFINITE, .by = -100}};
    const rc_implementation implementation =
        rc_planted_implementation(&(rc_planted){.run = rc_simulated_ring, .context = &ring});
    for (int64_t seed = 0; seed < 8 * multiplier; seed++) {
        rc_case c = rc_case_default(&(int64_t){1}, 1);
        c.kv_lengths = &(int64_t){1024};
        c.heads = c.kv_heads = 1;
        c.layout = RC_STRIPED;
        c.uneven = RC_SPLIT;
        c.dtype = RC_FP32;
        c.seed = seed;
        rc_trials trials = {.rules = lenient};
        trials.rules.scores = RC_SCORES_TF32;
        rc_result result;
        rc_trials_run(&trials, &c, &implementation, &result);
        require(result.verdict == RC_VERDICT_FAIL && result.figures[RC_OUT].passed, "seed %d: %s",
                (int)seed, result.message);
        rc_trials_free(&trials);
    }
}

TEST(a_maximum_of_masked_scores_fails_among_rounded_scores_too) {
    const rc_simulation ring = {{RC_FLASH_STYLE, .scores = RC_SCORES_INPUT},
                                {.quantity = RC_AT_MAXIMUM_UNMASKED}};
    const rc_implementation implementation =
        rc_planted_implementation(&(rc_planted){.run = rc_simulated_ring, .context = &ring});
    for (int64_t seed = 0; seed < 4 * multiplier; seed++) {
        rc_case c = rc_case_default(&(int64_t){1024}, 1);
        c.heads = c.kv_heads = 2;
        c.seed = seed;
        rc_trials trials = {.rules = lenient};
        trials.rules.scores = RC_SCORES_INPUT;
        trials.rules.forward_only = true;
        rc_result result;
        rc_trials_run(&trials, &c, &implementation, &result);
        require(result.verdict == RC_VERDICT_FAIL, "seed %d: %s", (int)seed, result.message);
        rc_trials_free(&trials);
    }
}

/* Some channels of some queries are multiplied by a factor, or are those of an earlier query, for
 * one result. */
typedef struct {
    rc_band tokens, channels;
    double factor;
    int64_t stale_by;
    rc_tensor result;
} wrong_tile;

static rc_status truth_of(const rc_run *run, rc_tensors inputs, rc_truth *truth, rc_error *why) {
    return rc_truth_make(run->problem, run->kind, &lenient, &inputs, run->pool, truth, why);
}

/* The closed form stands in for a ring, on one rank. */
static rc_verdict answer_with_wrong_tile(const rc_subject *self, const rc_run *run,
                                         rc_answer *answer, rc_error *why) {
    const wrong_tile *tile = self->context;
    const rc_case *c = &run->problem->c;
    rc_tensors inputs = *run->first_part;
    size_t bytes = rc_tensor_bytes(c, &inputs, RC_Q);
    rc_truth *right = rc_pool_alloc(run->pool, 1, sizeof *right), wrong;
    require(truth_of(run, inputs, right, why) == RC_OK, "%s", why->message);
    double *q = inputs.data[RC_Q] =
        memcpy(rc_pool_alloc(run->pool, 1, bytes), inputs.data[RC_Q], bytes);
    for (int64_t token = tile->tokens.hi - 1; token >= tile->tokens.lo; token--)
        for (int64_t i = tile->channels.lo; i < tile->channels.hi; i++)
            q[token * c->head_dim + i] =
                tile->factor * q[(token - tile->stale_by) * c->head_dim + i];
    require(truth_of(run, inputs, &wrong, why) == RC_OK, "%s", why->message);
    right->exact.data[tile->result] = wrong.exact.data[tile->result];
    answer->results = &right->exact;
    return RC_VERDICT_PASS;
}

static void require_fails_in_a_long_case(wrong_tile *tile) {
    rc_case c = rc_case_default(&(int64_t){LONG_CASE}, 1);
    c.heads = c.kv_heads = c.ranks = 1;
    assert_true(rc_sampling_applies(&c, &(rc_mask){.paneled_pairs = rc_mask_pairs(&c, true)}));
    rc_trials trials = {.rules = lenient};
    trials.rules.narrow_sums = tile->result == RC_OUT;
    trials.rules.omitted_kinds = ~(RC_ON(RC_GRADED) | RC_ON(RC_EXTREME));
    rc_result result;
    rc_trials_judge(&trials, &c, &(rc_subject){answer_with_wrong_tile, tile}, &result);
    const rc_figures *f = &result.figures[tile->result];
    require(result.verdict == RC_VERDICT_FAIL && f->first_wrong_token >= tile->tokens.lo &&
                f->last_wrong_token < tile->tokens.hi,
            "from token %d: %s", (int)tile->tokens.lo, result.message);
}

TEST(every_row_of_a_long_case_is_checked_under_unequal_scores) {
    for (int64_t seed = 0; seed < 4 * multiplier; seed++) {
        test_random random = random_from(seed);
        bool forward = seed % 2 == 0;
        int64_t first = random_between(&random, 1000, LONG_CASE - 128);
        require_fails_in_a_long_case(&(wrong_tile){{first, first + (forward ? 1 : 16)},
                                                   {0, 64},
                                                   seed / 2 % 2 ? 2 : 0,
                                                   .result = forward ? RC_OUT : RC_DQ});
    }
}

/* 1920 rows are a whole number of tiles, and of turns among 2 to 6 rows of q. */
TEST(a_long_case_shows_a_stale_tile_and_lost_channels) {
    const rc_band tokens = {40960, 41088};
    require_fails_in_a_long_case(&(wrong_tile){tokens, {0, 64}, 1, 1920, RC_OUT});
    require_fails_in_a_long_case(&(wrong_tile){tokens, {48, 64}, 0, 0, RC_OUT});
}

/* Whether every key that weighs over 0.001 of the heaviest has a v of 0. */
static bool is_all_tail(const rc_case *c, const rc_tensors *inputs, int64_t query) {
    const double *q = rc_tensor_at(c, inputs, RC_Q, query, 0);
    double largest[2] = {-INFINITY, -INFINITY};
    for (int64_t key = 0; key <= query; key++) {
        const double *v = rc_tensor_at(c, inputs, RC_V, key, 0);
        bool has_v = *v != 0;
        double score = rc_vector_dot(q, rc_tensor_at(c, inputs, RC_K, key, 0), c->head_dim);
        largest[has_v] = fmax(largest[has_v], c->scale * score);
    }
    return largest[true] - largest[false] < log(1e-3);
}

/* Or a kernel could skip the tiles that are light for all of their queries, and pass. */
TEST(a_whole_tile_of_queries_has_nothing_but_a_tail) {
    rc_case c = rc_case_default(&(int64_t){1024}, 1);
    rc_pool pool = {0};
    rc_error err;
    rc_problem problem;
    rc_tensors inputs;
    require_ok(rc_problem_compile(&c, &pool, &problem, &err));
    require_ok(rc_inputs_make(&problem, RC_EXTREME, &pool, &inputs, &err));
    for (int64_t query = 1024 - 128; query < 1024; query++)
        require(is_all_tail(&c, &inputs, query), "token %d", (int)query);
    rc_pool_free(&pool);
}

/* Code that keeps its tables while the tokens, the sequences and the longest stay the same. */
TEST(neighbouring_fixtures_have_one_shape_and_other_masks) {
    rc_pool pool = {0};
    rc_error err;
    rc_suite suite;
    const char *pattern = "same-shape-*";
    require_ok(rc_suite_select(&(rc_selection){.patterns = &pattern, .pattern_count = 1}, &pool,
                               &suite, &err));
    assert_true(suite.count >= 2);
    for (const rc_entry *e = suite.entries + 1; e < suite.entries + suite.count; e++) {
        assert_int_equal(rc_case_rows(&e->c), rc_case_rows(&e[-1].c));
        assert_int_equal(e->c.sequences, e[-1].c.sequences);
        rc_result result;
        json_t *keys = rc_case_to_json(&e[-1].c);
        char *earlier = json_dumps(keys, 0);
        json_decref(keys);
        rc_planted_judge(&(rc_planted){.run = rc_fault_other_case, .context = earlier}, &e->c,
                         &result);
        require(result.verdict == RC_VERDICT_FAIL, "%s passes with the tables of %s", e->name,
                e[-1].name);
        free(earlier);
    }
    rc_pool_free(&pool);
}

TEST(a_case_that_would_hide_a_gross_fault_is_inconclusive) {
    rc_case c = rc_case_default(&(int64_t){64}, 1);
    rc_result result;
    c.softcap = 1e-3;
    rc_planted_judge(&(rc_planted){.forward_only = true}, &c, &result);
    require(result.verdict == RC_VERDICT_INCONCLUSIVE, "%s", result.message);
    require_text(result.message, "twice the scale");
    c.softcap = c.scale = 0;
    rc_planted_judge(&(rc_planted){0}, &c, &result);
    require(result.verdict == RC_VERDICT_PASS, "%s", result.message);
}

int main(int argc, char **argv) {
    multiplier = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_fails_on_every_seed_with_one_head),
        cmocka_unit_test(a_low_lse_taken_for_empty_fails_in_tf32_too),
        cmocka_unit_test(a_maximum_of_masked_scores_fails_among_rounded_scores_too),
        cmocka_unit_test(every_row_of_a_long_case_is_checked_under_unequal_scores),
        cmocka_unit_test(a_long_case_shows_a_stale_tile_and_lost_channels),
        cmocka_unit_test(a_whole_tile_of_queries_has_nothing_but_a_tail),
        cmocka_unit_test(neighbouring_fixtures_have_one_shape_and_other_masks),
        cmocka_unit_test(a_case_that_would_hide_a_gross_fault_is_inconclusive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
