#include "conformance/formats/user/tensors.h"
#include "reference/base/integer.h"
#include "tools/fuzzers/fuzzer.h"

static void check_side(const rc_sequences *s, int64_t rows) {
    int64_t tokens = 0;
    for (int64_t sample = 0; sample < s->samples; sample++)
        tokens += rc_sequences_in_sample(s, sample);
    assert(tokens == rows && rc_sequences_total(s) == rows);
}

static void read_with(rc_user_request request, const char *keys) {
    rc_error err;
    rc_pool pool = {0};
    rc_user_tensors user;
    request.keys = json_loads(keys, 0, NULL);
    if (fuzzer_accepts(rc_user_tensors_read(&request, &pool, &user, &err), &err, request.in)) {
        assert(rc_case_check(&user.c, &err) == RC_OK);
        check_side(&user.queries, user.packed.rows);
        check_side(&user.keys, user.packed.key_rows);
        if (!request.got)
            assert(rc_user_tensors_write("/dev/null", &user, &err) == RC_OK);
    }
    json_decref(request.keys);
    rc_pool_free(&pool);
}

/* The seeds are a runner's inputs. Other roles for their tensors reach the other readers. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const keys[] = {"{}", "{\"lengths\": [2, 3]}", "{\"kv_lengths\": [3]}",
                                       "{\"heads\": 2}"};
    const char *path = fuzzer_write("inputs", data, size);
    const rc_user_request requests[] = {
        {path, .axes = "bhsd"},
        {path, .axes = "sbhd"},
        {path, path, .names = "out=dout", .forward_only = true},
        {path, .ignore = "cu_seqlens,token"},
        {path, .names = "segment_ids=position", .ignore = "cu_seqlens,token"},
        {path, .names = "seqlens=cu_seqlens,segment_ids=token"},
        {path, .names = "cu_seqlens_padded=cu_seqlens,seqlens=position"},
    };
    for (int i = 0; i < RC_COUNT(keys); i++)
        read_with((rc_user_request){.in = path}, keys[i]);
    for (int i = 0; i < RC_COUNT(requests); i++)
        read_with(requests[i], keys[0]);
    return 0;
}
