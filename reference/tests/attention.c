#include "reference/exact/attention.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"
#include "reference/tests/twin.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>

/* The same inputs, with room for other results. */
static rc_tensors sibling_of(const rc_case *c, const rc_tensors *t, rc_pool *pool) {
    rc_tensors sibling = rc_tensors_alloc(c, *t, pool);
    require(!pool->exhausted, "out of memory");
    memcpy(sibling.data, t->data, RC_OUT * sizeof(void *));
    return sibling;
}

static void require_close(const rc_case *c, const rc_tensors *got, const rc_tensors *expected,
                          double tolerance) {
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        const double *a = got->data[tensor], *b = expected->data[tensor];
        for (int64_t i = 0; i < rc_tensor_elements(c, got, tensor); i++)
            require(a[i] == b[i] || fabs(a[i] - b[i]) <= tolerance,
                    "seed %" PRId64 ": %s[%" PRId64 "] is %.17g, not %.17g", c->seed,
                    rc_tensor_table[tensor].name, i, a[i], b[i]);
    }
}

static void require_twin(const rc_case *c, double tolerance) {
    rc_pool pool = {0};
    rc_error err;
    test_random random = random_from(c->seed);
    rc_tensors got = random_tensors(&random, c, &pool), expected = sibling_of(c, &got, &pool);
    require_ok(rc_exact_attention(c, &got, &err));
    twin_attention(c, &expected);
    require_close(c, &got, &expected, tolerance);
    rc_pool_free(&pool);
}

static rc_case one_head(const int64_t *length, int64_t head_dim) {
    rc_case c = rc_case_default(length, 1);
    c.heads = c.kv_heads = 1;
    c.head_dim = head_dim;
    c.scale = 1 / sqrt((double)head_dim);
    return c;
}

TEST(matches_the_twin_under_every_mask) {
    for (int64_t seed = 0; seed < 320; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, seed < 306 ? 40 : 280, &lists);
        c.head_dim = seed < 306 ? c.head_dim : 2;
        require_twin(&c, 1e-13);
    }
}

TEST(matches_the_twin_at_every_size_of_head) {
    for (int64_t head_dim = 1; head_dim <= RC_MAX_HEAD_DIM; head_dim++) {
        int64_t length = head_dim % 64 == 0 ? 135 : 9;
        rc_case c = one_head(&length, head_dim);
        require_twin(&c, 1e-13);
    }
}

/* A score near 4000 is itself good to 1e-12, and gradients carry the scale once more. */
TEST(matches_the_twin_with_scores_in_the_thousands) {
    int64_t length = 200;
    rc_case c = one_head(&length, 16);
    const double scales[] = {300, -300, 0};
    for (int i = 0; i < RC_COUNT(scales); i++) {
        c.scale = scales[i];
        require_twin(&c, 1e-13 + 1e-11 * fabs(c.scale));
    }
}

static double loss_of(const rc_case *c, const rc_tensors *t) {
    rc_error err;
    rc_tensors forward_only = *t;
    forward_only.data[RC_DOUT] = forward_only.data[RC_DQ] = NULL;
    require_ok(rc_exact_attention(c, &forward_only, &err));
    double loss = 0;
    for (int64_t i = 0; i < rc_tensor_elements(c, t, RC_OUT); i++)
        loss += ((double *)t->data[RC_OUT])[i] * ((double *)t->data[RC_DOUT])[i];
    return loss;
}

TEST(gradients_match_finite_differences) {
    const double step = 1e-5;
    for (int64_t seed = 0; seed < 80; seed++) {
        case_lists lists;
        rc_pool pool = {0};
        rc_error err;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, 30, &lists);
        rc_tensors t = random_tensors(&random, &c, &pool);
        require_ok(rc_exact_attention(&c, &t, &err));
        for (int trial = 0; trial < 12 && t.rows * t.key_rows > 0; trial++) {
            rc_tensor input = c.sinks && trial == 0 ? RC_SINKS : RC_Q + trial % 3;
            int64_t i = random_between(&random, 0, rc_tensor_elements(&c, &t, input) - 1);
            double *x = rc_tensor_doubles(&t, input) + i, kept = *x;
            *x = kept + step;
            double above = loss_of(&c, &t);
            *x = kept - step;
            double difference_quotient = (above - loss_of(&c, &t)) / (2 * step);
            *x = kept;
            double gradient =
                rc_tensor_doubles(&t, input == RC_SINKS ? RC_DSINKS : RC_DQ + input)[i];
            require(fabs(difference_quotient - gradient) < 1e-6, "seed %" PRId64 ": %g, not %g",
                    seed, gradient, difference_quotient);
        }
        rc_pool_free(&pool);
    }
}

