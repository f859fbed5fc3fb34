/* The kernels for sm_90a on the model, where gpu_ring.c does not reach: the edges of their own
 * tiles, and the deterministic backward. A case's seed also picks the order of warps and of TMA's
 * boxes. */
#include "conformance/suite/trial.h"
#include "conformance/tests/gpu_variant.h"
#include "gpu/backends.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>

static const rc_backend *const hopper = &rc_families_cuda_model[RC_HOPPER];
static const rc_backend *const deterministic = &rc_families_cuda_model[RC_DETERMINISTIC];

static rc_case one_rank(const int64_t *length, int64_t heads, int64_t seed) {
    rc_case c = with_variant(rc_case_default(length, 1), seed);
    c.heads = heads;
    c.kv_heads = c.ranks = 1;
    return c;
}

static rc_result result_of(const rc_backend *backend, const rc_case *c) {
    rc_error err;
    rc_trials trials = {0};
    rc_result result;
    rc_implementation ring = rc_implementation_ring(backend);
    require_ok(rc_case_check(c, &err));
    rc_trials_run(&trials, c, &ring, &result);
    rc_trials_free(&trials);
    return result;
}

static void require_pass(const rc_backend *backend, const rc_case *c) {
    rc_result result = result_of(backend, c);
    require(result.verdict == RC_VERDICT_PASS, "%s, seed %" PRId64 ", first length %" PRId64 ": %s",
            backend->name, c->seed, c->lengths[0], result.message);
}

TEST(random_cases_pass) {
    for (int64_t seed = 100; seed < 124; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = with_variant(random_wide_case(&random, 200, &lists), seed);
        c.v_head_dim = 0;
        if (rc_case_tokens(&c) == 0 || c.ranks > 5)
            continue;
        c.heads = c.heads / c.kv_heads * rc_min(c.kv_heads, 2);
        c.kv_heads = rc_min(c.kv_heads, 2);
        require_pass(seed / 4 % 2 ? hopper : deterministic, &c);
    }
}

TEST(lengths_at_the_edges_of_tiles_pass) {
    const int64_t sides[] = {80, 96, 192};
    for (int i = 0; i < RC_COUNT(sides); i++)
        for (int64_t seed = 0; seed < 6; seed++) {
            rc_case c = one_rank(&(int64_t){sides[i] - 1 + seed / 2}, 1, seed);
            c.causal = (i + seed / 2) % 2;
            require_pass(hopper, &c);
            require_pass(deterministic, &c);
        }
}

/* No tensor map can describe the keys of a rank that has none. */
TEST(a_rank_with_queries_and_no_keys_passes) {
    for (int64_t seed = 0; seed < 2; seed++) {
        rc_case c = one_rank(&(int64_t){90}, 2, seed);
        c.kv_lengths = &(int64_t){2};
        c.causal = false;
        c.ranks = 3;
        c.layout = RC_CONTIGUOUS;
        c.uneven = RC_SPLIT;
        require_pass(seed ? hopper : deterministic, &c);
    }
}

/* At a small scale the old top serves every unmasked step, and at a large one it often does not. */
TEST(the_softmax_takes_both_its_ways) {
    const double scales[] = {0.01, 1, -1, 30};
    for (int64_t seed = 0; seed < RC_COUNT(scales); seed++) {
        rc_case c = one_rank(&(int64_t){400}, 1, 3 - seed);
        c.causal = false;
        c.scale = scales[seed];
        require_pass(hopper, &c);
    }
}

/* S2 cuts a group of heads in two here. */
TEST(the_deterministic_backward_takes_grouped_heads_in_turn) {
    for (int64_t group = 0; group <= 50; group += 50) {
        rc_case c = one_rank(&(int64_t){140}, 9, 0);
        c.kv_heads = 3;
        c.s2_group = group;
        require_pass(deterministic, &c);
    }
}

TEST(a_false_promise_of_determinism_is_found_out) {
    rc_backend boastful = *hopper;
    boastful.deterministic = true;
    rc_case c = one_rank(&(int64_t){200}, 8, 2);
    rc_result result = result_of(&boastful, &c);
    assert_int_equal(result.verdict, RC_VERDICT_FAIL);
    require_text(result.message, "not deterministic");
    require_pass(deterministic, &c);
}

/* sm_90 is the only GPU on which mma.sync's backward adds pairs, and it is not the default there.
 */
TEST(the_mma_kernels_pass_on_sm_90) {
    for (int64_t seed = 0; seed < 12; seed += 3) {
        rc_case c = one_rank(&(int64_t){300}, 1, seed);
        c.ranks = 2;
        require_pass(&rc_families_cuda_model[RC_MMA], &c);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_cases_pass),
        cmocka_unit_test(lengths_at_the_edges_of_tiles_pass),
        cmocka_unit_test(a_rank_with_queries_and_no_keys_passes),
        cmocka_unit_test(the_softmax_takes_both_its_ways),
        cmocka_unit_test(the_deterministic_backward_takes_grouped_heads_in_turn),
        cmocka_unit_test(a_false_promise_of_determinism_is_found_out),
        cmocka_unit_test(the_mma_kernels_pass_on_sm_90),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
