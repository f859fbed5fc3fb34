#include "conformance/formats/stored_results.h"
#include "conformance/formats/user/rows.h"
#include "conformance/tests/user_file.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"

#define HEADS(n) "{\"heads\": " #n "}"
#define LENGTHS(...) "{\"lengths\": [" #__VA_ARGS__ "]}"

TEST(an_order_in_doubt_is_settled_only_by_what_tells_the_orders_apart) {
    enum { DOUBT = -1 };
    static const struct {
        const char *in, *keys;
        int order;
    } cases[] = {
        {QKV("[2,5,4,2]"), NULL, RC_BSHD},
        {QKV("[2,4,4,2]"), NULL, DOUBT},
        {QKV("[2,4,4,2]"), HEADS(4), DOUBT},
        {QKV("[2,4,4,2]"), LENGTHS(4, 4), DOUBT},
        {QKV("[1,2,2,2]") "attention_mask BOOL [1,2] 1 1", NULL, DOUBT},
        {QKV_OF("[2,4,4,2]", "[2,4,2,2]"), "{\"kv_heads\": 2}", RC_BSHD},
        {QKV("[2,3,8,2]"), NULL, DOUBT},
        {QKV("[2,3,8,2]"), HEADS(8), RC_BSHD},
        {QKV("[2,3,8,2]"), HEADS(3), RC_BHSD},
        {QKV("[2,3,8,2]"), LENGTHS(3, 3), RC_BSHD},
        {QKV("[2,3,8,2]"), LENGTHS(3, 2), DOUBT},
        {QKV("[2,3,8,2]"), LENGTHS(7, 2), RC_BHSD},
        {QKV("[2,3,8,2]") "attention_mask BOOL [2,3] 1", NULL, RC_BSHD},
        {QKV("[2,3,8,2]") "attention_mask BOOL [2,8] 1", NULL, RC_BHSD},
        {QKV("[1,2,3,2]") "position_ids I64 [1,3] 0 1 2", NULL, RC_BHSD},
        {QKV("[9,2,4,2]"), HEADS(4), DOUBT},
        {QKV("[9,2,4,2]") "attention_mask BOOL [2,9] 1", NULL, RC_SBHD},
        {QKV("[9,1,4,2]") "cu_seqlens I32 [3] 0 4 9", NULL, RC_SBHD},
        {QKV_OF("[9,1,4,2]", "[9,20,4,2]"), HEADS(4), RC_BSHD},
    };
    for (int i = 0; i < RC_COUNT(cases); i++) {
        rc_pool pool = {0};
        rc_error err;
        rc_user_tensors user;
        const user_call call = {cases[i].in, .keys = cases[i].keys};
        if (cases[i].order == DOUBT) {
            require_refusal(call, "in doubt; give --axes bshd");
            continue;
        }
        require_ok(read_call(call, &pool, &user, &err));
        require((int)user.order == cases[i].order, "case %d has order %d", i, user.order);
        rc_pool_free(&pool);
    }
    require_taken((user_call){QKV("[2,3,8,2]"), .keys = HEADS(3)}, "read as bhsd");
    require_refusal((user_call){QKV("[2,8,3,2]"), .keys = HEADS(8)}, "--axes bhsd would fit");
    require_refusal((user_call){QKV("[2,8,3,2]"), .keys = HEADS(3), .axes = "bhsd"}, "8, not 3");
    require_refusal((user_call){QKV("[2,8,3,2]"), .axes = "hbsd"}, "not one of bshd, bhsd, sbhd");
    require_refusal((user_call){QKV("[8,3,2]"), .axes = "bhsd"}, "is for four axes");
    require_refusal((user_call){QKV("[2,3,8,2]"), "out F32 [2,8,3,2]", .axes = "bhsd"},
                    "the axes are batch, heads, length, dim");
}

static void require_values(const double *got, const char *text) {
    for (int i = 0; *text; i++) {
        char *end;
        require(got[i] == strtod(text, &end), "element %d is %g, at %s", i, got[i], text);
        text = end;
    }
}

/* 2 samples of 3 rows and 2 heads, whose first row is padding. Token t has 2t + h + 1 in head h. */
#define BSHD "0 0 1 2 3 4 5 6 7 8 9 10"
#define BHSD "0 1 3 0 2 4 5 7 9 6 8 10"
#define SBHD "0 0 5 6 1 2 7 8 3 4 9 10"
#define MASK "attention_mask BOOL [2,3] 0 1 1 1 1 1; "
#define FILE_OF(shape, values, lse)                                                                \
    "q F32 " shape " " values "; k F32 " shape " " values "; v F32 " shape "; out F32 " shape      \
    " " values "; lse F32 " lse "; "

TEST(every_order_is_read_and_written_back) {
    static const char *const cases[][4] = {
        {"bshd", FILE_OF("[2,3,2,1]", BSHD, "[2,2,3] " BHSD) MASK, BSHD, "[2, 3, 2, 1]"},
        {"bhsd", FILE_OF("[2,2,3,1]", BHSD, "[2,2,3] " BHSD) MASK, BHSD, "[2, 2, 3, 1]"},
        {"bhsd", FILE_OF("[2,2,3,1]", BHSD, "[2,3,2] " BSHD) MASK, BHSD, "[2, 2, 3, 1]"},
        {"sbhd", FILE_OF("[3,2,2,1]", SBHD, "[2,2,3] " BHSD) MASK, SBHD, "[3, 2, 2, 1]"},
        {"SBHD", FILE_OF("[3,2,2,1]", SBHD, "[3,2,2,1] " SBHD) MASK, SBHD, "[3, 2, 2, 1]"},
        {NULL, FILE_OF("[6,2,1]", BSHD, "[6,2] " BSHD) "segment_ids I8 [6] -1 0 0 1 1 1", BSHD,
         "[6, 2, 1]"},
        {NULL,
         FILE_OF("[6,2,1]", BSHD,
                 "[2,6] 0 1 3 5 7 9 0 2 4 6 8 10") "segment_ids I8 [6] -1 0 0 1 1 1",
         BSHD, "[6, 2, 1]"},
    };
    for (int i = 0; i < RC_COUNT(cases); i++) {
        rc_pool pool = {0};
        rc_error err;
        rc_user_tensors user;
        require_ok(read_call((user_call){cases[i][1], cases[i][1], .axes = cases[i][0]}, &pool,
                             &user, &err));
        require_values(user.packed.data[RC_Q], "1 2 3 4 5 6 7 8 9 10");
        require_values(user.packed.data[RC_K], "1 2 3 4 5 6 7 8 9 10");
        require_values(user.packed.data[RC_LSE], "1 3 5 7 9 2 4 6 8 10");
        require_values(rc_user_rows_unpack(&user, RC_OUT, &pool), cases[i][2]);
        require_values(rc_user_rows_unpack(&user, RC_LSE, &pool),
                       cases[i][0] ? "-inf 1 3 -inf 2 4 5 7 9 6 8 10"
                                   : "-inf 1 3 5 7 9 -inf 2 4 6 8 10");
        const rc_stored_tensor out = rc_user_rows_shape(&user, RC_OUT),
                               lse = rc_user_rows_shape(&user, RC_LSE);
        assert_string_equal(rc_stored_shape(&out).text, cases[i][3]);
        assert_string_equal(rc_stored_shape(&lse).text, cases[i][0] ? "[2, 2, 3]" : "[2, 6]");
        rc_pool_free(&pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_order_in_doubt_is_settled_only_by_what_tells_the_orders_apart),
        cmocka_unit_test(every_order_is_read_and_written_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
