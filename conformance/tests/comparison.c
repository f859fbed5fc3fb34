/* Right results pass on inputs that are nothing like the seeded ones, and faults are still named.
 * The first argument, if any, multiplies the number of cases. */
#include "conformance/suite/comparison.h"
#include "conformance/formats/case_json.h"
#include "conformance/tests/faulty.h"
#include "conformance/tests/random_style.h"
#include "reference/tests/check.h"

#include <math.h>

static int64_t multiplier = 1;

static const rc_rules lenient = {.narrow_sums = true, .narrow_scaling = true};

typedef enum {
    GENERIC,
    INTEGERS,
    CONSTANT,
    ZERO,
    POSITIVE,
    LARGE_MEAN,
    OUTLIERS,
    FEW_ROWS,
    TINY,
    UNIFORM,
    FAINT,
    TEXTURES
} texture;

static void retexture(const rc_case *c, const rc_tensors *t, rc_tensor tensor, texture kind) {
    double *values = t->data[tensor];
    int64_t channels = rc_tensor_channels(c, tensor), row = channels * rc_tensor_heads(c, tensor);
    int64_t count = rc_tensor_rows(t, tensor) * row;
    for (int64_t i = 0; i < count; i++) {
        double x = values[i], large = tensor == RC_V || tensor == RC_DOUT ? 20 : 3;
        const double choices[TEXTURES] = {
            [GENERIC] = x,
            [INTEGERS] = round(1.5 * x),
            [CONSTANT] = 0.7,
            [POSITIVE] = fabs(x) / 2,
            [LARGE_MEAN] = x + (i % channels % 3 ? large : -large),
            [OUTLIERS] = i % channels % 29 == 1 ? 4 * large * (1 + x / 4) : x,
            [FEW_ROWS] = values[i % (3 * row)],
            [TINY] = x / 128,
            [UNIFORM] = erfc(x / M_SQRT2) / 2,
            [FAINT] = x * 0x1p-20,
        };
        values[i] = choices[kind];
    }
    rc_dtype_round(c->dtype, values, count);
}

static void gather(const rc_plan *plan, const rc_tensors *shards, rc_tensors *whole) {
    const rc_case *c = &plan->c;
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        for (int64_t rank = 0; shards[0].data[t] && rank < c->ranks; rank++) {
            const rc_shard *rows = rc_tensor_shard(&plan->layout, t, rank);
            for (int64_t i = 0; i < rows->rows * rc_tensor_heads(c, t); i++) {
                int64_t row = i / rc_tensor_heads(c, t), head = i % rc_tensor_heads(c, t);
                if (rows->token[row] != RC_PADDING)
                    rc_dtype_convert(rc_tensor_at(c, whole, t, rows->token[row], head), RC_FP64,
                                     rc_tensor_at(c, &shards[rank], t, row, head),
                                     rc_tensor_dtype(&shards[rank], t), rc_tensor_channels(c, t));
            }
        }
    whole->data[RC_LSE] = shards[0].data[RC_LSE] ? whole->data[RC_LSE] : NULL;
    for (int64_t head = 0; c->sinks && head < c->heads; head++) {
        rc_tensor_doubles(whole, RC_DSINKS)[head] = 0;
        for (int64_t rank = 0; rank < c->ranks; rank++)
            rc_tensor_doubles(whole, RC_DSINKS)[head] +=
                rc_tensor_doubles(&shards[rank], RC_DSINKS)[head];
    }
}

static void compare(const rc_case *c, const texture textures[RC_ROW_INPUTS_END],
                    const rc_implementation *ring, rc_result *result) {
    rc_pool pool = {0};
    rc_error err;
    rc_plan plan;
    rc_comparison given = {c, lenient,
                           .tensors = rc_tensors_alloc(c, rc_tensors_whole(c, RC_FP64), &pool)};
    rc_inputs_fill(c, &given.tensors);
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++)
        retexture(c, &given.tensors, t, textures[t]);
    require_ok(rc_plan_make(c, &pool, &plan, &err));
    rc_tensors *shards = rc_inputs_shard(c, &plan.layout, &given.tensors, &pool);
    require_ok(ring->run(ring, &plan, shards, &err));
    if (ring->amend)
        ring->amend(ring, &(rc_run){&(rc_problem){*c, plan.layout, plan.mask}, .pool = &pool},
                    shards);
    gather(&plan, shards, &given.tensors);
    require_ok(rc_compare(&given, result, &err));
    rc_pool_free(&pool);
}

