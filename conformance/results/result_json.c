#include "conformance/results/result_json.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "conformance/io/text.h"

#include <math.h>

/* JSON has no NaN or infinity. */
static json_t *number(double x) {
    return isfinite(x) ? json_real(x) : json_null();
}

static json_t *figures_to_json(const rc_figures *f) {
    const rc_place *worst = &f->worst;
    return json_pack("{sb sb so so ss sI sI sI sI sI so so so so so}", "passed", f->passed,
                     "has_signal", f->has_signal, "error", number(worst->error), "bound",
                     number(worst->bound), "kind", rc_kind_names[worst->kind], "rank",
                     (json_int_t)worst->rank, "token", (json_int_t)worst->token, "head",
                     (json_int_t)worst->head, "wrong_rows", (json_int_t)f->wrong_rows,
                     "wrong_padding_rows", (json_int_t)f->dirty_rows, "rms",
                     number(f->aggregate.rms), "rms_bound", number(f->aggregate.rms_bound), "bias",
                     number(f->aggregate.bias), "bias_bound", number(f->aggregate.bias_bound),
                     "slope", number(f->aggregate.slope));
}

static json_t *severities_to_json(const rc_severity severities[RC_KINDS]) {
    json_t *kinds = json_object();
    for (rc_kind kind = 0; kind < RC_KINDS; kind++) {
        const rc_severity *s = &severities[kind];
        if (s->judged)
            json_object_set_new(kinds, rc_kind_names[kind],
                                json_pack("{sb so so sI}", "passed", !s->failed, "worst",
                                          number(s->worst), "rms", number(s->rms), "wrong_rows",
                                          (json_int_t)s->wrong_rows));
    }
    return kinds;
}

static json_t *tensors_to_json(const rc_result *result) {
    json_t *tensors = json_object();
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++) {
        if (!result->figures[t].judged)
            continue;
        json_t *figures = figures_to_json(&result->figures[t]);
        if (!result->figures[t].passed && result->judged_runs > 0)
            json_object_set_new(figures, "kinds", severities_to_json(result->severities[t]));
        json_object_set_new(tensors, rc_tensor_table[t].name, figures);
    }
    return tensors;
}

json_t *rc_result_to_json(const rc_result_label *label, const rc_result *result) {
    json_t *item = json_pack(
        "{so ss so so sf ss so so so sI}", "name", rc_text_to_json(label->name), "verdict",
        rc_verdict_names[result->verdict], "message", rc_text_to_json(result->message), "cause",
        *result->cause ? rc_text_to_json(result->cause) : json_null(), "seconds", label->seconds,
        "backend", label->backend, "rerun", rc_text_to_json(label->rerun), "case",
        label->c ? rc_case_to_json(label->c) : json_null(), "tensors", tensors_to_json(result),
        "sampled_tokens", (json_int_t)result->sampled_tokens);
    if (result->judged_runs + result->unjudged_runs > 0)
        json_object_update_new(item, json_pack("{si si}", "judged_runs", result->judged_runs,
                                               "unjudged_runs", result->unjudged_runs));
    if (result->unreached)
        json_object_set_new(item, "reached", json_false());
    return item;
}

rc_verdict rc_result_verdict(const json_t *result) {
    return rc_json_choice(json_object_get(result, "verdict"), rc_verdict_names, RC_VERDICTS);
}

const char *rc_result_text(const json_t *result, const char *field) {
    const char *text = json_string_value(json_object_get(result, field));
    return text ? text : "";
}

bool rc_result_was_reached(const json_t *result) {
    return !json_is_false(json_object_get(result, "reached"));
}

bool rc_result_was_judged(const json_t *result) {
    rc_verdict verdict = rc_result_verdict(result);
    return (verdict == RC_VERDICT_PASS || rc_verdict_is_failure(verdict)) &&
           rc_result_was_reached(result);
}

bool rc_verdict_is_failure(rc_verdict verdict) {
    return verdict == RC_VERDICT_FAIL || verdict == RC_VERDICT_HANG || verdict == RC_VERDICT_CRASH;
}
