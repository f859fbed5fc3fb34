#include "conformance/faults/seams.h"

#include "conformance/formats/case_json.h"

rc_status rc_fault_changed_plan(const rc_implementation *self, const rc_plan *plan,
                                const rc_tensors *shards, rc_error *err) {
    const rc_plan_change *change = self->context;
    const rc_implementation ring = rc_implementation_ring(self->backend);
    rc_pool pool = {0};
    rc_plan faulty = *plan;
    rc_status status = change->apply(&faulty, change->context, &pool, err);
    if (status == RC_OK)
        status = rc_plan_route(&faulty, &pool, err);
    if (status == RC_OK)
        status = ring.run(&ring, &faulty, shards, err);
    rc_pool_free(&pool);
    return status;
}

static rc_status take_mask(rc_plan *plan, const void *mask, rc_pool *pool, rc_error *err) {
    (void)pool, (void)err;
    plan->mask = *(const rc_mask *)mask;
    return RC_OK;
}

rc_status rc_fault_other_mask(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    const rc_implementation changed = {.backend = self->backend,
                                       .context = &(rc_plan_change){take_mask, self->context}};
    return rc_fault_changed_plan(&changed, plan, shards, err);
}

rc_status rc_fault_case_with(json_t *base, const char *keys, rc_pool *pool, rc_case *c,
                             rc_error *err) {
    json_object_update_new(base, json_loads(keys, 0, NULL));
    rc_status status = rc_case_from_json(base, pool, c, err);
    json_decref(base);
    return status;
}

static rc_status take_keys(rc_plan *plan, const void *keys, rc_pool *pool, rc_error *err) {
    rc_case other;
    RC_TRY(rc_fault_case_with(rc_case_to_json(&plan->c), keys, pool, &other, err));
    return rc_plan_make(&other, pool, plan, err);
}

rc_status rc_fault_other_case(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    const rc_implementation changed = {.backend = self->backend,
                                       .context = &(rc_plan_change){take_keys, self->context}};
    return rc_fault_changed_plan(&changed, plan, shards, err);
}
