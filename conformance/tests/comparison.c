/* Right results pass on inputs that are nothing like the seeded ones, and faults are still named.
 * The first argument, if any, multiplies the number of cases. */
#include "conformance/comparison.h"
#include "conformance/faults/planted.h"
#include "conformance/files/case_json.h"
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
        };
        values[i] = choices[kind];
    }
    rc_dtype_round(c->dtype, values, count);
}

static void gather(const rc_plan *plan, const rc_tensors *shards, rc_tensors *whole) {
    const rc_case *c = &plan->c;
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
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
        whole->dsinks[head] = 0;
        for (int64_t rank = 0; rank < c->ranks; rank++)
            whole->dsinks[head] += shards[rank].dsinks[head];
    }
}

static void compare(const rc_case *c, const texture textures[RC_OUT], const rc_implementation *ring,
                    rc_result *result) {
    rc_pool pool = {0};
    rc_error err;
    rc_plan plan;
    rc_comparison given = {c, lenient,
                           .tensors = rc_tensors_alloc(c, rc_tensors_whole(c, RC_FP64), &pool)};
    rc_inputs_fill(c, &given.tensors);
    for (rc_tensor t = RC_Q; t < RC_OUT; t++)
        retexture(c, &given.tensors, t, textures[t]);
    require_ok(rc_plan_make(c, &pool, &plan, &err));
    rc_tensors *shards = rc_inputs_shard(c, &plan.layout, &given.tensors, &pool);
    require_ok(ring->run(ring, &plan, shards, &err));
    if (ring->amend)
        ring->amend(ring, &(rc_run){c, .layout = &plan.layout, .pool = &pool}, shards);
    gather(&plan, shards, &given.tensors);
    require_ok(rc_compare(&given, result, &err));
    rc_pool_free(&pool);
}

TEST(rings_that_round_anywhere_pass_on_any_texture) {
    static const int64_t head_dims[] = {8, 32, 64};
    int alarms = 0, passes = 0;
    double nearest = 0;
    for (int64_t seed = 0; seed < 250 * multiplier; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, seed % 20 == 0 ? 300 : 60, &lists);
        c.dtype = c.dtype == RC_FP64 ? RC_BF16 : c.dtype;
        c.head_dim = head_dims[seed % RC_COUNT(head_dims)];
        c.scale = 1 / sqrt((double)c.head_dim);
        texture textures[RC_OUT];
        for (rc_tensor t = RC_Q; t < RC_OUT; t++)
            textures[t] = t > RC_Q && seed % 4 == 0 ? textures[RC_Q]
                                                    : random_between(&random, 0, TEXTURES - 1);
        const rc_simulation style = random_style(&random, &lenient);
        rc_result result;
        compare(&c, textures, &(rc_implementation){rc_simulated_ring, .context = &style}, &result);
        passes += result.verdict == RC_VERDICT_PASS;
        alarms += result.verdict == RC_VERDICT_FAIL;
        nearest = fmax(nearest, rc_result_loudness(&result));
        if (result.verdict == RC_VERDICT_FAIL)
            print_message("seed %d, %s, textures %d %d %d %d, scaling %d, sums %d, %.2f: %s\n",
                          (int)seed, rc_dtype_names[c.dtype], textures[0], textures[1], textures[2],
                          textures[3], style.style.scaling, style.style.sums,
                          rc_result_loudness(&result), result.message);
    }
    print_message("%d passes; nearest to a limit: %.2f\n", passes, nearest);
    assert_int_equal(alarms, 0);
    assert_true(passes > 200 * multiplier);
}

static void require_named(const char *name, const char *keys, texture inputs, const char *words) {
    const rc_planted *fault = rc_planted_faults;
    while (strcmp(fault->name, name) != 0)
        fault++;
    rc_planted smaller = *fault;
    smaller.keys = keys;
    const rc_implementation ring = rc_planted_implementation(fault);
    rc_pool pool = {0};
    rc_error err;
    rc_case c;
    rc_result result;
    require_ok(rc_planted_case(&smaller, &pool, &c, &err));
    compare(&c, (texture[]){inputs, inputs, inputs, inputs}, &ring, &result);
    require(result.verdict == RC_VERDICT_FAIL, "%s: %s", name, result.message);
    require_text(result.message, words);
    rc_pool_free(&pool);
}

TEST(faults_are_caught_and_named_without_probes) {
    const char *plain = "{\"lengths\": [256]}";
    require_named("other-layout", plain, GENERIC, "--layout striped");
    require_named("other-layout", plain, INTEGERS, "--layout striped");
    require_named("window-per-block", "{\"lengths\": [256], \"window\": [31, 0]}", GENERIC,
                  "window is applied per block");
    require_named("kv-heads-by-modulo", "{\"lengths\": [256], \"heads\": 4, \"kv_heads\": 2}",
                  POSITIVE, "by modulo");
    require_named("lse-in-base-2", plain, GENERIC, "base 2");
    require_named("dv-one-rank-late", plain, GENERIC, "one rank late");
    require_named("dk-2-percent-high", plain, GENERIC, "dk is 1.02");
    require_named("one-nan", "{\"lengths\": [512]}", CONSTANT, "dv is wrong in 1 of");
}

int main(int argc, char **argv) {
    multiplier = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_that_round_anywhere_pass_on_any_texture),
        cmocka_unit_test(faults_are_caught_and_named_without_probes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