/* A tensor of zeros fails, unless the pass said that it is truly 0. */
static void require_zeros_fail(const rc_case *c, const texture textures[RC_ROW_INPUTS_END],
                               rc_simulation ring, const rc_result *right) {
    const rc_kernel_fault faults[] = {{RC_AT_BLOCK_OUT, .change = RC_TIMES},
                                      {RC_AT_BLOCK_DQ, .change = RC_TIMES},
                                      {RC_AT_BLOCK_DK, .change = RC_TIMES},
                                      {RC_AT_BLOCK_DV, .change = RC_TIMES}};
    const rc_tensor zeroed[] = {RC_OUT, RC_DQ, RC_DK, RC_DV};
    const char *truly_0 = strstr(right->message, "being that small: ");
    for (int i = 0; i < RC_COUNT(faults); i++) {
        rc_result result;
        ring.fault = faults[i];
        compare(c, textures, &(rc_implementation){rc_simulated_ring, .context = &ring}, &result);
        const char *named = truly_0 ? strstr(truly_0, rc_tensor_table[zeroed[i]].name) : NULL;
        bool is_0 = !right->figures[zeroed[i]].judged || (named && named < strchrnul(truly_0, ';'));
        require((result.verdict == RC_VERDICT_FAIL) != is_0, "seed %d, zeros in %s: %s",
                (int)c->seed, rc_tensor_table[zeroed[i]].name, result.message);
    }
}

TEST(rings_that_round_anywhere_pass_on_any_texture) {
    static const int64_t head_dims[] = {8, 32, 64};
    int alarms = 0, passes = 0, inconclusive = 0;
    double nearest = 0;
    for (int64_t seed = 0; seed < 250 * multiplier; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, seed % 20 == 0 ? 300 : 60, &lists);
        c.dtype = c.dtype == RC_FP64 ? RC_BF16 : c.dtype;
        c.head_dim = head_dims[seed % RC_COUNT(head_dims)];
        c.scale = 1 / sqrt((double)c.head_dim);
        texture textures[RC_ROW_INPUTS_END];
        for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++)
            textures[t] =
                t > RC_Q && seed % 4 == 0 ? textures[RC_Q] : random_between(&random, 0, UNIFORM);
        const rc_simulation style = random_style(&random, &lenient);
        rc_result result;
        compare(&c, textures, &(rc_implementation){rc_simulated_ring, .context = &style}, &result);
        passes += result.verdict == RC_VERDICT_PASS;
        inconclusive += result.verdict == RC_VERDICT_INCONCLUSIVE;
        if (result.verdict == RC_VERDICT_PASS)
            require_zeros_fail(&c, textures, style, &result);
        alarms += result.verdict == RC_VERDICT_FAIL;
        nearest = fmax(nearest, rc_result_excess(&result));
        if (result.verdict == RC_VERDICT_FAIL)
            print_message("seed %d, %s, textures %d %d %d %d, scaling %d, sums %d, %.2f: %s\n",
                          (int)seed, rc_dtype_names[c.dtype], textures[0], textures[1], textures[2],
                          textures[3], style.style.scaling, style.style.sums,
                          rc_result_excess(&result), result.message);
    }
    print_message("%d passes, %d inconclusive; nearest to a limit: %.2f\n", passes, inconclusive,
                  nearest);
    assert_int_equal(alarms, 0);
    assert_true(passes + inconclusive > 200 * multiplier && passes > 3 * inconclusive);
}

static void require_named(const char *name, const char *keys, texture inputs, const char *words) {
    const rc_planted *fault = planted_named(name);
    const rc_implementation ring = rc_planted_implementation(fault);
    rc_pool pool = {0};
    const rc_case c = case_of_keys(keys, &pool);
    rc_result result;
    compare(&c, (texture[]){inputs, inputs, inputs, inputs}, &ring, &result);
    require(result.verdict == RC_VERDICT_FAIL, "%s: %s", name, result.message);
    require_text(result.message, words);
    rc_pool_free(&pool);
}

TEST(faults_are_caught_and_named_without_probes) {
    const char *plain = "{\"lengths\": [256]}";
    require_named("other-layout", plain, GENERIC, "--layout striped");
    require_named("other-layout", plain, INTEGERS, "--layout striped");
    require_named("window-unshifted", "{\"lengths\": [256], \"window\": [31, 0]}", GENERIC,
                  "window is applied per block");
    require_named("kv-heads-by-modulo", "{\"lengths\": [256], \"heads\": 4, \"kv_heads\": 2}",
                  POSITIVE, "by modulo");
    require_named("lse-base-2", plain, GENERIC, "base 2");
    require_named("dv-one-rank-late", plain, GENERIC, "one rank late");
    require_named("dk-2-percent-high", plain, GENERIC, "dk is 1.02");
    require_named("one-nan", "{\"lengths\": [512]}", CONSTANT, "dv is wrong in 1 of");
}

