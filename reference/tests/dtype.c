#include "reference/base/dtype.h"
#include "reference/tests/check.h"

#include <math.h>

/* The value of positive bits, by the format's definition. */
static double value_of(rc_dtype dtype, int bits) {
    int fraction_bits = dtype == RC_FP16 ? 10 : 7, bias = dtype == RC_FP16 ? 15 : 127;
    int exponent = bits >> fraction_bits, fraction = bits & ((1 << fraction_bits) - 1);
    return exponent == 0 ? ldexp(fraction, 1 - bias - fraction_bits)
                         : ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
}

static uint16_t rounded(rc_dtype dtype, double x) {
    uint16_t bits;
    rc_dtype_convert(&bits, dtype, &x, RC_FP64, 1);
    return bits;
}

static double widened(rc_dtype dtype, uint16_t bits) {
    double x;
    rc_dtype_convert(&x, RC_FP64, &bits, dtype, 1);
    return x;
}

/* A double one ulp from a tie is a tie in fp32, so rounding twice would fail this. */
TEST(every_16_bit_value_and_tie_converts_exactly) {
    for (rc_dtype dtype = RC_BF16; dtype <= RC_FP16; dtype++) {
        int infinity = dtype == RC_FP16 ? 0x7C00 : 0x7F80;
        for (int bits = 0; bits < infinity; bits++) {
            double value = value_of(dtype, bits), tie = (value + value_of(dtype, bits + 1)) / 2;
            assert_true(widened(dtype, bits) == value && widened(dtype, bits | 0x8000) == -value);
            assert_int_equal(rounded(dtype, value), bits);
            assert_int_equal(rounded(dtype, nextafter(tie, 0)), bits);
            assert_int_equal(rounded(dtype, tie), bits + bits % 2);
            assert_int_equal(rounded(dtype, -nextafter(tie, INFINITY)), (bits + 1) | 0x8000);
        }
        assert_true(widened(dtype, infinity) == INFINITY && isnan(widened(dtype, infinity + 1)));
        assert_int_equal(rounded(dtype, 1e300), infinity);
        assert_int_equal(rounded(dtype, -INFINITY), infinity | 0x8000);
        assert_true(isnan(widened(dtype, rounded(dtype, NAN))));
    }
}

TEST(long_arrays_convert_between_every_pair_of_types) {
    enum { COUNT = 2500 };
    static double original[COUNT], first[COUNT], second[COUNT], back[COUNT];
    for (int i = 0; i < COUNT; i++)
        original[i] = i % 251 - 125;
    for (rc_dtype from = 0; from < RC_DTYPES; from++)
        for (rc_dtype to = 0; to < RC_DTYPES; to++) {
            rc_dtype_convert(first, from, original, RC_FP64, COUNT);
            rc_dtype_convert(second, to, first, from, COUNT);
            rc_dtype_convert(back, RC_FP64, second, to, COUNT);
            assert_memory_equal(back, original, sizeof back);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_16_bit_value_and_tie_converts_exactly),
        cmocka_unit_test(long_arrays_convert_between_every_pair_of_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
