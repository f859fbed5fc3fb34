/* Every planted fault is caught with room to spare, and rightly explained. */
#include "conformance/faults/peer_rules.h"
#include "conformance/suite/fixtures.h"
#include "conformance/tests/faulty.h"

#define MISSES "token 2500 (rank 1) misses key 17 (rank 0, ring step 1) in head 1"
#define SEES "token 2500 (rank 1) wrongly sees key 2900 (rank 0, ring step 1) in head 1"

/* A fault that has no cause here must be given none. */
static const struct {
    const char *name, *start, *detail, *cause;
} expected[] = {
    {"pair-dropped", "out is wrong in 1 of", MISSES, NULL},
    {"pair-dropped-in-dq", "dq is wrong in 1 of", MISSES, NULL},
    {"pair-dropped-in-dk", "dk is wrong in 1 of", MISSES, NULL},
    {"pair-dropped-in-dv", "dv is wrong in 1 of", MISSES, NULL},
    {"pair-added", "out is wrong in 1 of", SEES, NULL},
    {"pair-added-in-dq", "dq is wrong in 1 of", SEES, NULL},
    {"pair-added-in-dk", "dk is wrong in 1 of", SEES, NULL},
    {"pair-added-in-dv", "dv is wrong in 1 of", SEES, NULL},
    {"pair-dropped-at-16384", "out is wrong in 1 of",
     "token 16000 (rank 0) misses key 9000 (rank 7, ring step 1)", NULL},
    {"window-off-by-one", "out", "miss the key 2047 before them",
     "window is off by one: the result is that of window 2046,0"},
    {"window-unshifted", "out", "wrongly see keys", "window is applied per block"},
    {"s2-cut-off-by-one", "out", "in head 1\n",
     "the S2 cut is off by one: the plain and the shifted heads are first cut at 1024 and 513"},
    {"document-leak", "out", "wrongly see the same key of another sequence", NULL},
    {"padding-treated-as-real", "out", "wrongly sees 1 padding row", "padding is attended to"},
    {"other-layout", "out", "on all ranks", "the code expects another layout: --layout striped"},
    {"scale-ignored", "out", "scale 0.125, not 0.1", "scale is ignored"},
    {"scale-1-percent-high", "out", "% too high", "the scale is about 0.126"},
    {"kv-heads-by-modulo", "out", "in heads 1..2", "KV heads are mapped by modulo"},
    {"lse-base-2", "out", "reproduces all", "each block's lse is in base 2"},
    {"lse-in-bf16", "out", "lse is rounded to bf16", "each rank's block is right"},
    {"lse-in-fp16", "out", "lse is rounded to fp16", "each rank's block is right"},
    {"merge-exp-overflow", "out", "on peaked inputs", "the merge overflows"},
    {"merge-overflows-on-2-ranks", "out", "on rank 1", "the merge overflows"},
    {"merge-overflows-on-size", "out", "on peaked inputs", "exp overflows"},
    {"delta-per-block", "dq", "also     dk", "in the backward, delta is taken per block"},
    {"dk-2-percent-high", "dk", "off as a whole", "dk is 1.02 times the truth"},
    {"dq-2-percent-high-on-1-rank", "dq is off as a whole on rank 1, in all heads",
     "reproduces all", "dq is 1.02 times the truth"},
    {"dv-one-rank-late", "dv", "rank r+1", "dv is on the wrong rank, one rank late"},
    {"dq-through-bf16", "dq", "8 significant bits", "precision: dq was rounded through bf16"},
    {"junk-in-padding", "dk is not 0 in 1 padding rows", "rank 0, row 749), head 1", NULL},
    {"one-nan", "dv is wrong in 1 of", "token 850 (sequence 0; rank 2, row 100), head 1", NULL},
    {"wrong-shape", "out has the wrong shape", "rank 3 gave 749 rows", NULL},
    {"zero-slot", "out", "reproduces all", "the softmax has extra keys of zeros"},
    {"score-left-0", "out is wrong in 1 of", "key 17 (rank 0, row 17) has the wrong weight", NULL},
    {"low-lse-taken-for-empty", "dq", "has all its scores below -100", NULL},
    {"ds-in-fp16", "dq", "on graded inputs", "range:"},
    {"v-in-fp16", "out", "such as fp16", "range:"},
    {"k-in-fp16", "out", "such as fp16", "range:"},
    {"dout-in-fp16", "dq", "such as fp16", "range:"},
    {"dk-travels-in-fp16", "dk", "such as fp16", "range:"},
    {"saved-lse-in-fp16", "dk", "on extreme inputs", "in the backward, lse is rounded to fp16"},
    {"delta-in-fp16", "dq", "such as fp16", "range:"},
    {"partials-in-bf16", "out", "8 significant bits", "precision: out was rounded through bf16"},
    {"maximum-of-masked-scores", "out", "masked keys that score over 100 above", NULL},
    {"maximum-starts-at-0", "out", "has all its scores below -100", NULL},
    {"maximum-of-first-tile", "out", "has scores over 100 apart", NULL},
    {"small-weights-dropped", "out", "a tail of weights below 0.001", NULL},
    {"backward-drops-small-weights", "dq", "look at the backward alone", NULL},
    {"small-ds-dropped", "dq", "look at dP, delta and dS", NULL},
    {"scores-clamped", "out", "has all its scores below -100", NULL},
    {"mask-by-product", "dq", "masked keys that score over 100 above", NULL},
    {"cap-after-mask", "out", "the cap and the value of masked scores", NULL},
    {"cap-before-scale", "out", "the cap acts as 6.25", "softcap is applied before the scale"},
    {"ring-skipped", "out", "misses keys 0..511",
     "the ring is skipped: ranks miss all keys of other ranks"},
    {"block-skipped", "out", "misses keys 64..127 (rank 0, ring step 1)", NULL},
    {"stale-k-row", "out", "key 17 (rank 0, row 17) has the wrong weight", NULL},
    {"stale-k-tile", "out", "the mask and v are right; look at the scores", NULL},
    {"stale-k-tile-in-dq", "dq", "the keys in rows 64..127 of rank 0, at ring step 1", NULL},
    {"stale-v-tile", "out", "the keys in rows 64..127 of rank 0", NULL},
    {"stale-q-tile-in-dk", "dk", "the queries in rows 128..191 of rank 1", NULL},
    {"stale-dout-row-in-dk", "dk", "query 840 (rank 1, row 200) has the wrong weight", NULL},
    {"k-of-last-step", "out", "of several ranks, at ring step 3", NULL},
    {"k-channels-lost", "out", "look at the scores", NULL},
    {"v-channels-of-next-head", "out", "lie in channels 48..63", NULL},
    {"out-not-rescaled", "out", "rows 128..191 of rank 1: one tile of 64 queries", NULL},
    {"total-not-rescaled", "out", "the true one times a factor", NULL},
    {"small-rescalings-dropped", "out", "the true one times a factor", NULL},
    {"tile-left-out-of-total", "out", "the true one times a factor", NULL},
    {"total-plus-1", "out", "the true one times a factor", NULL},
    {"tile-scale-2-percent-high", "out", "% too high",
     "in those rows alone, the scale is about 0.127"},
    {"tile-dq-2-percent-high", "dq", "on rank 1, in head 1, in rows 128..191",
     "dq is 1.02 times the truth"},
    {"lse-of-next-row", "dq", "one tile of 64 queries in the backward", NULL},
    {"lse-of-next-row-in-dk", "dk", "query 840 (rank 1, row 200) has the wrong weight", NULL},
    {"lse-of-next-head", "dq", "reproduces all", "in the backward, lse is read from the next head"},
    {"delta-of-next-row", "dq", "one tile of 64 queries in the backward",
     "in those rows alone, in the backward, delta is read from the next row"},
    {"delta-of-next-row-in-dk", "dk", "the backward alone; dq and dv pass", NULL},
    {"delta-of-half-the-channels", "dq", "look at dP, delta and dS", NULL},
    {"delta-left-out-at-a-step", "dq", "look at dP, delta and dS", NULL},
    {"lse-of-last-call", "dq", "the true one times a factor", NULL},
    {"k-of-last-call", "out", "come from ring step 1", NULL},
    {"sums-not-cleared", "dk", "on rank 3", NULL},
    {"causal-edge-off-by-2", "out", "wrongly see keys", "the causal edge is off by 2"},
    {"scores-in-bf16", "out", "give --scores input", "precision: scores were rounded to 16 bits"},
    {"tf32-products", "out", "give --scores tf32", "precision: products have 11 significant bits"},
};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* These few are as small as a fault can be and still differ from right rounding. */
static double least_excess(const char *name) {
    static const char *const faint[] = {"saved-lse-in-fp16", "small-rescalings-dropped",
                                        "tile-scale-2-percent-high", "tile-dq-2-percent-high"};
    for (int i = 0; i < RC_COUNT(faint); i++)
        if (strcmp(name, faint[i]) == 0)
            return 1.25;
    return 2;
}

