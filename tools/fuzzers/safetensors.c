#include "conformance/io/safetensors.h"
#include "tools/fuzzers/fuzzer.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    rc_safetensors file;
    rc_pool pool = {0};
    rc_status status = rc_safetensors_open(fuzzer_write("tensors", data, size), &file, &err);
    json_t *entries = fuzzer_accepts(status, &err, NULL) ? file.header : NULL, *entry;
    const char *name;
    json_object_foreach(entries, name, entry) {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        const rc_stored_tensor tensor = rc_safetensors_find(&file, name);
        assert(tensor.type && file.data_start + tensor.end <= (int64_t)size);
        double *values;
        status = rc_safetensors_load(&file, &tensor, &pool, &values, &err);
        assert(status == RC_OK || !rc_stored_is_float(&tensor));
    }
    rc_safetensors_close(&file);
    rc_pool_free(&pool);
    return 0;
}
