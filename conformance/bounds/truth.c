#include "conformance/bounds/truth.h"

#include "conformance/bounds/models.h"
#include "conformance/inputs/probe.h"
#include "conformance/inputs/sampling.h"
#include "reference/exact/uniform.h"

static rc_tensor end_of_judged(rc_kind kind, const rc_rules *rules) {
    return rules->forward_only ? RC_DQ : rc_kind_is_dense(kind) ? RC_TENSORS : RC_ROW_RESULTS_END;
}

rc_status rc_truth_make(const rc_problem *problem, rc_kind kind, const rc_rules *rules,
                        const rc_tensors *whole, rc_pool *pool, rc_truth *truth, rc_error *err) {
    const rc_case *c = &problem->c;
    *truth = (rc_truth){.kind = kind, .rules = *rules, .exact = *whole};
    if (rc_kind_is_dense(kind) && kind != RC_GIVEN && rc_sampling_applies(c, &problem->mask))
        truth->sampled = rc_sampling_choose(problem, pool);
    rc_tensors_alloc_some(c, &truth->exact, RC_OUT, RC_TENSORS,
                          truth->sampled ? rc_pool_zeros : rc_pool_alloc, pool);
    for (rc_tensor t = RC_OUT; t < end_of_judged(kind, rules); t++)
        if (rc_tensor_is_used(c, t))
            truth->noise[t] = rc_pool_alloc(pool, rc_tensor_rows(whole, t) * rc_tensor_heads(c, t),
                                            sizeof(double));
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    if (rc_kind_is_dense(kind))
        return rc_noise_dense(problem, rules, truth, err);
    if (rc_kind_has_classes(kind))
        return rc_noise_classes(problem, rules, (rc_scatter){0}, truth, err);
    /* A pair adds the scale to dq or dk, and each rank's run about one pair, of either sign. */
    if (c->dtype == RC_FP16 && kind != RC_PROBE_OUT &&
        fabs(c->scale) * sqrt((double)(2 * c->ranks + 4)) > 0x1p15)
        return RC_FAIL(err, RC_INVALID, "a gradient could overflow fp16; lower scale");
    rc_exact_uniform(c, &problem->mask, &truth->exact, kind != RC_PROBE_DK, kind != RC_PROBE_DQ);
    rc_noise_probe(problem, rules, (rc_scatter){0}, truth);
    return RC_OK;
}

rc_status rc_truth_allow_for(const rc_problem *problem, const rc_rules *rules,
                             const rc_layout *theirs, rc_truth *truth, rc_error *err) {
    const rc_case *c = &problem->c;
    if (c->layout != RC_OWN || !(rc_kind_is_probe(truth->kind) || truth->kind == RC_GRADED))
        return RC_OK;
    rc_scatter scatter;
    RC_TRY(rc_noise_scatter(c, &problem->layout, theirs, &scatter, err));
    if (truth->kind == RC_GRADED)
        return rc_noise_classes(problem, rules, scatter, truth, err);
    rc_noise_probe(problem, rules, scatter, truth);
    return RC_OK;
}
