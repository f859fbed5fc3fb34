#include "conformance/protocol/emit.h"
#include "conformance/suite/trial.h"
#include "tools/fuzzers/fuzzer.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    rc_pool pool = {0};
    rc_manifest manifest;
    const char *path = fuzzer_write(RC_MANIFEST_FILE, data, size);
    bool read = fuzzer_accepts(rc_manifest_read(".", &pool, &manifest, &err), &err, path);
    for (int64_t i = 0; read && i < manifest.count; i++) {
        const rc_entry *entry = &manifest.entries[i];
        if (entry->skip)
            continue;
        int runs = rc_rules_runs(&manifest.rules, &entry->c);
        assert(runs > 0 && runs <= RC_MAX_RUNS && rc_judging_bytes(&entry->c) >= 0);
        assert(!strpbrk(rc_run_folder(&manifest, "", entry, runs - 1).text + 1, "/."));
    }
    assert(!read || rc_emit_bytes(&manifest, 0) >= 0);
    rc_pool_free(&pool);
    return 0;
}