static rc_result compared(const char *keys, const texture textures[RC_ROW_INPUTS_END],
                          rc_kernel_fault fault) {
    rc_pool pool = {0};
    const rc_case c = case_of_keys(keys, &pool);
    rc_result result;
    const rc_simulation ring = {{RC_FLASH_STYLE}, fault};
    compare(&c, textures, &(rc_implementation){rc_simulated_ring, .context = &ring}, &result);
    rc_pool_free(&pool);
    return result;
}

static void require_inconclusive(const char *keys, const texture textures[RC_ROW_INPUTS_END],
                                 const char *fault, const char *remedy) {
    const rc_result result = compared(keys, textures, (rc_kernel_fault){0});
    require(result.verdict == RC_VERDICT_INCONCLUSIVE, "%s", result.message);
    require_text(result.message, fault);
    require_text(result.message, remedy);
}

TEST(inputs_that_would_hide_a_gross_fault_are_inconclusive) {
    const char *bf16 = "{\"lengths\": [1024]}",
               *fp16 = "{\"lengths\": [1024], \"dtype\": \"fp16\"}";
    require_inconclusive(bf16, (texture[]){UNIFORM, UNIFORM, UNIFORM, UNIFORM},
                         "zeros in most of dq", "a mean of 0");
    require_inconclusive(bf16, (texture[]){GENERIC, GENERIC, LARGE_MEAN, GENERIC},
                         "a rank's keys lost in out", "--accumulate fp32");
    require_inconclusive(bf16, (texture[]){FAINT, GENERIC, GENERIC, ZERO}, "twice the scale",
                         "use verify");
    require_inconclusive(fp16, (texture[]){GENERIC, GENERIC, GENERIC, FAINT}, "zeros in most of dq",
                         "loss scaling");
}

TEST(a_fault_that_changes_nothing_does_not_count) {
    const rc_result result = compared(
        "{\"lengths\": [256]}", (texture[]){ZERO, GENERIC, GENERIC, GENERIC}, (rc_kernel_fault){0});
    require(result.verdict == RC_VERDICT_PASS, "%s", result.message);
    require_text(result.message, "checked only for being that small: dk");
}

#define ONE_RANK "{\"lengths\": [1024], \"ranks\": 1, \"layout\": \"contiguous\"}"

TEST(lost_keys_are_fitted) {
    const texture generic[] = {GENERIC, GENERIC, GENERIC, GENERIC};
    rc_kernel_fault lost = {RC_AT_MASK, RC_SET_TO, .rows = {896, 1024}, .key_rows = {256, 384}};
    assert_string_equal(compared(ONE_RANK, generic, lost).cause,
                        "tokens 896..1023 miss the block of keys 256..383");
    lost.kernels = RC_IN_BACKWARD;
    require_text(compared(ONE_RANK, generic, lost).cause,
                 "in the backward, tokens 896..1023 miss the block of keys 256..383");
    lost = (rc_kernel_fault){RC_AT_MASK, RC_SET_TO, .rows = {500, 1024}, .key_rows = {77, 78}};
    require_text(compared(ONE_RANK, generic, lost).cause, "miss key 77");
}

TEST(a_row_within_its_bound_fails_if_the_others_need_far_less) {
    const texture textures[] = {OUTLIERS, GENERIC, GENERIC, GENERIC};
    const rc_result right = compared(ONE_RANK, textures, (rc_kernel_fault){0});
    require(right.verdict == RC_VERDICT_PASS, "%s", right.message);
    const rc_result result = compared(
        ONE_RANK, textures, (rc_kernel_fault){RC_AT_BLOCK_DQ, RC_TIMES, 1.1, .rows = {700, 702}});
    require(result.verdict == RC_VERDICT_FAIL, "%s", result.message);
    require_text(result.message, "of the usual bound");
    const rc_place *worst = &result.figures[RC_DQ].worst;
    double share = strtod(strstr(result.message, "that is ") + strlen("that is "), NULL);
    assert_true(worst->error * share < worst->bound);
}

int main(int argc, char **argv) {
    multiplier = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_that_round_anywhere_pass_on_any_texture),
        cmocka_unit_test(faults_are_caught_and_named_without_probes),
        cmocka_unit_test(inputs_that_would_hide_a_gross_fault_are_inconclusive),
        cmocka_unit_test(a_fault_that_changes_nothing_does_not_count),
        cmocka_unit_test(lost_keys_are_fitted),
        cmocka_unit_test(a_row_within_its_bound_fails_if_the_others_need_far_less),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
