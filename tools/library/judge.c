#include "conformance/suite/comparison.h"
#include "conformance/suite/trial.h"
#include "reference/exact/attention.h"
#include "tools/library/boundary.h"

#include <assert.h>
#include <stdio.h>

static_assert((int)RINGCHECK_VERDICT_INCONCLUSIVE == (int)RC_VERDICT_INCONCLUSIVE,
              "the verdicts are in one order");

static rc_status take_rules(unsigned given, rc_rules *rules, rc_error *err) {
    if (given >= 2 * RINGCHECK_TF32_SCORES)
        return RC_FAIL(err, RC_INVALID, "rules is %u, which has a flag that this release lacks",
                       given);
    if (given & RINGCHECK_INPUT_SCORES && given & RINGCHECK_TF32_SCORES)
        return RC_FAIL(err, RC_INVALID,
                       "rules has RINGCHECK_INPUT_SCORES and RINGCHECK_TF32_SCORES; give one");
    *rules = (rc_rules){.forward_only = given & RINGCHECK_FORWARD_ONLY,
                        .narrow_sums = !(given & RINGCHECK_FP32_SUMS),
                        .narrow_scaling = !(given & RINGCHECK_WIDE_SCORES),
                        .scores = given & RINGCHECK_INPUT_SCORES  ? RC_SCORES_INPUT
                                  : given & RINGCHECK_TF32_SCORES ? RC_SCORES_TF32
                                                                  : RC_SCORES_WIDE};
    return RC_OK;
}

static void show_result(const rc_result *judged, ringcheck_result *result) {
    result->verdict = (ringcheck_verdict)judged->verdict;
    result->margin = rc_result_margin(judged);
    snprintf(result->message, sizeof result->message, "%s", judged->message);
}

typedef struct {
    ringcheck_attention attention;
    void *context;
} callback;

static rc_verdict ask_caller(const rc_subject *self, const rc_run *run, rc_answer *answer,
                             rc_error *why) {
    const callback *caller = self->context;
    int ranks = (int)run->problem->c.ranks;
    rc_tensors *shards = rc_inputs_of_run(run, &run->problem->layout, true);
    ringcheck_tensors *shown = rc_pool_alloc(run->pool, ranks, sizeof *shown);
    if (!shards || !shown)
        return rc_verdict_of(RC_OUT_OF_MEMORY(why));
    for (int rank = 0; rank < ranks; rank++)
        shown[rank] = rc_api_show_tensors(&shards[rank]);
    ringcheck_error reason = {"the attention gave no reason"};
    ringcheck_status status = caller->attention(caller->context, shown, ranks, &reason);
    rc_error_set(why, "%.*s", (int)sizeof reason.message - 1, reason.message);
    for (int rank = 0; rank < ranks; rank++)
        if (!shown[rank].lse)
            shards[rank].data[RC_LSE] = NULL;
    answer->results = shards;
    return status == RINGCHECK_OK            ? RC_VERDICT_PASS
           : status == RINGCHECK_UNAVAILABLE ? RC_VERDICT_REFUSED
           : status == RINGCHECK_TIMEOUT     ? RC_VERDICT_HANG
                                             : RC_VERDICT_CRASH;
}

static rc_status verify(const ringcheck_case *c, unsigned rules, ringcheck_attention attention,
                        void *context, ringcheck_result *result, rc_error *err) {
    RC_API_NEEDS(result);
    *result = (ringcheck_result){0};
    RC_API_NEEDS(c);
    RC_API_NEEDS(attention);
    rc_trials trials = {0};
    RC_TRY(take_rules(rules, &trials.rules, err));
    if (c->c.layout == RC_OWN)
        return RC_FAIL(err, RC_INVALID, "layout own needs a runner; name the layout of the shards");
    rc_result judged;
    rc_trials_judge(&trials, &c->c, &(rc_subject){ask_caller, &(callback){attention, context}},
                    &judged);
    rc_trials_free(&trials);
    show_result(&judged, result);
    return RC_OK;
}

ringcheck_status ringcheck_verify(const ringcheck_case *c, unsigned rules,
                                  ringcheck_attention attention, void *context,
                                  ringcheck_result *result, ringcheck_error *error) {
    rc_error err;
    return rc_api_return(verify(c, rules, attention, context, result, &err), &err, error);
}

static rc_status widen(const rc_case *c, rc_tensors *t, rc_pool *pool, rc_error *err) {
    const rc_tensors given = *t;
    t->dtype = RC_FP64;
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++) {
        if (!given.data[tensor] || rc_tensor_dtype(&given, tensor) == RC_FP64)
            continue;
        t->data[tensor] = rc_pool_alloc(pool, 1, rc_tensor_bytes(c, t, tensor));
        if (!t->data[tensor])
            return RC_OUT_OF_MEMORY(err);
        rc_tensor_convert(c, t, &given, tensor);
    }
    return RC_OK;
}

static rc_status compare(const ringcheck_case *c, unsigned rules, const ringcheck_tensors *whole,
                         rc_pool *pool, ringcheck_result *result, rc_error *err) {
    RC_API_NEEDS(result);
    *result = (ringcheck_result){0};
    RC_API_NEEDS(c);
    RC_API_NEEDS(whole);
    rc_comparison given = {.c = &c->c, .tensors = rc_tensors_whole(&c->c, RC_FP64)};
    RC_TRY(take_rules(rules, &given.rules, err));
    unsigned needed =
        (given.rules.forward_only ? RC_API_FORWARD : RC_API_ALL) & ~(whole->lse ? 0U : RC_API_LSE);
    RC_TRY(rc_api_take_tensors(&c->c, whole, needed, &given.tensors, err));
    RC_TRY(widen(&c->c, &given.tensors, pool, err));
    RC_TRY(rc_exact_check_inputs(&c->c, &given.tensors, err));
    rc_result judged;
    RC_TRY(rc_compare(&given, &judged, err));
    show_result(&judged, result);
    return RC_OK;
}

ringcheck_status ringcheck_compare(const ringcheck_case *c, unsigned rules,
                                   const ringcheck_tensors *whole, ringcheck_result *result,
                                   ringcheck_error *error) {
    rc_error err;
    rc_pool pool = {0};
    rc_status status = compare(c, rules, whole, &pool, result, &err);
    rc_pool_free(&pool);
    return rc_api_return(status, &err, error);
}
