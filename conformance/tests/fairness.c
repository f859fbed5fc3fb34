/* Right results pass. The first argument, if any, multiplies the number of cases. */
#include "conformance/files/case_json.h"
#include "conformance/tests/rounding_ring.h"
#include "reference/cpu/backend.h"
#include "reference/integer.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <math.h>

static int64_t multiplier = 1;

/* Widens the heads and sharpens the scores of some cases. */
static rc_case varied_case(int64_t seed, int64_t longest, int64_t lengths[MOST_SEQUENCES]) {
    static const double gains[] = {1, 1, 1, 0, -1, 0.1, 3, 8, 100};
    test_random random = random_from(seed);
    rc_case c = random_case(&random, longest, lengths);
    if (seed % 8 == 0)
        c.head_dim = random_between(&random, 17, RC_MAX_HEAD_DIM);
    c.scale = gains[random_between(&random, 0, RC_COUNT(gains) - 1)] / sqrt((double)c.head_dim);
    lengths[0] += rc_case_tokens(&c) == 0 ? rc_max(c.s2_group, 1) : 0;
    return c;
}

static void require_passes(rc_implementation implementation, int64_t cases, int64_t longest,
                           bool narrow) {
    rc_trials trials = {0};
    double worst_row = 0, worst_rms = 0, worst_bias = 0;
    for (int64_t seed = 0; seed < cases * multiplier; seed++) {
        int64_t lengths[MOST_SEQUENCES];
        rc_case c = varied_case(seed, longest, lengths);
        c.dtype = narrow ? c.dtype % 2 : c.dtype;
        rc_result result;
        rc_trials_run(&trials, &c, &implementation, &result);
        require(result.verdict == RC_VERDICT_PASS, "%s\n%s", json_dumps(rc_case_to_json(&c), 0),
                result.message);
        worst_row = fmax(worst_row, rc_result_margin(&result));
        for (const rc_figures *f = result.figures + RC_OUT; f < result.figures + RC_TENSORS; f++) {
            worst_rms = fmax(worst_rms, f->rms / f->rms_bound);
            worst_bias = fmax(worst_bias, fabs(f->bias) / f->bias_bound);
        }
    }
    print_message("nearest to a limit: row %.2f, RMS %.2f, bias %.2f\n", worst_row, worst_rms,
                  worst_bias);
    rc_trials_free(&trials);
}

TEST(the_cpu_ring_passes_in_every_dtype) {
    require_passes(rc_implementation_ring(&rc_backend_cpu), 1500, 60, false);
    require_passes(rc_implementation_ring(&rc_backend_cpu), 40, 1200, false);
}

TEST(a_ring_that_rounds_everywhere_passes) {
    const rc_implementation rounding = {.run = rounding_ring, .backend = &rc_backend_cpu};
    require_passes(rounding, 600, 40, true);
    require_passes(rounding, 8, 300, true);
}

TEST(rows_that_all_round_alike_pass) {
    const rc_implementation rounding = {.run = rounding_ring, .backend = &rc_backend_cpu};
    rc_trials trials = {0};
    for (int64_t length = 230; length < 256; length++) {
        rc_case c = rc_case_default(&length, 1);
        c.heads = c.kv_heads = 1;
        c.head_dim = length % 2 ? 1 : 8;
        c.causal = false;
        c.scale = length % 4 == 1 ? 200 : 0;
        c.seed = length;
        rc_result result;
        rc_trials_run(&trials, &c, &rounding, &result);
        require(result.verdict == RC_VERDICT_PASS, "length %d: %s", (int)length, result.message);
    }
    rc_trials_free(&trials);
}

int main(int argc, char **argv) {
    multiplier = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_ring_passes_in_every_dtype),
        cmocka_unit_test(a_ring_that_rounds_everywhere_passes),
        cmocka_unit_test(rows_that_all_round_alike_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
