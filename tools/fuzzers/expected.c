#include "conformance/results/expected.h"
#include "conformance/results/junit.h"
#include "tools/fuzzers/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    json_t *expected = NULL;
    const char *path = fuzzer_write("earlier.json", data, size);
    if (fuzzer_accepts(rc_expected_read(path, &expected, &err), &err, path)) {
        json_t *results = json_deep_copy(expected);
        assert(rc_expected_mark(expected, results) == 0);
        assert(rc_junit_write("/dev/null", "fuzz", results, "", &err) == RC_OK);
        json_decref(results);
    }
    json_decref(expected);
    return 0;
}
