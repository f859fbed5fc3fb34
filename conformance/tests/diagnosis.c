/* Causes beyond the planted faults': each is named when it is true, on every layout. */
#include "conformance/faults/simulated/ring.h"
#include "conformance/faults/stepwise.h"
#include "conformance/tests/faulty.h"
#include "reference/cpu/backend.h"
#include "reference/tests/check.h"

#include <math.h>

typedef struct {
    const char *keys;
    rc_planted planted;
} faulty_case;

static rc_result judged(faulty_case fault, rc_layout_type layout) {
    rc_pool pool = {0};
    rc_case c = case_of_keys(fault.keys, &pool);
    rc_result result;
    c.layout = layout;
    rc_planted_judge(&fault.planted, &c, &result);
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
        {SHORT ", \"softcap\": 30}", "{\"softcap\": 0}", "softcap is ignored"},
        {SHORT ", \"sinks\": true}", "{\"sinks\": false}", "sinks are ignored"},
        {SHORT ", \"prefix_lengths\": 70}", "{\"prefix_lengths\": 0}", "prefix_lengths is ignored"},
        {SHORT ", \"kv_lengths\": 440}", "{\"scale\": 1}", "none applied"},
        {SHORT "}", "{\"scale\": 1}", "none applied"},
        {SHORT ", \"scale\": 2}", "{\"scale\": 0.125}", "scale is ignored"},
        {SHORT "}", "{\"scale\": 0.18033688}", "factor log2(e)"},
        {SHORT "}", "{\"scale\": 0.07}", "44% too low"},
        {SHORT "}", "{\"scale\": 0.12403}", "the scale is about 0.124"},
    };
    for (int i = 0; i < RC_COUNT(mistakes); i++)
        for (rc_layout_type layout = 0; layout < RC_LAYOUTS; layout++) {
            faulty_case fault = {mistakes[i].keys,
                                 {.run = rc_fault_other_case, .context = mistakes[i].runs}};
            require_text(judged(fault, layout).message, mistakes[i].cause);
        }
}

