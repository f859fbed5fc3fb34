/* The kernels for listed blocks, on the CPU model. The first argument multiplies the random cases.
 */
#include "conformance/suite/trial.h"
#include "conformance/tests/gpu_variant.h"
#include "gpu/backends.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>

static int64_t multiplier = 1;

static void require_pass(rc_family family, const rc_case *c) {
    const rc_implementation ring = rc_implementation_ring(&rc_families_cuda_model[family]);
    rc_trials trials = {0};
    rc_result result;
    rc_trials_run(&trials, c, &ring, &result);
    rc_trials_free(&trials);
    require(result.verdict == RC_VERDICT_PASS, "family %d, seed %" PRId64 ": %s: %s", family,
            c->seed, rc_verdict_names[result.verdict], result.message);
}

/* From either side, some tile has a whole run, a partial one, and a hole between two runs. */
static rc_case with_holes(int64_t seed) {
    static const int64_t length = 420;
    static const rc_slice slices[] = {{{0, 128}, {0, 128}, {0, -1}, RC_SLICE_FULL},
                                      {{0, 100}, {300, 420}, {0, -1}, RC_SLICE_INV_CAUSAL},
                                      {{290, 420}, {3, 70}, {0, -1}, RC_SLICE_FULL},
                                      {{290, 420}, {260, 420}, {0, -1}, RC_SLICE_CAUSAL}};
    rc_case c = with_variant(rc_case_default(&length, 1), seed);
    c.heads = c.kv_heads = c.ranks = 1;
    c.causal = false;
    c.slices = slices;
    c.slice_count = RC_COUNT(slices);
    return c;
}

TEST(every_listed_kernel_of_every_family_passes) {
    for (rc_family family = 0; family < RC_FAMILIES; family++)
        for (int64_t seed = 0; seed < 8; seed++) {
            rc_case c = with_holes(seed);
            c.softcap = seed < 4 ? 0 : 2;
            require_pass(family, &c);
        }
}

TEST(other_head_sizes_pass_on_every_gpu) {
    static const int64_t sizes[][2] = {{8, 8}, {80, 80}, {192, 128}, {256, 256}};
    for (int64_t seed = 0; seed < 6; seed++) {
        rc_case c = with_holes(seed);
        c.head_dim = sizes[rc_min(seed, 3)][0];
        c.v_head_dim = sizes[rc_min(seed, 3)][1];
        require_pass(RC_MMA, &c);
    }
}

TEST(random_patterns_pass_in_every_family) {
    for (int64_t seed = 0; seed < 12 * multiplier; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = with_variant(random_case(&random, 200, lists.lengths), seed);
        c.ranks = rc_min(c.ranks, 1 + seed % 5);
        lists.lengths[0] = rc_max(lists.lengths[0], c.s2_wrap ? c.s2_group : 1);
        c.heads = rc_min(c.heads / c.kv_heads, 2);
        c.kv_heads = 1;
        random_patterns(&random, &c, 200, &lists);
        require_pass(seed % RC_FAMILIES, &c);
    }
}

int main(int argc, char **argv) {
    multiplier = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_listed_kernel_of_every_family_passes),
        cmocka_unit_test(other_head_sizes_pass_on_every_gpu),
        cmocka_unit_test(random_patterns_pass_in_every_family),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
