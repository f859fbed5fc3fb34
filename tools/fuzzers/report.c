#include "conformance/replay/repro.h"
#include "tools/fuzzers/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rc_error err;
    rc_pool pool = {0};
    rc_field_report report;
    const char *path = fuzzer_write("report.json", data, size);
    if (fuzzer_accepts(rc_field_report_read(path, &pool, &report, &err), &err, path)) {
        assert(report.cases.count > 0 && report.right.count > 0);
        fuzzer_accepts(rc_repro_check(&report, &err), &err, path);
    }
    rc_pool_free(&pool);
    return 0;
}
