/* Under masks with holes, one wrong pair is still named, and so is a key that was misread. */
#include "conformance/faults/pair.h"
#include "conformance/suite/suite.h"
#include "conformance/tests/faulty.h"
#include "reference/tests/random.h"

#include <inttypes.h>

static rc_case fixture_named(const char *name, rc_pool *pool) {
    rc_suite suite;
    rc_error err;
    require_ok(rc_suite_select(&(rc_selection){0}, pool, &suite, &err));
    const rc_entry *entry = suite.entries;
    while (strcmp(entry->name, name) != 0)
        require(++entry < suite.entries + suite.count, "no fixture %s", name);
    return entry->c;
}

static int64_t token_on(test_random *random, const rc_shard *shard) {
    return shard->token[random_between(random, 0, shard->rows - 1)];
}

/* A hidden key is on the rank of a visible one, so that the ring computes their block. */
static bool pick_pair(test_random *random, const rc_problem *p, rc_pair *pair) {
    const rc_shard *source = &p->layout.key_shards[random_between(random, 0, p->c.ranks - 1)];
    int64_t seen = token_on(random, source);
    pair->head = random_between(random, 0, p->c.heads - 1);
    pair->query = random_between(random, 0, p->mask.queries - 1);
    pair->key = token_on(random, source);
    return seen != RC_PADDING && pair->key != RC_PADDING &&
           rc_mask_keys(&p->mask, pair->head, pair->query)->count > 4 * p->c.ranks &&
           rc_mask_sees(&p->mask, pair->head, pair->query, seen) &&
           rc_mask_sees(&p->mask, pair->head, pair->query, pair->key) == (pair->sign < 0);
}

TEST(one_missing_or_extra_pair_is_named_in_every_tensor_of_every_model_s_mask) {
    static const char *const names[] = {
        "llama4-chunks",      "gemma3-images",      "block-causal-video",
        "sink-tokens-window", "shared-prefix-tree", "block-diffusion",
        "sliding-tiles",      "mask-per-head",      "top-k-list"};
    static const rc_tensor hit[] = {RC_OUT, RC_DQ, RC_DK, RC_DV};
    for (int i = 0; i < RC_COUNT(names); i++)
        for (int trial = 0; trial < 2 * RC_COUNT(hit); trial++) {
            rc_pool pool = {0};
            test_random random = random_from(100 * i + trial);
            const rc_case c = fixture_named(names[i], &pool);
            const rc_problem problem = compiled(&c, &pool);
            rc_pair pair = {.sign = trial % 2 ? 1 : -1, .hit = hit[trial / 2]};
            while (!pick_pair(&random, &problem, &pair))
                continue;
            rc_result result;
            rc_planted_judge(&(rc_planted){.run = rc_fault_pair, .context = &pair}, &c, &result);
            rc_error query, key;
            rc_error_set(&query, "token %" PRId64 " (rank", pair.query);
            rc_error_set(&key, "%s key %" PRId64 " (rank", pair.sign < 0 ? "misses" : "sees",
                         pair.key);
            require(!result.figures[pair.hit].passed && !*result.cause &&
                        strstr(result.message, query.message) &&
                        strstr(result.message, key.message),
                    "%s: %s %s:\n%s", names[i], query.message, key.message, result.message);
            rc_pool_free(&pool);
        }
}

#define TREE(...)                                                                                  \
    "\"slices\": [{\"q\": [0, 250], \"k\": [0, 250], \"type\": \"causal\"}, " #__VA_ARGS__ "]"
#define BRANCH                                                                                     \
    TREE({"q" : [ 250, 400 ], "k" : [ 0, 90 ], "type" : "full"},                                   \
         {"q" : [ 250, 400 ], "k" : [ 250, 400 ], "type" : "causal"})

TEST(each_key_that_is_ignored_or_off_by_one_is_named_on_every_layout) {
    static const struct {
        const char *keys, *runs, *cause;
    } mistakes[] = {
        {"\"chunk_size\": 96", "\"chunk_size\": 0", "chunk_size is ignored"},
        {"\"chunk_size\": 96", "\"chunk_size\": 97",
         "chunk_size is off by one: the result is that of 97"},
        {"\"causal_block\": 48", "\"causal_block\": 1", "causal_block is ignored"},
        {"\"causal_block\": 48", "\"causal_block\": 47",
         "causal_block is off by one: the result is that of 47"},
        {"\"window\": [60, 0], \"sink_tokens\": 4", "\"sink_tokens\": 0", "sink_tokens is ignored"},
        {"\"window\": [60, 0], \"sink_tokens\": 4", "\"sink_tokens\": 5",
         "sink_tokens is off by one"},
        {"\"top_k\": 40", "\"top_k\": 0", "top_k is ignored"},
        {BRANCH ", \"causal\": true", "\"slices\": null", "slices is ignored"},
        {BRANCH, "\"slices\": null, \"causal\": false", "slices is ignored"},
    };
    for (int i = 0; i < RC_COUNT(mistakes); i++)
        for (rc_layout_type layout = 0; layout < RC_LAYOUTS; layout++) {
            rc_pool pool = {0};
            rc_result result;
            char keys[512], runs[128];
            snprintf(keys, sizeof keys, "{\"lengths\": [400], %s}", mistakes[i].keys);
            snprintf(runs, sizeof runs, "{%s}", mistakes[i].runs);
            rc_case c = case_of_keys(keys, &pool);
            c.layout = layout;
            rc_planted_judge(&(rc_planted){.run = rc_fault_other_case, .context = runs}, &c,
                             &result);
            require(strstr(result.cause, mistakes[i].cause), "%s: %s", keys, result.message);
            rc_pool_free(&pool);
        }
}

TEST(documents_are_said_to_leak_only_if_a_pair_crosses_them) {
    rc_pool pool = {0};
    rc_result result;
    const rc_case c = case_of_keys(
        "{\"lengths\": [160, 240], \"scope\": \"stream\", \"window\": [30, 0], \"sink_tokens\": 4, "
        "\"slices\": [{\"q\": [0, 160], \"k\": [0, 160], \"type\": \"causal\"}, {\"q\": [160, "
        "400], \"k\": [160, 400], \"type\": \"causal\"}]}",
        &pool);
    rc_planted_judge(&(rc_planted){.run = rc_fault_other_case, .context = "{\"lengths\": [400]}"},
                     &c, &result);
    require(strstr(result.cause, "counted from the start of the stream"), "%s", result.message);
    assert_false(result.figures[RC_LSE].passed); /* none was returned, so it clears nothing */
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_missing_or_extra_pair_is_named_in_every_tensor_of_every_model_s_mask),
        cmocka_unit_test(each_key_that_is_ignored_or_off_by_one_is_named_on_every_layout),
        cmocka_unit_test(documents_are_said_to_leak_only_if_a_pair_crosses_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
