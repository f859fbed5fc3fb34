#include "conformance/formats/case_json.h"
#include "conformance/suite/suite.h"
#include "tools/fuzzers/fuzzer.h"

static void require_round_trip(const rc_case *c, rc_pool *pool) {
    json_t *keys = rc_case_to_json(c);
    rc_error err;
    rc_case again;
    assert(rc_case_from_json(keys, pool, &again, &err) == RC_OK);
    assert(rc_case_hash(&again) == rc_case_hash(c) && again.seed == c->seed);
    json_decref(keys);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    rc_pool pool = {0};
    rc_suite suite;
    const char *path = fuzzer_write("./mine.json", data, size);
    const rc_selection selection = {.patterns = &path, .pattern_count = 1};
    if (fuzzer_accepts(rc_suite_select(&selection, &pool, &suite, &err), &err, path))
        require_round_trip(&suite.entries->c, &pool);
    rc_pool_free(&pool);
    return 0;
}
