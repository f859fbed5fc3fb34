#include "conformance/tests/user_file.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"

/* 2 samples of 10 rows, with 3 heads of 4. */
#define ROWS " F32 [2,10,3,4]; "
#define INPUTS QKV("[2,10,3,4]")
#define DOUT "dout" ROWS
#define OUT "out" ROWS
#define GRADIENTS "dq" ROWS "dk" ROWS "dv" ROWS

/* With one more tensor in each file, and among the inputs of reference. */
static user_call with_extra(const char *extra, int place, char text[512]) {
    snprintf(text, 512, "%s%s", place == 0 ? OUT GRADIENTS : INPUTS DOUT, extra);
    return place == 0 ? (user_call){INPUTS DOUT, .got = text}
                      : (user_call){text, .got = place == 1 ? OUT GRADIENTS : NULL};
}

TEST(a_tensor_that_could_matter_is_refused_under_any_name_until_it_is_ignored) {
    static const char *const extras[] = {
        "x I64 [2,10]",
        "x I32 [5]",
        "x I32 [1] 7",
        "x I32 [] 7",
        "x BOOL [10,10]",
        "x U8 [2,3,5,5]",
        "x F32 [2,10]",
        "x F32 [10,10]",
        "x F16 [2,1,1,10]",
        "x F32 [2,3,10,10]",
        "x F32 [2,1,10,11]",
        "x F32 [1,3,10,16]",
        "x F32 [3]",
        "x F32 [2,3]",
        "x F32 [32,3]",
        "x F32 [2,3,10]",
        "x F32 [2,3,32]",
        "x F32 [3,20]",
        "x F32 [4] 0 4 10 20",
        "x F64 [4] 4 6 3 7",
        "attn_mask F32 [7,7]",
        "alibi_slopes F32 [3]",
        "softmax_lse F32 [7]",
        "softmax_scale F32 []",
        "rope.cos F32 [64,2]",
        "Window F32 []",
        "step I64 [2,10]",
        "x F32 [6,10]",
        "x F32 [60]",
        "x F32 [6,10,10]",
        "softmaxLse F32 [7]",
        "freqs_cis F32 [10,2,2]",
        "past_key F32 [2,7,3,4]",
        "p_drop F32 []",
    };
    for (int i = 0; i < RC_COUNT(extras); i++)
        for (int place = 0; place < 3; place++) {
            char text[512], flag[64];
            snprintf(flag, sizeof flag, "--ignore %.*s", (int)strcspn(extras[i], " "), extras[i]);
            user_call call = with_extra(extras[i], place, text);
            require_refusal(call, flag);
            call.ignore = flag + strlen("--ignore ");
            require_taken(call, "under --ignore");
        }
}

TEST(one_that_cannot_is_only_listed) {
    static const char *const extras[] = {
        "x F32 []",          "x F32 [7,5]",          "x F32 [4] 1 1 1 1",   "x F32 [2,10,50]",
        "x I64 [0]",         "loss F32 [1]",         "global_step I64 [1]", "max_seqlen_q I32 []",
        "labels I64 [2,10]", "input_ids I64 [2,10]", "rng_state U8 [16]",   "cp_size I64 []",
    };
    for (int i = 0; i < RC_COUNT(extras); i++)
        for (int place = 0; place < 3; place++) {
            char text[512], listed[64];
            snprintf(listed, sizeof listed, "%s: %.*s", place == 0 ? ".got" : ".in",
                     (int)strcspn(extras[i], " "), extras[i]);
            require_taken(with_extra(extras[i], place, text), listed);
        }
    require_taken((user_call){.in = INPUTS "a\nPASS\x1B F32 []"}, ": a?PASS?");
}

TEST(a_result_or_dout_under_another_name_is_refused_until_it_is_mapped) {
    require_refusal((user_call){INPUTS, .got = OUT "dqkv F32 [20,3,3,4]"}, "--ignore dqkv");
    require_refusal((user_call){INPUTS, .got = OUT "dkv F32 [20,2,3,4]"}, "--ignore dkv");
    user_call call = {INPUTS "g" ROWS, .got = OUT "grad_q" ROWS "grad_k" ROWS "grad_v" ROWS};
    require_refusal(call,
                    "--names ROLE=g, and otherwise --ignore g. These need --names or --ignore "
                    "too: grad_q, grad_k, grad_v");
    call.names = "dout=g,dq=grad_q,dk=grad_k,dv=grad_v";
    require_taken(call, NULL);
    call.names = NULL;
    call.forward_only = true;
    require_taken(call, ".got: grad_q, grad_k, grad_v");
    require_refusal((user_call){.in = INPUTS "g" ROWS}, "--ignore g");
    require_taken((user_call){.in = INPUTS DOUT "x" ROWS}, ".in: x");
    require_refusal((user_call){INPUTS, .got = OUT "x F32 [2,10,12]"}, "--ignore x");
    require_refusal((user_call){INPUTS DOUT, .got = OUT GRADIENTS "out_2" ROWS}, "--ignore out_2");
    require_refusal((user_call){INPUTS, OUT "m F32 [2,3,10]", .forward_only = true}, "lse=m");
    /* This bias has as many elements as q. */
    require_refusal(
        (user_call){QKV("[1,4,2,4]"), "out F32 [1,4,2,4]; x F32 [1,2,4,4]", .forward_only = true},
        "a bias");
}

