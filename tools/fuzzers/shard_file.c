#include "conformance/protocol/shard_file.h"
#include "conformance/protocol/own_layout.h"
#include "tools/fuzzers/fuzzer.h"

static void read_results(const rc_case *c, const rc_layout *layout, rc_pool *pool) {
    rc_error err;
    rc_tensors results;
    rc_status status = rc_shard_read_results(".", c, layout, 0, false, pool, &results, &err);
    if (fuzzer_accepts(status, &err, "out.0.safetensors"))
        assert(results.data[RC_OUT] && results.data[RC_DV] && results.data[RC_DSINKS] &&
               results.rows >= rc_case_tokens(c));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    rc_pool pool = {0};
    rc_layout layout;
    rc_case c = fuzzer_case();
    rc_layout_make(&c, &pool, &layout, &err);
    const rc_tensors shard = rc_tensors_alloc(&c, rc_tensors_of_rank(&layout, 0, c.dtype), &pool);
    const char *path = fuzzer_write("in.0.safetensors", data, size);
    fuzzer_accepts(rc_shard_read_inputs(".", &c, 0, &shard, &err), &err, path);

    fuzzer_write("out.0.safetensors", data, size);
    read_results(&c, &layout, &pool);
    c.layout = RC_OWN;
    if (fuzzer_accepts(rc_own_layout_read(".", &c, &pool, &layout, &err), &err, NULL))
        read_results(&c, &layout, &pool);
    rc_pool_free(&pool);
    return 0;
}
