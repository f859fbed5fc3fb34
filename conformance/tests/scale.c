/* Long cases: parts of heads, sampled rows, and offsets past 32 bits. */
#include "conformance/diagnosis/report.h"
#include "conformance/inputs/sampling.h"
#include "conformance/suite/trial.h"
#include "reference/cpu/backend.h"
#include "reference/exact/attention.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <math.h>

/* Judges each KV head by itself against results that have them all, of which `bad_head` is spoilt.
 */
static void require_parts_agree(const rc_case *c, rc_kind kind, int64_t bad_head) {
    rc_pool pool = {0};
    rc_error err;
    rc_plan plan;
    rc_tensors whole;
    require_ok(rc_plan_make(c, &pool, &plan, &err));
    const rc_problem problem = compiled(c, &pool);
    require_ok(rc_inputs_make(&problem, kind, &pool, &whole, &err));
    const rc_tensors *shards = rc_inputs_shard(c, &plan.layout, &whole, &pool);
    const rc_implementation ring = rc_implementation_ring(&rc_backend_cpu);
    require_ok(ring.run(&ring, &plan, shards, &err));
    bool spoils = shards->rows > 0 && plan.layout.shards->token[0] != RC_PADDING;
    if (spoils)
        rc_dtype_convert(rc_tensor_at(c, shards, RC_OUT, 0, bad_head), c->dtype, &(double){NAN},
                         RC_FP64, 1);
    for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++) {
        const rc_problem part = rc_problem_part(&problem, rc_case_part(c, kv_head, 1));
        rc_truth truth;
        rc_result result = {0};
        rc_report report = {0};
        require_ok(rc_inputs_make(&part, kind, &pool, &whole, &err));
        require_ok(rc_truth_make(&part, kind, &(rc_rules){0}, &whole, &pool, &truth, &err));
        const rc_evidence evidence = {&part.c, c, &plan.layout, &part.mask, &truth, shards};
        rc_report_add(&report, &evidence, result.figures, rc_judge(&evidence, result.figures));
        rc_report_write(&report, NULL, &result);
        require(report.failed == (spoils && bad_head / part.c.heads == kv_head), "%s",
                result.message);
        rc_error_set(&err, "row 0), head %d,", (int)bad_head);
        if (report.failed)
            require_text(result.message, err.message);
    }
    rc_pool_free(&pool);
}

TEST(a_part_has_the_inputs_and_the_truth_of_its_heads) {
    for (int64_t seed = 0; seed < 200; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        const rc_case c = random_wide_case(&random, 40, &lists);
        require_parts_agree(&c, seed % RC_KINDS, random_between(&random, 0, c.heads - 1));
    }
}

TEST(parts_bound_the_memory) {
    const int64_t length = 1 << 20;
    rc_case one = rc_case_default(&length, 1), many = one;
    one.heads = one.kv_heads = 1;
    many.heads = many.kv_heads = 64;
    assert_true(rc_trials_bytes(&many) == rc_trials_bytes(&one));
    assert_int_equal(rc_inputs_part(&many, 63).earlier_heads, 63);
}

/* The reference on the rows that have a dout, on one rank, and 1 elsewhere. The context is a factor
 * for dk. */
static rc_verdict answer_where_asked(const rc_subject *self, const rc_run *run, rc_answer *answer,
                                     rc_error *why) {
    const rc_case *c = &run->problem->c;
    rc_tensors *results = rc_pool_alloc(run->pool, 1, sizeof *results);
    bool *asked = rc_pool_alloc(run->pool, c->lengths[0], sizeof *asked);
    *results = rc_tensors_alloc(c, *run->first_part, run->pool);
    memcpy(results->data, run->first_part->data, RC_OUT * sizeof *results->data);
    for (int64_t token = 0; token < results->rows; token++) {
        asked[token] = ((double *)results->data[RC_DOUT])[token] != 0;
        ((double *)results->data[RC_OUT])[token] = ((double *)results->data[RC_LSE])[token] = 1;
        ((double *)results->data[RC_DQ])[token] = 0;
    }
    rc_status status = rc_exact_attention_of(c, &run->problem->mask, results, asked, NULL, why);
    for (int64_t token = 0; token < results->rows; token++)
        ((double *)results->data[RC_DK])[token] *= *(const double *)self->context;
    answer->results = results;
    return rc_verdict_of(status);
}

