#include "conformance/files/user_tensors.h"
#include "reference/integer.h"
#include "tools/fuzzers/fuzzer.h"

static void read_with(const char *path, const char *flags) {
    rc_error err;
    rc_pool pool = {0};
    rc_user_tensors user;
    json_t *keys = json_loads(flags, 0, NULL);
    if (fuzzer_accepts(rc_user_tensors_read(path, keys, &pool, &user, &err), &err, path)) {
        assert(rc_case_check(&user.c, &err) == RC_OK);
        assert(user.packed.rows <= user.batch.samples * user.batch.length);
        assert(user.packed.key_rows <= user.key_batch.samples * user.key_batch.length);
        fuzzer_accepts(rc_user_tensors_read_results(path, true, &user, &err), &err, path);
        if (user.packed.data[RC_LSE] && !user.packed.data[RC_DOUT])
            assert(rc_user_tensors_write("/dev/null", &user, &err) == RC_OK);
    }
    json_decref(keys);
    rc_pool_free(&pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const flags[] = {"{}", "{\"lengths\": [2, 3]}", "{\"kv_lengths\": [3]}"};
    const char *path = fuzzer_write("inputs", data, size);
    for (int i = 0; i < RC_COUNT(flags); i++)
        read_with(path, flags[i]);
    return 0;
}
