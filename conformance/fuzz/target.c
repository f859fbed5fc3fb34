#include "conformance/fuzz/target.h"

#include "conformance/protocol/verify.h"

#include <omp.h>

static rc_status judge_ring(const rc_target *target, const rc_entry *entry,
                            const rc_observer *observer, rc_error *err) {
    double start = omp_get_wtime();
    rc_trials trials = {.rules = target->rules};
    rc_result result;
    observer->progress(observer->context, "running", entry);
    rc_trials_run(&trials, &entry->c, target->ring, &result);
    rc_trials_free(&trials);
    return observer->result(observer->context, entry, &result, omp_get_wtime() - start, err);
}

rc_status rc_target_judge(rc_target *target, const rc_suite *cases, const rc_observer *observer,
                          rc_error *err) {
    if (target->ring) {
        for (int64_t i = 0; i < cases->count; i++)
            RC_TRY(judge_ring(target, &cases->entries[i], observer, err));
        return RC_OK;
    }
    rc_pool pool = {0};
    const rc_manifest manifest = rc_manifest_make(cases, target->rules, &pool);
    rc_status status = rc_verify(&manifest, target->runner, NULL, observer, &target->gave_up, err);
    rc_pool_free(&pool);
    return status;
}
