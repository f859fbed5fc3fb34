#include "reference/packing.h"
#include "reference/tests/check.h"

static const int64_t starts[] = {1, 0, 0}, lengths[] = {2, 0, 1};

TEST(rows_pack_and_unpack_with_padding_on_either_side) {
    const rc_batch batch = {3, 3, starts, lengths};
    char padded[] = "..aabb......cc....", packed[7] = "", restored[] = "..................";
    rc_batch_copy_rows(&batch, RC_PACK, padded, packed, 2);
    assert_string_equal(packed, "aabbcc");
    rc_batch_copy_rows(&batch, RC_UNPACK, restored, packed, 2);
    assert_string_equal(restored, padded);
}

TEST(lse_converts_between_its_two_shapes) {
    const rc_batch batch = {3, 3, NULL, lengths};
    char packed[] = "abcABC", padded[] = "..................", restored[7] = "";
    rc_batch_copy_lse(&batch, RC_UNPACK, padded, packed, 2, 1);
    assert_string_equal(padded, "ab.AB.......c..C..");
    rc_batch_copy_lse(&batch, RC_PACK, padded, restored, 2, 1);
    assert_string_equal(restored, packed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_pack_and_unpack_with_padding_on_either_side),
        cmocka_unit_test(lse_converts_between_its_two_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
