#include "conformance/protocol/case_file.h"
#include "tools/fuzzers/fuzzer.h"

static void confirm(const char *path, rc_pool *pool) {
    rc_error err;
    rc_problem problem;
    rc_tensors inputs;
    const rc_case c = fuzzer_case();
    rc_problem_compile(&c, pool, &problem, &err);
    rc_inputs_make(&problem, RC_NORMAL, pool, &inputs, &err);
    const rc_run run = {&problem, RC_NORMAL, 0, &inputs, pool};
    fuzzer_accepts(rc_case_file_confirm(".", "case", &run, false, &err), &err, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    rc_pool pool = {0};
    rc_case c;
    const char *path = fuzzer_write(RC_CASE_FILE, data, size);
    if (fuzzer_accepts(rc_case_file_read(".", &pool, &c, &err), &err, NULL))
        assert(rc_case_check(&c, &err) == RC_OK && rc_ring_bytes(&c) >= 0);
    confirm(path, &pool);
    rc_pool_free(&pool);
    return 0;
}
