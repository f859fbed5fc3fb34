/* Right results pass. The first argument, if any, multiplies the number of cases, and the
 * second is a glob over the tests. */
#include "conformance/formats/case_json.h"
#include "conformance/tests/random_style.h"
#include "reference/cpu/backend.h"
#include "reference/tests/check.h"

#include <math.h>

static int64_t multiplier = 1;

static const rc_rules strict = {0}, lenient = {.narrow_sums = true, .narrow_scaling = true};

typedef struct {
    int64_t cases, alarms, inconclusive;
    double row, rms, bias; /* the nearest to each limit */
} record;

static void deal_in_blocks(rc_layout *layout, int64_t tokens, int64_t block, rc_pool *pool) {
    for (rc_shard *s = layout->shards; s < layout->shards + layout->ranks; s++) {
        *s = (rc_shard){s->rank, 0, .token = rc_pool_alloc(pool, tokens, sizeof *s->token)};
        for (int64_t token = 0; token < tokens; token++)
            if (token / block % layout->ranks == s->rank)
                s->token[s->rows++] = token;
    }
}

enum { SEED_OF_BLOCKS = 1 << 20 }; /* plus their size */

/* Shards by one of the known layouts, or in blocks, which the judge is not told. */
static rc_verdict answer_in_own_layout(const rc_subject *self, const rc_run *run, rc_answer *answer,
                                       rc_error *why) {
    const rc_implementation *ring = self->context;
    rc_plan *plan = rc_pool_alloc(run->pool, 1, sizeof *plan);
    rc_case own = run->problem->c;
    own.layout = own.seed % RC_LAYOUTS;
    own.padded_lengths = NULL;
    require(plan && rc_plan_make(&own, run->pool, plan, why) == RC_OK, "out of memory");
    if (own.seed > SEED_OF_BLOCKS && own.seed <= SEED_OF_BLOCKS + 64)
        deal_in_blocks(&plan->layout, rc_case_tokens(&own), own.seed - SEED_OF_BLOCKS, run->pool);
    *answer = (rc_answer){rc_inputs_of_run(run, &plan->layout, true), &plan->layout};
    return rc_verdict_of(ring->run(ring, plan, answer->results, why));
}

/* Goes on after an alarm, so that one run lists them all. A NULL style is the CPU ring. */
static void try_case(record *r, const rc_case *c, rc_rules rules, const rc_simulation *style) {
    rc_implementation ring = rc_implementation_ring(&rc_backend_cpu);
    ring.run = style ? rc_simulated_ring : ring.run;
    ring.context = style;
    rc_trials trials = {.rules = rules};
    rc_result result;
    if (c->layout == RC_OWN)
        rc_trials_judge(&trials, c, &(rc_subject){answer_in_own_layout, &ring}, &result);
    else
        rc_trials_run(&trials, c, &ring, &result);
    rc_trials_free(&trials);
    r->cases++;
    r->inconclusive += result.verdict == RC_VERDICT_INCONCLUSIVE;
    if (result.verdict != RC_VERDICT_PASS && result.verdict != RC_VERDICT_INCONCLUSIVE) {
        json_t *keys = rc_case_to_json(c);
        json_dumpf(keys, stdout, 0);
        json_decref(keys);
        if (style)
            print_style(&style->style);
        print_message("\n%s\n", result.message);
        r->alarms++;
    }
    r->row = fmax(r->row, rc_result_margin(&result));
    for (const rc_figures *f = result.figures + RC_OUT; f < result.figures + RC_TENSORS; f++) {
        r->rms = fmax(r->rms, f->aggregate.rms / f->aggregate.rms_bound);
        r->bias = fmax(r->bias, fabs(f->aggregate.bias) / f->aggregate.bias_bound);
    }
}

static void require_no_alarm(const record *r) {
    print_message("%d cases, %d inconclusive; nearest to a limit: row %.2f, RMS %.2f, bias %.2f\n",
                  (int)r->cases, (int)r->inconclusive, r->row, r->rms, r->bias);
    assert_int_equal(r->alarms, 0);
    assert_true(r->inconclusive <= r->cases / 50);
}

/* Widens the heads and sharpens the scores of some cases. */
static rc_case varied_case(test_random *random, int64_t longest, case_lists *lists) {
    static const double gains[] = {1, 1, 1, 0, -1, 0.1, 3, 8, 100};
    rc_case c = random_wide_case(random, longest, lists);
    if (random_between(random, 0, 7) == 0)
        c.head_dim = random_between(random, 17, RC_MAX_HEAD_DIM);
    c.scale = gains[random_between(random, 0, RC_COUNT(gains) - 1)] / sqrt((double)c.head_dim);
    /* A factor near a power of 2 rounds every value the same way. */
    if (random_between(random, 0, 7) == 0)
        c.scale =
            (1 + (double)random_between(random, -100, 100) * 1e-4) / (c.seed % 2 ? 4 : 4 * M_LOG2E);
    if (rc_case_tokens(&c) == 0) {
        lists->lengths[0] = rc_max(c.s2_group, 1);
        c.padded_lengths = NULL;
    }
    return c;
}