TEST(chosen_rows_are_those_of_the_whole_with_no_other_dout) {
    for (int64_t seed = 0; seed < 60; seed++) {
        case_lists lists;
        rc_pool pool = {0};
        rc_error err;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, 700, &lists);
        rc_tensors whole = random_tensors(&random, &c, &pool), part = sibling_of(&c, &whole, &pool);
        bool *chosen = rc_pool_alloc(&pool, whole.rows, sizeof *chosen);
        for (int64_t token = 0; token < whole.rows; token++) {
            chosen[token] = random_between(&random, 0, 1 + seed % 9) == 0;
            if (!chosen[token])
                memset(rc_tensor_at(&c, &whole, RC_DOUT, token, 0), 0,
                       c.heads * rc_case_v_head_dim(&c) * sizeof(double));
        }
        require_ok(rc_exact_attention(&c, &whole, &err));
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
            for (int64_t row = 0; row < rc_tensor_rows(&whole, t); row++)
                for (int64_t head = 0; head < rc_tensor_heads(&c, t); head++)
                    for (int64_t i = 0; i < rc_tensor_channels(&c, t); i++)
                        ((double *)rc_tensor_at(&c, &part, t, row, head))[i] =
                            t >= RC_DK || chosen[row]
                                ? NAN
                                : ((double *)rc_tensor_at(&c, &whole, t, row, head))[i];
        const rc_mask mask = compiled(&c, &pool).mask;
        require_ok(rc_exact_attention_of(&c, &mask, &part, chosen, NULL, &err));
        require_close(&c, &part, &whole, 1e-13);
        rc_pool_free(&pool);
    }
}

TEST(results_do_not_depend_on_the_threads) {
    int threads = omp_get_max_threads();
    for (int64_t seed = 0; seed < 12; seed++) {
        case_lists lists;
        rc_pool pool = {0};
        rc_error err;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, 1500, &lists);
        rc_tensors alone = random_tensors(&random, &c, &pool),
                   together = sibling_of(&c, &alone, &pool);
        omp_set_num_threads(1);
        require_ok(rc_exact_attention(&c, &alone, &err));
        omp_set_num_threads(2 + (int)seed % 6);
        require_ok(rc_exact_attention(&c, &together, &err));
        assert_int_equal(omp_get_max_threads(), 2 + seed % 6);
        require_close(&c, &together, &alone, 0);
        rc_pool_free(&pool);
    }
    omp_set_num_threads(threads);
}

/* Too long for the twin as a whole. With dout 0 on all rows but the last, the gradients are that
 * one row's, which a plain loop gives. */
TEST(rows_longer_than_the_cache_of_weights_are_right) {
    int64_t length = 33000, last = length - 1;
    rc_case c = one_head(&length, 1);
    rc_pool pool = {0};
    rc_error err;
    test_random random = random_from(0);
    rc_tensors t = random_tensors(&random, &c, &pool);
    double *q = t.data[RC_Q], *k = t.data[RC_K], *v = t.data[RC_V], *dout = t.data[RC_DOUT];
    memset(dout, 0, last * sizeof *dout);
    k[last - 5] = 4 / q[last]; /* so that the row's maximum comes after its cached tiles */
    require_ok(rc_exact_attention(&c, &t, &err));

    long double total = 0, out = 0, dq = 0;
    for (int64_t j = 0; j < length; j++) {
        total += expl((long double)q[last] * k[j]);
        out += expl((long double)q[last] * k[j]) * v[j];
    }
    out /= total;
    for (int64_t j = 0; j < length; j++) {
        long double p = expl((long double)q[last] * k[j]) / total,
                    ds = p * dout[last] * (v[j] - out);
        dq += ds * k[j];
        assert_true(fabsl(((double *)t.data[RC_DV])[j] - p * dout[last]) < 1e-15);
        assert_true(fabsl(((double *)t.data[RC_DK])[j] - ds * q[last]) < 1e-15);
    }
    assert_true(fabsl(((double *)t.data[RC_OUT])[last] - out) < 1e-15);
    assert_true(fabsl(((double *)t.data[RC_DQ])[last] - dq) < 1e-15);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_the_twin_under_every_mask),
        cmocka_unit_test(matches_the_twin_at_every_size_of_head),
        cmocka_unit_test(matches_the_twin_with_scores_in_the_thousands),
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(chosen_rows_are_those_of_the_whole_with_no_other_dout),
        cmocka_unit_test(results_do_not_depend_on_the_threads),
        cmocka_unit_test(rows_longer_than_the_cache_of_weights_are_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
