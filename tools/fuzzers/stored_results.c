#include "conformance/files/user_tensors.h"
#include "reference/integer.h"
#include "tools/fuzzers/fuzzer.h"

static void read_for(const char *path, rc_batch batch, bool forward_only) {
    rc_error err;
    rc_pool pool = {0};
    rc_user_tensors user = {fuzzer_case(), .padded = batch.samples > 1, .batch = batch,
                            .key_batch = batch};
    user.packed = rc_tensors_alloc(&user.c, rc_tensors_whole(&user.c, RC_FP64), &pool);
    if (fuzzer_accepts(rc_user_tensors_read_results(path, forward_only, &user, &err), &err, path))
        assert(user.packed.data[RC_OUT] && (forward_only || user.packed.data[RC_DV]));
    rc_pool_free(&pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const rc_batch batches[] = {
        {.samples = 1, .length = 6, .lengths = (int64_t[]){6}},
        {.samples = 2, .length = 3, .lengths = (int64_t[]){3, 3}},
        {.samples = 2, .length = 4, .lengths = (int64_t[]){2, 4}, .starts = (int64_t[]){2, 0}}};
    const char *path = fuzzer_write("results", data, size);
    for (int i = 0; i < RC_COUNT(batches); i++)
        read_for(path, batches[i], i > 0);
    return 0;
}