/* Every 50th case is long. NULL rules are the CPU ring. */
static void require_random_cases_pass(int64_t cases, int64_t longest, const rc_rules *rules) {
    record r = {0};
    for (int64_t seed = 0; seed < cases * multiplier; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = varied_case(&random, seed % 50 == 0 ? longest : 50, &lists);
        rc_simulation style = random_style(&random, rules ? rules : &strict);
        /* Under so small a scale, a product that is stored in fp16 before it is scaled overflows.
         */
        if (style.style.scores == RC_SCORES_INPUT && fabs(c.scale) < 0.02)
            style.style.scaling = RC_SCALE_Q;
        c.dtype = rules && c.dtype == RC_FP64 ? RC_BF16 : c.dtype;
        try_case(&r, &c, rules ? *rules : strict, rules ? &style : NULL);
    }
    require_no_alarm(&r);
}

TEST(the_cpu_ring_passes_in_every_dtype) {
    require_random_cases_pass(800, 1000, NULL);
}

TEST(rings_with_fp32_sums_pass_the_strict_rules) {
    require_random_cases_pass(500, 300, &strict);
}

TEST(rings_that_round_anywhere_pass_the_lenient_rules) {
    require_random_cases_pass(1200, 300, &lenient);
}

TEST(rings_that_round_their_scores_pass_if_that_is_said) {
    rc_rules rules = lenient;
    for (rules.scores = RC_SCORES_INPUT; rules.scores <= RC_SCORES_TF32; rules.scores++)
        require_random_cases_pass(300, 300, &rules);
}

/* As in training: 16 bits, heads of 64 to 256, and one sequence or a few packed ones. The tokens
 * are spread evenly in their logarithm from 256 to `most`. */
static rc_case training_case(test_random *random, int64_t most, case_lists *lists) {
    static const int64_t head_dims[] = {64, 64, 64, 80, 96, 128, 128, 128, 256};
    int64_t tokens =
        (int64_t)(256 * pow((double)most / 256, (double)random_between(random, 0, 1000) / 1000));
    rc_case c = rc_case_default(lists->lengths, random_between(random, 0, 1) ? 1 : MOST_SEQUENCES);
    for (int64_t s = 0; s < c.sequences; s++) {
        lists->lengths[s] = s + 1 < c.sequences ? random_between(random, 1, tokens / 2) : tokens;
        lists->kv_lengths[s] = lists->lengths[s];
        tokens -= lists->lengths[s];
    }
    c.heads = 2;
    c.kv_heads = random_between(random, 0, 3) ? 2 : 1;
    c.head_dim = head_dims[random_between(random, 0, RC_COUNT(head_dims) - 1)];
    c.scale = 1 / sqrt((double)c.head_dim);
    c.dtype = random_between(random, 0, 2) ? RC_BF16 : RC_FP16;
    c.causal = random_between(random, 0, 3);
    c.ranks = 1 << random_between(random, 0, 4);
    c.layout = random_between(random, 0, RC_OWN);
    c.uneven = random_between(random, 0, RC_UNEVENS - 1);
    c.seed = random_between(random, 0, 1000000);
    int64_t feature = random_between(random, 0, 13);
    c.window[0] = feature == 0 ? random_between(random, 63, 2047) : -1;
    c.softcap = feature == 1 ? 50 : 0;
    c.sinks = feature == 2;
    c.s2_group = feature == 3 ? 128 << random_between(random, 0, 3) : 0;
    c.kv_lengths = feature == 4 ? lists->kv_lengths : NULL;
    for (int64_t s = 0; c.kv_lengths && s < c.sequences; s++)
        lists->lengths[s] = random_between(random, 1, 4);
    if (feature >= 10)
        random_patterns(random, &c, rc_case_kv_length(&c, 0), lists);
    return c;
}

