#include "conformance/files/result_json.h"

#include "conformance/files/case_json.h"
#include "conformance/files/text.h"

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
                     "wrong_padding_rows", (json_int_t)f->dirty_rows, "rms", number(f->means.rms),
                     "rms_bound", number(f->means.rms_bound), "bias", number(f->means.bias),
                     "bias_bound", number(f->means.bias_bound), "slope", number(f->means.slope));
}

json_t *rc_result_to_json(const rc_result_label *label, const rc_result *result) {
    json_t *tensors = json_object();
    for (rc_tensor t = RC_OUT; t < RC_ALL_TENSORS; t++)
        if (result->figures[t].judged)
            json_object_set_new(tensors, rc_tensor_names[t], figures_to_json(&result->figures[t]));
    return json_pack("{so ss so so sf ss so so so sI}", "name", rc_text_to_json(label->name),
                     "verdict", rc_verdict_names[result->verdict], "message",
                     rc_text_to_json(result->message), "cause",
                     *result->cause ? rc_text_to_json(result->cause) : json_null(), "seconds",
                     label->seconds, "backend", label->backend, "rerun",
                     rc_text_to_json(label->rerun), "case", rc_case_to_json(label->c), "tensors",
                     tensors, "sampled_tokens", (json_int_t)result->sampled_tokens);
}
