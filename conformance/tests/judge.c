/* Wrong results fail, and the message says where. */
#include "conformance/faults/seams.h"
#include "reference/cpu/backend.h"
#include "reference/tests/check.h"

#include <math.h>

static const int64_t lengths[] = {301, 200};

/* Changes some rows of one tensor after the ring has run. */
typedef struct {
    rc_tensor tensor;
    bool one_token;
    int64_t token;
    double factor, offset;
    rc_dtype through; /* a type to round through */
} damage;

static void damage_row(const damage *d, const rc_case *c, const rc_tensors *shard, int64_t row) {
    double values[RC_MAX_HEAD_DIM];
    int64_t channels = rc_tensor_channels(c, d->tensor);
    for (int64_t head = d->one_token; head < rc_tensor_heads(c, d->tensor); head++) {
        void *stored = rc_tensor_at(c, shard, d->tensor, row, head);
        rc_dtype_convert(values, RC_FP64, stored, rc_tensor_dtype(shard, d->tensor), channels);
        for (int64_t i = 0; i < channels; i++)
            values[i] *= d->factor;
        values[channels - 1] += d->offset;
        rc_dtype_round(d->through, values, channels);
        rc_dtype_convert(stored, rc_tensor_dtype(shard, d->tensor), values, RC_FP64, channels);
    }
}

static rc_status run_damaged(const rc_implementation *self, const rc_plan *plan,
                             const rc_tensors *shards, rc_error *err) {
    const damage *d = self->context;
    rc_implementation ring = rc_implementation_ring(self->backend);
    RC_TRY(ring.run(&ring, plan, shards, err));
    for (int64_t rank = 0; rank < plan->c.ranks; rank++)
        for (int64_t row = 0; row < shards[rank].rows; row++)
            if (!d->one_token || plan->layout.shards[rank].token[row] == d->token)
                damage_row(d, &plan->c, &shards[rank], row);
    return RC_OK;
}

static rc_case case_in(rc_dtype dtype) {
    rc_case c = rc_case_default(lengths, 2);
    c.heads = c.kv_heads = 2;
    c.dtype = dtype;
    return c;
}

static rc_result result_of(rc_case c, rc_fault *run, const void *context) {
    rc_trials trials = {0};
    rc_result result;
    rc_trials_run(&trials, &c, &(rc_implementation){run, &rc_backend_cpu, .context = context},
                  &result);
    rc_trials_free(&trials);
    return result;
}

/* Only the damaged tensor may fail. */
static rc_result require_caught(rc_dtype dtype, damage d, const char *words) {
    rc_result result = result_of(case_in(dtype), run_damaged, &d);
    assert_int_equal(result.verdict, RC_VERDICT_FAIL);
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        assert_int_equal(result.figures[t].passed, t != d.tensor);
    require_text(result.message, words);
    return result;
}

TEST(one_wrong_number_is_found_and_placed) {
    for (rc_dtype dtype = 0; dtype < RC_DTYPES; dtype++)
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
            double offset = dtype == RC_FP64   ? 1e-11
                            : dtype == RC_FP32 ? 1e-3
                                               : 32 * rc_dtype_roundoff(dtype);
            damage d = {t, true, 400, 1, offset, RC_FP64};
            rc_result result =
                require_caught(dtype, d, "token 400 (sequence 1; rank 3, row 100), head 1");
            assert_int_equal(result.figures[t].wrong_rows, 1);
            require(!*result.cause && !strstr(result.message, "likely"), "%s", result.message);
        }
}

TEST(one_nan_or_infinity_fails) {
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
        require_caught(RC_BF16, (damage){t, true, 7, 1, NAN, RC_FP64}, "not finite");
        require_caught(RC_BF16, (damage){t, true, 7, 1, -INFINITY, RC_FP64}, "not finite");
    }
}

TEST(padding_gradients_must_be_zero_and_its_out_is_free) {
    for (rc_tensor t = RC_DQ; t < RC_ROW_RESULTS_END; t++) {
        require_caught(RC_BF16, (damage){t, true, RC_PADDING, 1, 1e-30, RC_FP64},
                       "not 0 in 3 padding rows");
        require_caught(RC_BF16, (damage){t, true, RC_PADDING, 1, NAN, RC_FP64}, "padding");
    }
    damage harmless = {RC_OUT, true, RC_PADDING, 1, NAN, RC_FP64};
    const rc_result result = result_of(case_in(RC_BF16), run_damaged, &harmless);
    assert_int_equal(result.verdict, RC_VERDICT_PASS);
    require_text(result.message, "out is not finite in 3 padding rows");
}

TEST(a_tensor_one_percent_high_fails_by_its_slope) {
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
        rc_result result = require_caught(RC_BF16, (damage){t, .factor = 1.01, .through = RC_FP64},
                                          "times the truth");
        assert_true(fabs(result.figures[t].aggregate.slope - 1.01) < 1e-3);
    }
}

TEST(a_gradient_two_percent_high_fails_under_peaked_scores) {
    rc_case c = case_in(RC_BF16);
    c.scale = 4;
    for (rc_tensor t = RC_DQ; t < RC_ROW_RESULTS_END; t++) {
        damage d = {t, .factor = 1.02, .through = RC_FP64};
        assert_int_equal(result_of(c, run_damaged, &d).verdict, RC_VERDICT_FAIL);
    }
}