/* CI has time for a few short ones. */
TEST(cases_of_the_sizes_that_users_run_pass) {
    const rc_rules rounded_scores = {
        .narrow_sums = true, .narrow_scaling = true, .scores = RC_SCORES_INPUT};
    const rc_rules *const all_rules[] = {NULL, &strict, &lenient, &rounded_scores};
    for (int i = 0; i < RC_COUNT(all_rules); i++) {
        record r = {0};
        for (int64_t seed = 0;
             seed < (multiplier == 1 ? 2 : 20 * multiplier) * (all_rules[i] == &lenient ? 2 : 1);
             seed++) {
            case_lists lists;
            test_random random = random_from(seed * RC_COUNT(all_rules) + i);
            const rc_rules *rules = all_rules[i] ? all_rules[i] : &strict;
            const rc_case c = training_case(&random,
                                            multiplier == 1 ? 2048
                                            : all_rules[i]  ? 8192
                                                            : 32768,
                                            &lists);
            const rc_simulation style = random_style(&random, rules);
            try_case(&r, &c, *rules, all_rules[i] ? &style : NULL);
        }
        require_no_alarm(&r);
        assert_int_equal(r.inconclusive, 0);
    }
}

TEST(long_rows_with_16_bit_sums_pass) {
    record r = {0};
    for (int64_t seed = 0; seed < 3 * multiplier; seed++) {
        test_random random = random_from(seed);
        int64_t length = random_between(&random, 1000, seed < 3 ? 2000 : 5000);
        rc_case c = rc_case_default(&length, 1);
        c.heads = seed % 4 == 3 ? 4 : 1;
        c.kv_heads = 1;
        c.ranks = seed % 6 == 2 ? 1 : 8;
        c.layout = seed % 5 == 1 ? RC_OWN : seed % RC_LAYOUTS;
        c.dtype = seed % 5 == 4 ? RC_FP16 : RC_BF16;
        c.causal = seed % 7 != 6;
        c.seed = seed;
        rc_simulation style = random_style(&random, &lenient);
        style.style.sums = random_between(&random, RC_SUMS_ROUNDED, RC_SUMS_AND_TERMS_ROUNDED);
        try_case(&r, &c, lenient, &style);
    }
    require_no_alarm(&r);
}

TEST(keys_that_share_the_rounding_of_a_few_queries_pass) {
    record r = {0};
    for (int64_t seed = 0; seed < 60 * multiplier; seed++) {
        int64_t queries = 1 + seed % 4, keys = 1024;
        rc_case c = rc_case_default(&queries, 1);
        c.kv_lengths = &keys;
        c.heads = c.kv_heads = 2;
        c.layout = RC_STRIPED;
        c.uneven = RC_SPLIT;
        c.seed = seed;
        const rc_simulation style = {
            .style = {RC_FLASH_STYLE,
                      .scaling = seed % 8 < 4 ? RC_SCALE_Q_FOR_EXP2 : RC_SCALE_Q_IN_FORWARD}};
        try_case(&r, &c, lenient, &style);
    }
    require_no_alarm(&r);
}

TEST(a_layout_of_small_blocks_passes) {
    record r = {0};
    const rc_simulation style = {
        .style = {.weights = RC_P_ROUNDED, .sums = RC_SUMS_ROUNDED, .rounds_partials = true}};
    rc_case c = rc_case_default(&(int64_t){2500}, 1);
    c.heads = c.kv_heads = 1;
    c.head_dim = 16;
    c.scale = 0.25;
    c.ranks = 8;
    c.layout = RC_OWN;
    for (c.seed = SEED_OF_BLOCKS + 2; c.seed <= SEED_OF_BLOCKS + 16; c.seed += 14)
        try_case(&r, &c, lenient, &style);
    require_no_alarm(&r);
}

TEST(rows_that_all_round_alike_pass) {
    record r = {0};
    for (int64_t length = 256 - 26 * rc_min(multiplier, 8); length < 256; length++) {
        test_random random = random_from(length);
        rc_case c = rc_case_default(&length, 1);
        c.heads = c.kv_heads = 1;
        c.head_dim = length % 2 ? 1 : 8;
        c.causal = false;
        c.scale = length % 4 == 1 ? 200 : 0;
        c.seed = length;
        const rc_rules *rules = length % 3 ? &strict : &lenient;
        const rc_simulation style = random_style(&random, rules);
        try_case(&r, &c, *rules, &style);
    }
    require_no_alarm(&r);
}

int main(int argc, char **argv) {
    multiplier = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_ring_passes_in_every_dtype),
        cmocka_unit_test(rings_with_fp32_sums_pass_the_strict_rules),
        cmocka_unit_test(rings_that_round_anywhere_pass_the_lenient_rules),
        cmocka_unit_test(rings_that_round_their_scores_pass_if_that_is_said),
        cmocka_unit_test(cases_of_the_sizes_that_users_run_pass),
        cmocka_unit_test(long_rows_with_16_bit_sums_pass),
        cmocka_unit_test(keys_that_share_the_rounding_of_a_few_queries_pass),
        cmocka_unit_test(a_layout_of_small_blocks_passes),
        cmocka_unit_test(rows_that_all_round_alike_pass),
    };
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
