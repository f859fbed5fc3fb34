#include "conformance/faults/planted.h"

#include "reference/cpu/backend.h"

static rc_status run_planted(const rc_implementation *self, const rc_plan *plan,
                             const rc_tensors *shards, rc_error *err) {
    const rc_planted *fault = self->context;
    rc_implementation inner = rc_implementation_ring(self->backend);
    inner.context = fault->context;
    return (fault->run ? fault->run : inner.run)(&inner, plan, shards, err);
}

static void amend(const rc_implementation *self, const rc_run *run, rc_tensors *shards) {
    const rc_planted *fault = self->context;
    if (fault->damage)
        fault->damage(run, shards);
    for (int64_t rank = 0; rank < run->problem->c.ranks; rank++)
        shards[rank].data[RC_LSE] = NULL;
}

rc_implementation rc_planted_implementation(const rc_planted *fault) {
    return (rc_implementation){run_planted, &rc_backend_cpu, fault, .amend = amend};
}

void rc_planted_judge_with_sums(const rc_planted *fault, const rc_case *c, bool wide_sums,
                                rc_result *result) {
    const rc_implementation implementation = rc_planted_implementation(fault);
    rc_trials trials = {.rules = {.forward_only = fault->forward_only,
                                  .narrow_sums = !wide_sums,
                                  .narrow_scaling = true}};
    rc_trials_run(&trials, c, &implementation, result);
    rc_trials_free(&trials);
}