TEST(gradients_need_a_dout) {
    user_call call = {INPUTS, .got = OUT GRADIENTS};
    require_refusal(call, "no dout to go with it; save dout too, or give --forward-only");
    call.forward_only = true;
    require_taken(call, "under --forward-only: dq, dk, dv");
    require_refusal((user_call){INPUTS DOUT, OUT GRADIENTS, .ignore = "dout"}, "no dout");
    require_refusal((user_call){INPUTS DOUT, OUT GRADIENTS, .ignore = "dk"}, "no tensor \"dk\"");
    require_refusal((user_call){.in = INPUTS GRADIENTS}, "the gradients to --ignore");
    require_refusal((user_call){INPUTS DOUT, .got = OUT GRADIENTS "dsinks F32 [3]"}, "no sinks");
    require_taken((user_call){INPUTS DOUT "sinks F32 [3]", OUT GRADIENTS "dsinks F32 [3]",
                              .keys = "{\"sinks\": false}"},
                  "under --no-sinks: dsinks");
}

static double first_value(user_call call, rc_tensor tensor) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    require_ok(read_call(call, &pool, &user, &err));
    require(user.packed.data[tensor], "%s was not read", rc_tensor_table[tensor].name);
    double value = *(double *)user.packed.data[tensor];
    rc_pool_free(&pool);
    return value;
}

#define HOLDING(value) " F32 [2,10,3,4] " #value "; "

TEST(a_known_name_may_be_in_either_file) {
    const char *all = INPUTS "dout" HOLDING(5) "out" HOLDING(6) GRADIENTS;
    assert_true(first_value((user_call){INPUTS, .got = OUT GRADIENTS "dout" HOLDING(5)}, RC_DOUT) ==
                5);
    assert_true(first_value((user_call){all, .got = all}, RC_OUT) == 6);
    assert_true(first_value((user_call){all, .got = "out" HOLDING(7) GRADIENTS}, RC_OUT) == 7);
    require_taken((user_call){all, .got = OUT GRADIENTS "dout F16 [2,10,3,4] 5"},
                  "results among inputs");
    require_refusal((user_call){all, .got = OUT GRADIENTS DOUT},
                    "its dout differs from the one in");
    require_taken((user_call){INPUTS, .got = OUT "seqlens I32 [2] 9 9"}, "2 rows of q are padding");
    require_taken((user_call){.in = all}, "results among inputs: out, dq, dk, dv");

    user_call call = {INPUTS "lse F32 [2,3,10] 8", .got = OUT};
    require_refusal(call, "--names lse=lse");
    call.names = "lse=lse";
    assert_true(first_value(call, RC_LSE) == 8);
}

TEST(names_may_be_swapped_and_are_checked) {
    const user_call swapped = {"q" ROWS "k" HOLDING(1) "v" HOLDING(2) "out" HOLDING(3),
                               "out" HOLDING(4) GRADIENTS, .names = "k=v,v=k,dout=out"};
    assert_true(first_value(swapped, RC_K) == 2 && first_value(swapped, RC_V) == 1);
    assert_true(first_value(swapped, RC_DOUT) == 3 && first_value(swapped, RC_OUT) == 4);
    static const char *const bad[][3] = {
        {"query=q", NULL, "\"query\" is no role"}, {"q", NULL, "\"q\" is not ROLE=NAME"},
        {"q=q,", NULL, "\"\" is not ROLE=NAME"},   {"q=qq", NULL, "no tensor \"qq\" is in"},
        {"q=q,q=k", NULL, "q is given twice"},     {"q=k", "k", "both --names and --ignore"},
        {NULL, "ou", "the nearest is out"},        {NULL, "q", "give --names q=NAME"},
    };
    for (int i = 0; i < RC_COUNT(bad); i++)
        require_refusal((user_call){INPUTS, OUT, .names = bad[i][0], .ignore = bad[i][1]},
                        bad[i][2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_that_could_matter_is_refused_under_any_name_until_it_is_ignored),
        cmocka_unit_test(one_that_cannot_is_only_listed),
        cmocka_unit_test(a_result_or_dout_under_another_name_is_refused_until_it_is_mapped),
        cmocka_unit_test(gradients_need_a_dout),
        cmocka_unit_test(a_known_name_may_be_in_either_file),
        cmocka_unit_test(names_may_be_swapped_and_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
