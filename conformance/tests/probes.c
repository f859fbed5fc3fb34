/* The closed forms are the reference's result, and the probes find any one pair. */
#include "conformance/faults/pair.h"
#include "conformance/faults/planted.h"
#include "conformance/formats/case_json.h"
#include "conformance/inputs/inputs.h"
#include "conformance/inputs/range.h"
#include "reference/exact/attention.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>
#include <math.h>

/* The powers of 2 that a result has from its inputs. */
static double unit_of(const rc_case *c, rc_kind kind, rc_tensor t) {
    double v = rc_range_factor(c, kind, RC_V), dout = rc_range_factor(c, kind, RC_DOUT);
    return t == RC_LSE   ? 1
           : t == RC_OUT ? v
           : t == RC_DV  ? dout
                         : v * dout * rc_range_factor(c, kind, t == RC_DQ ? RC_K : RC_Q);
}

static void require_closed_form_agrees(const rc_case *c, rc_kind kind) {
    rc_pool pool = {0};
    rc_error err;
    const rc_problem problem = compiled(c, &pool);
    rc_tensors whole;
    rc_truth truth;
    require_ok(rc_inputs_make(&problem, kind, &pool, &whole, &err));
    require_ok(rc_truth_make(&problem, kind, &(rc_rules){0}, &whole, &pool, &truth, &err));
    rc_tensors dense = rc_tensors_alloc(c, whole, &pool);
    dense.data[RC_SINKS] = whole.data[RC_SINKS];
    memcpy(dense.data, whole.data, RC_OUT * sizeof *dense.data);
    require_ok(rc_exact_attention(c, &dense, &err));
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
        const double *a = dense.data[t], *b = truth.exact.data[t];
        double tolerance = rc_kind_is_probe(kind) ? 1e-12 : 1e-10, unit = unit_of(c, kind, t);
        for (size_t i = 0; i < rc_tensor_bytes(c, &dense, t) / sizeof *a; i++)
            require(a[i] == b[i] || fabs(a[i] - b[i]) < tolerance * (unit + fabs(a[i])),
                    "seed %" PRId64 ", %s: %g, not %g", c->seed, rc_tensor_table[t].name, b[i],
                    a[i]);
    }
    rc_pool_free(&pool);
}

TEST(the_closed_form_agrees_with_the_reference) {
    for (int64_t seed = 0; seed < 1000; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        const rc_case c = random_wide_case(&random, 70, &lists);
        require_closed_form_agrees(&c, RC_PROBE_OUT + seed % 5);
    }
}

static int64_t owner_of(const rc_shard *shards, int64_t token) {
    for (int64_t rank = 0;; rank++)
        for (int64_t row = 0; row < shards[rank].rows; row++)
            if (shards[rank].token[row] == token)
                return rank;
}

/* False for a query with so few keys that dS is far from +-1 in a probe. */
static bool pick_pair(test_random *random, const rc_case *c, rc_pool *pool, rc_pair *pair) {
    rc_mask mask;
    rc_error err;
    require_ok(rc_mask_make(c, pool, &mask, &err));
    pair->head = random_between(random, 0, c->heads - 1);
    pair->query = random_between(random, 0, rc_case_tokens(c) - 1);
    const rc_runs *keys = rc_mask_keys(&mask, pair->head, pair->query);
    if (keys->count <= 4 * c->ranks)
        return false;
    pair->key =
        rc_runs_nth(&(rc_runs_walk){.runs = keys}, random_between(random, 0, keys->count - 1));
    return true;
}

TEST(any_dropped_pair_is_caught_and_named) {
    static const rc_tensor hit[] = {RC_OUT, RC_DQ, RC_DK, RC_DV};
    int tried = 0;
    for (int64_t seed = 0; tried < 160; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, 300, &lists);
        /* What the planted pair does not compute. */
        c.softcap = 0;
        c.v_head_dim = 0;
        c.sinks = false;
        c.head_dim = seed % 5 ? 64 : 80;
        c.scale = 0.11;
        c.dtype = c.dtype == RC_FP64 ? RC_BF16 : c.dtype;
        c.heads = rc_min(c.heads / c.kv_heads, 2) * rc_min(c.kv_heads, 2);
        c.kv_heads = rc_min(c.kv_heads, 2);
        if (c.slices || seed % 3 == 0)
            random_patterns(&random, &c, 300, &lists);
        rc_pool pool = {0};
        rc_pair pair = {.sign = -1, .hit = hit[tried % 4]};
        if (rc_case_tokens(&c) > 0 && pick_pair(&random, &c, &pool, &pair)) {
            rc_result result;
            rc_layout layout;
            rc_error err;
            require_ok(rc_layout_make(&c, &pool, &layout, &err));
            rc_planted_judge(&(rc_planted){.run = rc_fault_pair, .context = &pair}, &c, &result);
            int64_t rank = owner_of(layout.shards, pair.query),
                    source = owner_of(layout.key_shards, pair.key);
            rc_error_set(&err,
                         "token %" PRId64 " (rank %" PRId64 ") misses key %" PRId64
                         " (rank %" PRId64 ", ring step %" PRId64 ") in head %" PRId64,
                         pair.query, rank, pair.key, source, (rank - source + c.ranks) % c.ranks,
                         pair.head);
            require(strstr(result.message, err.message) && !strstr(result.message, "cause"),
                    "%s in %s of %s:\n%s", err.message, rc_tensor_table[pair.hit].name,
                    json_dumps(rc_case_to_json(&c), 0), result.message);
            tried++;
        }
        rc_pool_free(&pool);
    }
}

TEST(one_pair_of_one_grouped_head_fails_among_3000_tokens_on_8_ranks) {
    const int64_t length = 3000;
    rc_case c = rc_case_default(&length, 1);
    c.heads = c.ranks = 8;
    c.kv_heads = 1;
    c.layout = RC_STRIPED;
    for (rc_tensor t = RC_DK; t <= RC_DV; t++) {
        rc_result result;
        rc_planted_judge(
            &(rc_planted){.run = rc_fault_pair, .context = &(rc_pair){2990, 3, 5, -1, t}}, &c,
            &result);
        assert_true(result.figures[t].wrong_rows == 1 && rc_result_margin(&result) > 1.5);
        require_text(result.message,
                     t == RC_DK ? "key 3 (rank 3) is missed or wrongly seen by 1 token in head 5"
                                : "key 3 (rank 3");
    }
}

TEST(a_pass_says_so_where_one_pair_could_hide) {
    const int64_t length = 1500;
    rc_case c = rc_case_default(&length, 1);
    c.heads = 8;
    c.kv_heads = 1;
    for (c.head_dim = 2; c.head_dim <= 64; c.head_dim += 62) {
        rc_result result;
        rc_planted_judge(&(rc_planted){0}, &c, &result);
        assert_int_equal(result.verdict, RC_VERDICT_PASS);
        assert_string_equal(result.message, c.head_dim == 2
                                                ? "lse was not judged, as none was returned; one "
                                                  "wrong pair could hide in the rounding of dk, dv"
                                                : "lse was not judged, as none was returned");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_closed_form_agrees_with_the_reference),
        cmocka_unit_test(any_dropped_pair_is_caught_and_named),
        cmocka_unit_test(one_pair_of_one_grouped_head_fails_among_3000_tokens_on_8_ranks),
        cmocka_unit_test(a_pass_says_so_where_one_pair_could_hide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
