/* Masks and key lists among a user's tensors. */
#include "conformance/tests/user_file.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#define ONE QKV("[1,3,2,4]")
#define TWO QKV("[2,3,1,4]")
#define PACKED QKV("[3,2,4]")
#define HOLED "1 0 1 0 1 0 1 1 0"

/* The mask as "ROW ROW|ROW ROW", with a head between bars and an x for each visible key. */
static void require_mask(const char *in, const char *keys, const char *expected) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    require_ok(read_call((user_call){in, .keys = keys}, &pool, &user, &err));
    const rc_mask mask = compiled(&user.c, &pool).mask;
    char drawn[256], *end = drawn;
    for (int64_t head = 0; head < user.c.heads; head++)
        for (int64_t query = 0; query < mask.queries; query++) {
            for (int64_t key = 0; key < mask.keys; key++)
                *end++ = rc_mask_sees(&mask, head, query, key) ? 'x' : '.';
            *end++ = query + 1 < mask.queries ? ' ' : '|';
        }
    end[-1] = '\0';
    assert_string_equal(drawn, expected);
    rc_pool_free(&pool);
}

TEST(every_form_of_a_dense_mask_gives_the_same_pairs) {
    static const char *const files[] = {
        ONE "attn_mask BOOL [3,3] " HOLED,
        ONE "attn_mask I64 [1,1,3,3] " HOLED,
        ONE "attention_mask BOOL [1,3,3] " HOLED,
        ONE "attention_mask BOOL [1,2,3,3] " HOLED " " HOLED,
        PACKED "attn_mask BOOL [3,3] " HOLED,
        ONE "attn_mask F32 [3,3] 0 -inf 0 -inf 0 -inf 0 0 -inf",
        ONE "attn_mask F16 [3,3] 0 -65504 0 -65504 0 -65504 0 -0 -65504",
        ONE "attn_mask BF16 [3,3] 0 -1e4 0 -1e4 0 -1e9 0 0 -1e4",
        PACKED "key_indices I32 [3,2] 2 0 -1 1 1 0",
    };
    for (int i = 0; i < RC_COUNT(files); i++)
        require_mask(files[i], strstr(files[i], "key_indices") ? "{\"causal\": false}" : NULL,
                     "x.x .x. xx.|x.x .x. xx.");
}

TEST(axes_of_size_one_serve_all_and_the_others_differ) {
    require_mask(ONE "attn_mask BOOL [1,2,1,3] 1 0 1 0 1 1", NULL, "x.x x.x x.x|.xx .xx .xx");
    require_mask(TWO "attn_mask BOOL [2,1,1,3] 1 0 1 0 1 1", NULL,
                 "x.x... x.x... x.x... ....xx ....xx ....xx");
    require_mask(TWO "attn_mask BOOL [3,3] " HOLED, NULL,
                 "x.x... .x.... xx.... ...x.x ....x. ...xx.");
}

TEST(a_pair_needs_every_mask_and_key) {
    require_mask(ONE "attn_mask BOOL [3,3] " HOLED, "{\"causal\": true}",
                 "x.. .x. xx.|x.. .x. xx.");
    require_mask(ONE "attn_mask BOOL [3,3] " HOLED, "{\"lengths\": [2, 1]}",
                 "x.. .x. ...|x.. .x. ...");
    require_mask(ONE "attn_mask BOOL [3,3] " HOLED "; attention_mask I64 [1,3] 0 1 1", NULL,
                 "x. x.|x. x.");
}

TEST(a_hole_in_a_key_mask_hides_its_key_and_keeps_its_query) {
    require_mask(ONE "attention_mask I64 [1,3] 1 0 1", NULL, "x.. x.. x.x|x.. x.. x.x");
    require_taken((user_call){.in = ONE "attention_mask I64 [1,3] 1 0 1"}, "read as hidden keys");
    static const char *const positions[] = {"0 1 2 3", "0 1 1 2", "0 0 1 2", "0 9 2 3"};
    for (int i = 0; i < RC_COUNT(positions); i++) {
        char file[256];
        snprintf(file, sizeof file,
                 QKV("[1,4,1,4]") "attention_mask I64 [1,4] 1 0 1 1; position_ids I64 [1,4] %s",
                 positions[i]);
        require_mask(file, NULL, "x... x... x.x. x.xx");
    }
    require_mask(
        QKV("[1,4,1,4]") "attention_mask I64 [1,4] 1 0 1 1; position_ids I64 [1,4] 0 1 0 1", NULL,
        "x... x... ..x. ..xx");
}

TEST(a_mask_must_keep_to_the_borders_that_positions_suggest) {
    require_mask(ONE "attn_mask BOOL [3,3] 1 1 0 0 1 0 0 0 1; position_ids I64 [1,3] 0 1 0", NULL,
                 "xx. .x. ..x|xx. .x. ..x");
    require_refusal(
        (user_call){.in = ONE "attn_mask BOOL [3,3] " HOLED "; position_ids I64 [1,3] 0 1 0"},
        "--ignore position_ids");
}

TEST(top_k_is_never_judged_by_lists_that_the_user_did_not_have) {
    require_refusal((user_call){ONE, .keys = "{\"top_k\": 2}"}, "save them as key_indices");
}

TEST(what_is_no_mask_is_refused_with_its_cause) {
    static const char *const refused[][2] = {
        {ONE "attn_mask F32 [3,3] 0 -0.5", "holds -0.5 for query 0 and key 1, so it is a bias"},
        {ONE "attn_mask F32 [3,3] 1 0 1", "it is a bias"},
        {ONE "attn_mask F32 [3,3] nan", "holds nan"},
        {ONE "attn_mask I64 [3,3] 1 2", "holds 2"},
        {ONE "attn_mask I64 [3,3]", "hides every pair"},
        {ONE "attn_mask BOOL [3,4]", "has shape [3, 4], not [3, 3]"},
        {TWO "attn_mask BOOL [2,3]", "--names attention_mask=attn_mask"},
        {QKV("[2,3,2,4]") "attn_mask BOOL [2,3,3]", "the batch or the heads"},
        {PACKED "key_indices I32 [3,2] 0 -1 1 1", "row 1 of key_indices lists 1, twice"},
        {PACKED "key_indices I32 [3,1] 0 3", "lists 3, which is no key"},
        {PACKED "key_indices F32 [3,1]", "not integers"},
    };
    for (int i = 0; i < RC_COUNT(refused); i++)
        require_refusal((user_call){.in = refused[i][0]}, refused[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_a_dense_mask_gives_the_same_pairs),
        cmocka_unit_test(axes_of_size_one_serve_all_and_the_others_differ),
        cmocka_unit_test(a_pair_needs_every_mask_and_key),
        cmocka_unit_test(a_hole_in_a_key_mask_hides_its_key_and_keeps_its_query),
        cmocka_unit_test(a_mask_must_keep_to_the_borders_that_positions_suggest),
        cmocka_unit_test(top_k_is_never_judged_by_lists_that_the_user_did_not_have),
        cmocka_unit_test(what_is_no_mask_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