TEST(zeros_never_pass_without_a_word) {
    int passes = 0;
    for (int power = -24; power <= 2; power += 2)
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
            rc_case c = case_in(power % 4 ? RC_FP16 : RC_BF16);
            c.scale = 3 * pow(10, power);
            damage d = {t, .factor = 0, .through = RC_FP64};
            rc_result result = result_of(c, run_damaged, &d);
            if (result.verdict == RC_VERDICT_PASS) {
                require_text(result.message, rc_tensor_table[t].name);
                passes++;
            }
        }
    assert_true(passes > 0);
}

TEST(a_rounding_through_a_narrower_type_is_a_precision_failure) {
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
        require_caught(RC_FP16, (damage){t, .factor = 1, .through = RC_BF16}, "precision");
        require_caught(RC_FP32, (damage){t, .factor = 1, .through = RC_FP16}, "precision");
        require_caught(RC_FP64, (damage){t, .factor = 1, .through = RC_FP32}, "precision");
    }
}

TEST(a_large_error_in_every_row_is_not_called_precision) {
    for (rc_tensor t = RC_DQ; t < RC_ROW_RESULTS_END; t++)
        require_caught(RC_FP32, (damage){t, .factor = 1, .offset = 0.5, .through = RC_FP64},
                       "the errors lie in channel 63\n");
}

TEST(one_dropped_key_among_3000_fails_through_lse) {
    const int64_t length = 3000;
    rc_case c = rc_case_default(&length, 1);
    c.heads = c.kv_heads = 1;
    rc_pool pool = {0};
    rc_error err;
    rc_mask mask;
    require_ok(rc_mask_make(&c, &pool, &mask, &err));
    mask.groups->of_query[length - 1].lo = 1;
    rc_result result = result_of(c, rc_fault_other_mask, &mask);
    assert_int_equal(result.verdict, RC_VERDICT_FAIL);
    assert_int_equal(result.figures[RC_LSE].wrong_rows, 1);
    assert_int_equal(result.figures[RC_LSE].worst.token, length - 1);
    rc_pool_free(&pool);
}

static rc_status run_nothing(const rc_implementation *self, const rc_plan *plan,
                             const rc_tensors *shards, rc_error *err) {
    (void)plan, (void)shards;
    return RC_FAIL(err, *(const rc_status *)self->context, "gave up");
}

TEST(an_implementation_that_does_nothing_never_passes) {
    const rc_status silent = RC_OK, broken = RC_FAILED, late = RC_TIMEOUT;
    assert_int_equal(result_of(case_in(RC_BF16), run_nothing, &silent).verdict, RC_VERDICT_FAIL);
    assert_int_equal(result_of(case_in(RC_BF16), run_nothing, &broken).verdict, RC_VERDICT_CRASH);
    assert_int_equal(result_of(case_in(RC_BF16), run_nothing, &late).verdict, RC_VERDICT_HANG);
}

static void require_skipped(rc_case c, const char *reason) {
    rc_result result = result_of(c, rc_implementation_ring(&rc_backend_cpu).run, NULL);
    assert_int_equal(result.verdict, RC_VERDICT_SKIPPED);
    require_text(result.message, reason);
}

TEST(a_case_that_cannot_be_judged_is_skipped_and_not_passed) {
    const int64_t none = 0, huge = RC_MAX_ROWS;
    rc_case c = case_in(RC_BF16);
    c.scale = 1e5;
    require_skipped(c, "too large for fp32");
    require_skipped(rc_case_default(&none, 1), "nothing to judge");
    require_skipped(rc_case_default(&huge, 1), "GiB of memory");
}

TEST(a_kept_truth_serves_only_the_same_problem) {
    rc_trials trials = {0};
    rc_implementation ring = rc_implementation_ring(&rc_backend_cpu);
    rc_case c = case_in(RC_BF16);
    double first_q[3];
    for (int i = 0; i < 3; i++) {
        rc_result result;
        c.layout = i == 0 ? RC_ZIGZAG : RC_STRIPED;
        c.seed = i / 2;
        rc_trials_run(&trials, &c, &ring, &result);
        assert_int_equal(result.verdict, RC_VERDICT_PASS);
        first_q[i] = *(double *)trials.truth.exact.data[RC_Q];
    }
    assert_true(first_q[0] == first_q[1] && first_q[1] != first_q[2]);
    rc_trials_free(&trials);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_number_is_found_and_placed),
        cmocka_unit_test(one_nan_or_infinity_fails),
        cmocka_unit_test(padding_gradients_must_be_zero_and_its_out_is_free),
        cmocka_unit_test(a_tensor_one_percent_high_fails_by_its_slope),
        cmocka_unit_test(a_gradient_two_percent_high_fails_under_peaked_scores),
        cmocka_unit_test(zeros_never_pass_without_a_word),
        cmocka_unit_test(a_rounding_through_a_narrower_type_is_a_precision_failure),
        cmocka_unit_test(a_large_error_in_every_row_is_not_called_precision),
        cmocka_unit_test(one_dropped_key_among_3000_fails_through_lse),
        cmocka_unit_test(an_implementation_that_does_nothing_never_passes),
        cmocka_unit_test(a_case_that_cannot_be_judged_is_skipped_and_not_passed),
        cmocka_unit_test(a_kept_truth_serves_only_the_same_problem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