TEST(a_long_case_is_judged_by_sample_and_says_so) {
    const int64_t length = 125000;
    rc_case c = rc_case_default(&length, 1);
    c.heads = c.kv_heads = c.head_dim = c.ranks = 1;
    c.scale = 1;
    c.dtype = RC_FP32;
    rc_trials trials = {.rules.omitted_kinds = RC_ALL_BUT_NORMAL};
    rc_result result;
    rc_trials_judge(&trials, &c, &(rc_subject){answer_where_asked, &(double){1}}, &result);
    require(result.verdict == RC_VERDICT_PASS, "%s", result.message);
    assert_true(result.sampled_tokens > 192 && result.sampled_tokens < length / 50);
    require_text(result.message, "sampled tokens");
    rc_trials_judge(&trials, &c, &(rc_subject){answer_where_asked, &(double){1.02}}, &result);
    require_text(result.message, "dk is 1.02 times the truth");
    rc_trials_free(&trials);
}

TEST(the_sample_has_the_ends_of_every_piece) {
    const int64_t length = (1 << 20) - 3, piece = 1 << 16;
    rc_case c = rc_case_default(&length, 1);
    c.ranks = 8;
    rc_pool pool = {0};
    rc_problem problem = compiled(&c, &pool);
    const bool *chosen = rc_sampling_choose(&problem, &pool);
    for (int64_t start = 0; start < length; start += piece)
        assert_true(start == 8 * piece || (chosen[start] && chosen[(start + length - 1) % length]));
    rc_pool_free(&pool);
}

TEST(the_sample_has_rows_of_every_sequence) {
    const int64_t lengths[] = {130000, 128, 0, 3, 3000};
    rc_case c = rc_case_default(lengths, RC_COUNT(lengths));
    c.scope = RC_PER_STREAM;
    rc_pool pool = {0};
    rc_problem problem = compiled(&c, &pool);
    for (problem.c.seed = 0; problem.c.seed < 8; problem.c.seed++) {
        const bool *chosen = rc_sampling_choose(&problem, &pool);
        for (int s = 0; s < RC_COUNT(lengths); s++) {
            int64_t count = 0;
            for (int64_t pos = 0; pos < lengths[s]; pos++)
                count += *chosen++;
            assert_true(count >= rc_min(lengths[s], 6) && chosen[-1]);
        }
    }
    rc_pool_free(&pool);
}

TEST(a_sample_shows_a_small_bias_under_the_lenient_rules) {
    rc_case c = rc_case_default(&(int64_t){250000}, 1);
    c.heads = c.kv_heads = c.ranks = 1;
    c.head_dim = 8;
    c.scale = sqrt(0.125);
    rc_pool pool = {0};
    rc_error err;
    rc_problem problem;
    rc_tensors whole;
    rc_truth truth;
    const rc_rules lenient = {.narrow_sums = true, .narrow_scaling = true};
    require_ok(rc_problem_compile(&c, &pool, &problem, &err));
    require_ok(rc_inputs_make(&problem, RC_NORMAL, &pool, &whole, &err));
    require_ok(rc_truth_make(&problem, RC_NORMAL, &lenient, &whole, &pool, &truth, &err));
    rc_tensors high = truth.exact;
    double *dq = high.data[RC_DQ] = rc_pool_alloc(&pool, whole.rows * c.head_dim, sizeof *dq);
    for (int64_t i = 0; i < whole.rows * c.head_dim; i++)
        dq[i] = 1.02 * ((double *)truth.exact.data[RC_DQ])[i];
    rc_figures figures[RC_TENSORS];
    assert_int_equal(
        rc_judge(&(rc_evidence){&c, &c, &problem.layout, &problem.mask, &truth, &high}, figures),
        RC_DQ);
    rc_pool_free(&pool);
}

TEST(offsets_pass_32_bits) {
    const int64_t length = RC_MAX_ROWS;
    rc_case c = rc_case_default(&length, 1);
    c.heads = c.kv_heads = RC_MAX_HEADS;
    rc_tensors t = rc_tensors_whole(&c, RC_BF16);
    char first;
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++) {
        if (rc_tensor_is_per_head(tensor))
            continue;
        uint64_t row_bytes = tensor == RC_LSE ? 4 : 128, bytes = row_bytes << 40;
        t.data[tensor] = &first;
        assert_int_equal(rc_tensor_bytes(&c, &t, tensor), bytes);
        assert_int_equal((uintptr_t)rc_tensor_at(&c, &t, tensor, length - 1, RC_MAX_HEADS - 1) -
                             (uintptr_t)&first,
                         bytes - row_bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_part_has_the_inputs_and_the_truth_of_its_heads),
        cmocka_unit_test(parts_bound_the_memory),
        cmocka_unit_test(a_long_case_is_judged_by_sample_and_says_so),
        cmocka_unit_test(the_sample_has_the_ends_of_every_piece),
        cmocka_unit_test(the_sample_has_rows_of_every_sequence),
        cmocka_unit_test(a_sample_shows_a_small_bias_under_the_lenient_rules),
        cmocka_unit_test(offsets_pass_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
