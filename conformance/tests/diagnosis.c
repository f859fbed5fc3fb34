/* Causes beyond the planted faults': each is named when it is true, on every layout. */
#include "conformance/faults/planted.h"
#include "conformance/faults/stepwise.h"
#include "reference/tests/check.h"

#include <math.h>

static rc_result judged(rc_planted fault, rc_layout_kind layout) {
    rc_pool pool = {0};
    rc_error err;
    rc_case c;
    rc_result result;
    require_ok(rc_planted_case(&fault, &pool, &c, &err));
    c.layout = layout;
    rc_planted_judge(&fault, &c, &result);
    rc_pool_free(&pool);
    require(result.verdict == RC_VERDICT_FAIL, "%s passed", fault.keys);
    return result;
}

#define SHORT "{\"lengths\": [400]"

TEST(a_ring_that_runs_another_case_is_told_which) {
    static const struct {
        const char *keys, *runs, *cause;
    } mistakes[] = {
        {SHORT ", \"window\": [30, 0]}", "{\"window\": [31, 0]}", "that of window 31,0"},
        {SHORT ", \"window\": [30, 0]}", "{\"window\": [-1, -1]}", "window is ignored"},
        {SHORT ", \"causal\": false, \"window\": [30, 9]}", "{\"window\": [30, 8]}",
         "that of window 30,8"},
        {SHORT ", \"causal\": false, \"window\": [30, 9]}", "{\"window\": [9, 30]}",
         "wrong way round"},
        {SHORT "}", "{\"causal\": false}", "causal is ignored"},
        {SHORT ", \"causal\": false}", "{\"causal\": true}", "the mask is causal"},
        {SHORT "}", "{\"causal\": false, \"window\": [-1, 1]}", "also sees the next"},
        {SHORT ", \"s2_group\": 100}", "{\"s2_group\": 0}", "s2_group is ignored"},
        {SHORT ", \"s2_group\": 100}", "{\"s2_group\": 101}", "s2_group is off by one"},
        {SHORT ", \"s2_group\": 100}", "{\"s2_wrap\": true}", "groups are rolled"},
        {"{\"lengths\": [160, 240], \"scope\": \"stream\"}", "{\"lengths\": [400]}",
         "documents leak"},
        {"{\"lengths\": [160, 240]}", "{\"lengths\": [400]}", "documents leak"},
        {SHORT "}", "{\"scale\": 1}", "none applied"},
        {SHORT ", \"scale\": 2}", "{\"scale\": 0.125}", "scale is ignored"},
        {SHORT "}", "{\"scale\": 0.18033688}", "factor log2(e)"},
        {SHORT "}", "{\"scale\": 0.07}", "44% too low"},
        {SHORT "}", "{\"scale\": 0.12403}", "the scale is about 0.124"},
    };
    for (int i = 0; i < RC_COUNT(mistakes); i++)
        for (rc_layout_kind layout = 0; layout < RC_LAYOUTS; layout++) {
            rc_planted fault = {
                .keys = mistakes[i].keys, .run = rc_fault_other_case, .context = mistakes[i].runs};
            require_text(judged(fault, layout).message, mistakes[i].cause);
        }
}

TEST(another_layout_is_named_with_or_without_padding) {
    rc_planted fault = {.keys = "{\"lengths\": [399]}",
                        .run = rc_fault_other_case,
                        .context = "{\"layout\": \"zigzag\", \"lengths\": [400]}"};
    require_text(judged(fault, RC_CONTIGUOUS).message, "--layout zigzag");
    require_text(judged(fault, RC_STRIPED).message, "--layout zigzag");
    fault = (rc_planted){.keys = "{\"lengths\": [160, 240]}",
                         .run = rc_fault_other_case,
                         .context = "{\"layout\": \"contiguous\"}"};
    require_text(judged(fault, RC_ZIGZAG).message, "--layout contiguous --scope sequence");
}

static bool is_step_2(const rc_step *step) {
    return (step->queries->rank - step->keys->rank + 4) % 4 == 2;
}

static void skip_step_2(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    (void)row, (void)head;
    own->lse = is_step_2(step) ? -INFINITY : own->lse;
}

static void weigh_step_2_more(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    (void)row, (void)head;
    own->lse += is_step_2(step) ? 0.2F : 0;
}

static void spoil_step_2(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    own->out[(row + head) % 64] += is_step_2(step) ? 0.37F : 0;
}

static rc_result judged_stepwise(rc_stepwise fault, rc_layout_kind layout) {
    return judged((rc_planted){.keys = SHORT "}", .run = rc_fault_stepwise, .context = &fault},
                  layout);
}

TEST(a_lost_step_is_named_by_its_keys) {
    for (rc_layout_kind layout = 0; layout < RC_LAYOUTS; layout++) {
        rc_result result = judged_stepwise((rc_stepwise){.edit = skip_step_2}, layout);
        require_text(result.message, "tokens miss keys, all at ring step 2");
        assert_null(strstr(result.message, "cause"));
    }
}

TEST(a_fault_that_no_hypothesis_covers_is_given_no_false_cause) {
    for (rc_layout_kind layout = 0; layout < RC_LAYOUTS; layout++) {
        rc_result result = judged_stepwise((rc_stepwise){.edit = weigh_step_2_more}, layout);
        require_text(result.message, "merged with the wrong weights");
        assert_null(strstr(result.message, "rounded"));
        result = judged_stepwise((rc_stepwise){.edit = spoil_step_2}, layout);
        require(!strstr(result.message, "cause") && !strstr(result.message, "pairs"), "%s",
                result.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_that_runs_another_case_is_told_which),
        cmocka_unit_test(another_layout_is_named_with_or_without_padding),
        cmocka_unit_test(a_lost_step_is_named_by_its_keys),
        cmocka_unit_test(a_fault_that_no_hypothesis_covers_is_given_no_false_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
