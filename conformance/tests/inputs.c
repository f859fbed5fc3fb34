#include "conformance/inputs/inputs.h"
#include "reference/tests/check.h"

#include <math.h>

static rc_tensors filled(const rc_case *c, rc_pool *pool) {
    rc_tensors t = rc_tensors_alloc(c, rc_tensors_whole(c, RC_FP64), pool);
    require(!pool->exhausted, "out of memory");
    rc_inputs_fill(c, &t);
    return t;
}

TEST(inputs_are_near_unit_normal_independent_and_exact_in_their_type) {
    const int64_t length = 2000;
    rc_case c = rc_case_default(&length, 1);
    rc_pool pool = {0};
    rc_tensors t = filled(&c, &pool);
    const double *q = t.data[RC_Q], *k = t.data[RC_K];
    int64_t count = length * c.heads * c.head_dim;
    double mean = 0, second = 0, fourth = 0, with_k = 0, with_next = 0;
    for (int64_t i = 0; i < count; i++) {
        int exponent;
        double significand = ldexp(frexp(q[i], &exponent), 8);
        assert_true(significand == trunc(significand));
        mean += q[i] / (double)count;
        second += pow(q[i], 2) / (double)count;
        fourth += pow(q[i], 4) / (double)count;
        with_k += q[i] * k[i] / (double)count;
        with_next += q[i] * q[(i + 1) % count] / (double)count;
    }
    assert_true(fabs(mean) < 0.01 && fabs(second - 1) < 0.01 && fabs(fourth - 3) < 0.15);
    assert_true(fabs(with_k) < 0.01 && fabs(with_next) < 0.01);
    rc_pool_free(&pool);
}

TEST(a_value_depends_on_its_place_and_not_on_the_shape) {
    const int64_t one[] = {900}, two[] = {5, 6};
    rc_case large = rc_case_default(one, 1), small = rc_case_default(two, 2);
    small.heads = small.kv_heads = 2;
    small.head_dim = 5;
    rc_pool pool = {0};
    rc_tensors a = filled(&large, &pool), b = filled(&small, &pool);
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++)
        assert_memory_equal(rc_tensor_at(&large, &a, t, 9, 1), rc_tensor_at(&small, &b, t, 9, 1),
                            5 * sizeof(double));
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_are_near_unit_normal_independent_and_exact_in_their_type),
        cmocka_unit_test(a_value_depends_on_its_place_and_not_on_the_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
