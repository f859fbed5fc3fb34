#include "reference/problem/packing.h"
#include "reference/tests/check.h"

static const int64_t lengths[] = {2, 0, 1};

TEST(lse_converts_between_its_two_shapes) {
    const rc_batch batch = {3, 3, lengths};
    char packed[] = "abcABC", padded[] = "..................", restored[7] = "";
    rc_batch_copy_lse(&batch, RC_UNPACK, padded, packed, 2, 1);
    assert_string_equal(padded, "ab.AB.......c..C..");
    rc_batch_copy_lse(&batch, RC_PACK, padded, restored, 2, 1);
    assert_string_equal(restored, packed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lse_converts_between_its_two_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