TEST(each_fault_is_caught_and_explained) {
    for (int i = 0; i < RC_COUNT(expected); i++) {
        rc_pool pool = {0};
        const rc_known_fault *fault = rc_known_fault_named(expected[i].name);
        const rc_case c = case_of_fault(expected[i].name, &pool);
        rc_result result;
        rc_planted_judge(&fault->planted, &c, &result);
        require(result.verdict == RC_VERDICT_FAIL &&
                    rc_result_excess(&result) > least_excess(fault->name),
                "%s: %s", fault->name, result.message);
        bool as_expected = expected[i].cause ? starts_with(result.cause, expected[i].cause) &&
                                                   strstr(result.message, result.cause)
                                             : !*result.cause;
        require(as_expected && starts_with(result.message, expected[i].start), "%s: %s",
                fault->name, result.message);
        require_text(result.message, expected[i].detail);
        assert_null(strstr(result.message, "likely"));
        rc_pool_free(&pool);
    }
}

/* So that neither a fault nor a case lies unused, and the test above has them all. */
TEST(faults_and_their_cases_match_one_to_one) {
    int faults = 0, cases = 0;
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++) {
        require(rc_known_fault_has_case(fault) || rc_known_fault_is_replayable(fault),
                "nothing plants %s", fault->name);
        faults += rc_known_fault_has_case(fault);
    }
    for (const rc_fixture_file *file = rc_fixture_files; file->name; file++)
        cases += file->folder == RC_FIXTURES_FAULTS;
    assert_int_equal(faults, cases);
    assert_int_equal(faults, RC_COUNT(expected));
}