TEST(another_layout_is_named_with_or_without_padding) {
    faulty_case fault = {
        "{\"lengths\": [399]}",
        {.run = rc_fault_other_case, .context = "{\"layout\": \"zigzag\", \"lengths\": [400]}"}};
    require_text(judged(fault, RC_CONTIGUOUS).message, "--layout zigzag");
    require_text(judged(fault, RC_STRIPED).message, "--layout zigzag");
    fault = (faulty_case){"{\"lengths\": [160, 240]}",
                          {.run = rc_fault_other_case, .context = "{\"layout\": \"contiguous\"}"}};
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

static rc_result judged_stepwise(rc_stepwise fault, rc_layout_type layout) {
    return judged((faulty_case){SHORT "}", {.run = rc_fault_stepwise, .context = &fault}}, layout);
}

static void merge_in_bf16(rc_partial *running, const rc_partial *own, int64_t dim) {
    float weight = 1 / (1 + expf(running->lse - own->lse));
    rc_partial merged = *running;
    rc_partial_merge(&merged, own, dim);
    for (int64_t c = 0; c < dim; c++) {
        float difference = running->out[c] - own->out[c];
        rc_dtype_round_floats(RC_BF16, &difference, 1);
        merged.out[c] = running->out[c] - weight * difference;
    }
    *running = merged;
}

TEST(a_merge_that_rounds_unweighted_blocks_is_a_fault_of_precision) {
    const rc_stepwise merge = {.merge = merge_in_bf16};
    const faulty_case fault = {"{\"lengths\": [2048]}",
                               {.run = rc_fault_stepwise, .context = &merge}};
    require_text(judged(fault, RC_CONTIGUOUS).message, "precision: the merge rounds each block");
}

static void round_rank_2_through_bf16(const rc_run *run, rc_tensors *shards) {
    for (int64_t row = 0; row < shards[2].rows; row++) {
        float values[RC_MAX_HEAD_DIM];
        void *stored = rc_tensor_at(&run->problem->c, &shards[2], RC_DK, row, 1);
        rc_dtype_convert(values, RC_FP32, stored, RC_FP16, run->problem->c.head_dim);
        rc_dtype_round_floats(RC_BF16, values, run->problem->c.head_dim);
        rc_dtype_convert(stored, RC_FP16, values, RC_FP32, run->problem->c.head_dim);
    }
}

TEST(a_small_fault_in_one_head_of_one_rank_is_placed) {
    const faulty_case fault = {SHORT ", \"dtype\": \"fp16\"}",
                               {.damage = round_rank_2_through_bf16}};
    const rc_result result = judged(fault, RC_ZIGZAG);
    require_text(result.message, "on rank 2, in head 1");
    require_text(result.message, "dk was rounded through bf16");
}

static void count_dsinks_twice(const rc_run *run, rc_tensors *shards) {
    (void)run;
    rc_tensor_doubles(&shards[3], RC_DSINKS)[1] *= 2;
}

TEST(a_wrong_share_of_dsinks_fails) {
    const faulty_case fault = {SHORT ", \"sinks\": true}", {.damage = count_dsinks_twice}};
    require_text(judged(fault, RC_ZIGZAG).message,
                 "dsinks, summed over the ranks, is wrong in 1 of 2 heads");
}

TEST(a_lost_step_is_named_by_its_keys) {
    for (rc_layout_type layout = 0; layout < RC_LAYOUTS; layout++) {
        rc_result result = judged_stepwise((rc_stepwise){.edit = skip_step_2}, layout);
        require_text(result.message, "tokens miss keys, all at ring step 2");
        assert_null(strstr(result.message, "cause"));
    }
}

TEST(a_fault_that_no_hypothesis_covers_is_given_no_false_cause) {
    for (rc_layout_type layout = 0; layout < RC_LAYOUTS; layout++) {
        rc_result result = judged_stepwise((rc_stepwise){.edit = weigh_step_2_more}, layout);
        require_text(result.message, "merged with the wrong weights");
        assert_null(strstr(result.message, "rounded"));
        result = judged_stepwise((rc_stepwise){.edit = spoil_step_2}, layout);
        require(!strstr(result.message, "cause") && !strstr(result.message, "pairs"), "%s",
                result.message);
    }
}

static rc_status take_keys_in_rank_order(rc_plan *plan, const void *context, rc_pool *pool,
                                         rc_error *err) {
    (void)context;
    rc_case gathered = plan->c;
    gathered.layout = RC_CONTIGUOUS;
    rc_layout layout;
    RC_TRY(rc_layout_make(&gathered, pool, &layout, err));
    plan->layout.key_shards = layout.key_shards;
    return RC_OK;
}

TEST(gathered_keys_that_are_not_reordered_are_named) {
    const rc_plan_change change = {take_keys_in_rank_order, NULL};
    for (rc_layout_type layout = RC_ZIGZAG; layout < RC_LAYOUTS; layout++)
        require_text(judged((faulty_case){SHORT "}", {RC_AT_PLAN(change)}}, layout).cause,
                     "gathered keys are not reordered");
}

TEST(a_backward_that_keeps_its_own_keys_is_named) {
    for (rc_layout_type layout = 0; layout < RC_LAYOUTS; layout++)
        require_text(
            judged((faulty_case){SHORT "}", *planted_named("stale-kv-in-backward")}, layout).cause,
            "in the backward, every ring step uses the rank's own k and v");
}

typedef struct {
    rc_tensor tensor;
    int64_t row, head;
} offset;

/* The context is two offsets, from which 20 rows of each rank trade places. */
static rc_status run_and_swap(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    const rc_implementation ring = rc_implementation_ring(self->backend);
    const offset *a = self->context, *b = a + 1;
    RC_TRY(ring.run(&ring, plan, shards, err));
    for (const rc_tensors *shard = shards; shard < shards + plan->c.ranks; shard++)
        for (int64_t row = 20; row < 40; row++) {
            uint16_t kept[64],
                *left = rc_tensor_at(&plan->c, shard, a->tensor, row + a->row, a->head),
                *right = rc_tensor_at(&plan->c, shard, b->tensor, row + b->row, b->head);
            memcpy(kept, left, sizeof kept);
            memcpy(left, right, sizeof kept);
            memcpy(right, kept, sizeof kept);
        }
    return RC_OK;
}

TEST(right_rows_in_the_wrong_place_are_traced_to_their_own) {
    static const struct {
        offset places[2];
        const char *words;
    } swaps[] = {
        {{{RC_OUT, 0, 0}, {RC_OUT, 0, 1}}, "holds that of head"},
        {{{RC_DQ, 0, 1}, {RC_DQ, 37, 1}}, "holds that of token"},
        {{{RC_DK, 0, 0}, {RC_DV, 0, 0}}, "dk holds dv"},
    };
    for (int i = 0; i < RC_COUNT(swaps); i++)
        require_text(
            judged((faulty_case){SHORT "}", {.run = run_and_swap, .context = swaps[i].places}},
                   RC_ZIGZAG)
                .message,
            swaps[i].words);
}

TEST(a_right_lse_points_away_from_the_scores) {
    const rc_simulation ring = {{RC_FLASH_STYLE}, {RC_AT_V, RC_ROWS_AWAY, .by = 3}};
    rc_pool pool = {0};
    const rc_case c = case_of_keys(SHORT ", \"causal\": false}", &pool);
    rc_trials trials = {0};
    rc_result result;
    rc_implementation faulty = rc_implementation_ring(&rc_backend_cpu);
    faulty.run = rc_simulated_ring;
    faulty.context = &ring;
    rc_trials_run(&trials, &c, &faulty, &result);
    require_text(result.message, "look at which v each weight meets");
    assert_null(strstr(result.message, "look at the scores"));
    rc_trials_free(&trials);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_that_runs_another_case_is_told_which),
        cmocka_unit_test(another_layout_is_named_with_or_without_padding),
        cmocka_unit_test(a_merge_that_rounds_unweighted_blocks_is_a_fault_of_precision),
        cmocka_unit_test(a_small_fault_in_one_head_of_one_rank_is_placed),
        cmocka_unit_test(a_wrong_share_of_dsinks_fails),
        cmocka_unit_test(a_lost_step_is_named_by_its_keys),
        cmocka_unit_test(a_fault_that_no_hypothesis_covers_is_given_no_false_cause),
        cmocka_unit_test(gathered_keys_that_are_not_reordered_are_named),
        cmocka_unit_test(a_backward_that_keeps_its_own_keys_is_named),
        cmocka_unit_test(right_rows_in_the_wrong_place_are_traced_to_their_own),
        cmocka_unit_test(a_right_lse_points_away_from_the_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
