/* The model's numbers, where known answers on a GPU do not reach. */
#include "gpu/model/tensor_core.h"
#include "gpu/tests/model_check.h"

using namespace rc_model;

namespace {

/* Every half, and the floats on and around the tie after it. */
template <rc_dtype T>
void require_conversions() {
    for (uint32_t half = 0; half <= 0xffff; half++) {
        auto stored = (Half)half;
        float value;
        rc_dtype_convert(&value, RC_FP32, &stored, T, 1);
        if (std::isnan(value)) {
            assert_true(std::isnan(widen<T>(half)) && std::isnan(widen<T>(narrow<T>(value))));
            continue;
        }
        assert_int_equal(bits_of(widen<T>(half)), bits_of(value));
        float tie = std::isinf(value) ? value : value + (widen<T>(half + 1) - value) / 2;
        for (float x : {value, nextafterf(tie, 0), tie, nextafterf(tie, 2 * tie)}) {
            rc_dtype_convert(&stored, T, &x, RC_FP32, 1);
            assert_int_equal(narrow<T>(x), stored);
        }
    }
}

TEST(conversions_agree_with_the_reference) {
    require_conversions<RC_BF16>();
    require_conversions<RC_FP16>();
}

/* c + the sum of `count` products a b. */
float dot(int architecture, float c, float a, float b, int count) {
    Product p = {};
    p.c[0][0] = c;
    for (size_t k = 0; k < (size_t)count; k++) {
        p.a[k / 2][0] |= narrow<RC_BF16>(a) << k % 2 * 16;
        p.b[k / 2 * 8] |= narrow<RC_BF16>(b) << k % 2 * 16;
    }
    multiply(p, RC_BF16, architecture);
    return p.d[0][0];
}

TEST(small_terms_are_cut_before_they_are_added) {
    assert_true(dot(90, 1, 0x1p-25F, 1, 16) == 1 + 0x1p-21F);
    assert_true(dot(90, 1, 0x1p-26F, 1, 16) == 1);
    assert_true(dot(80, 1, 0x1p-24F, 1, 16) == 1 + 0x1p-20F);
    assert_true(dot(80, 1, 0x1p-25F, 1, 16) == 1);
}

TEST(products_keep_their_range_and_their_nans) {
    for (int architecture : {80, 90}) {
        assert_true(dot(architecture, 0, 0x1p60F, -0x1p60F, 16) == -0x1p124F);
        assert_true(dot(architecture, 0, 0x1p-60F, 0x1p-60F, 2) == 0x1p-119F);
        assert_true(dot(architecture, 0, 0x1p100F, 0x1p100F, 1) == INFINITY);
        assert_true(std::isnan(dot(architecture, 0, 0, INFINITY, 1)));
        assert_true(std::isnan(dot(architecture, 0, 0, NAN, 1)));
        assert_true(std::isnan(dot(architecture, NAN, 1, 1, 1)));
    }
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(conversions_agree_with_the_reference),
        cmocka_unit_test(small_terms_are_cut_before_they_are_added),
        cmocka_unit_test(products_keep_their_range_and_their_nans),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