static rc_peer_catches peers_on(const rc_planted *fault, const char *keys) {
    rc_pool pool = {0};
    rc_error err;
    const rc_case c = case_of_keys(keys, &pool);
    const rc_implementation implementation = rc_planted_implementation(fault);
    rc_peer_catches catches;
    require_ok(rc_peer_rules_apply(&c, &implementation, false, &catches, &err));
    rc_pool_free(&pool);
    return catches;
}

/* Or the table of what they catch would be of our mistakes, and not of their rules. */
TEST(the_peers_rules_pass_a_right_ring_and_fail_a_large_fault) {
    static const char *const cases[] = {"{\"lengths\": [599]}",
                                        "{\"lengths\": [600], \"dtype\": \"fp16\"}",
                                        "{\"lengths\": [600], \"heads\": 4, \"kv_heads\": 2}"};
    for (int i = 0; i < RC_COUNT(cases); i++) {
        rc_peer_catches right = peers_on(&(rc_planted){0}, cases[i]);
        assert_false(right.transformer_engine || right.flash_attention);
    }
    rc_peer_catches wrong = peers_on(planted_named("other-layout"), cases[0]);
    assert_true(wrong.transformer_engine && wrong.flash_attention);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_is_caught_and_explained),
        cmocka_unit_test(faults_and_their_cases_match_one_to_one),
        cmocka_unit_test(the_peers_rules_pass_a_right_ring_and_fail_a_large_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
