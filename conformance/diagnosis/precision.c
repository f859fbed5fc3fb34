/* Causes in a type that has too few bits. */
#include "conformance/diagnosis/hypothesis_test.h"

#include <math.h>

static rc_hypothesis right(const rc_hypothesis_test *test) {
    rc_hypothesis h = rc_hypothesis_right(test->sample->evidence);
    h.saved = test->sample->tensor == RC_DQ ? RC_FROM_FAULTY_FORWARD : RC_FROM_TRUTH;
    return h;
}

/* The product is rounded and then the score, or the score alone; or q carries the scale. */
static void enter_rounded_scores(rc_hypothesis_test *test, rc_dtype type) {
    const rc_case *c = test->sample->evidence->c;
    for (int way = 0; way < 3; way++) {
        rc_hypothesis h = right(test);
        h.score_type = type;
        h.rounds_product = way == 0;
        h.q_factor = way == 2 ? c->scale : 1;
        h.operands[RC_Q] = way == 2 ? rc_rounding_to(c->dtype) : RC_UNROUNDED;
        rc_hypothesis_try(test, &h, "precision: scores were rounded to 16 bits (%s)%s",
                          rc_dtype_names[type],
                          type == c->dtype ? "; if that is by design, give --scores input" : "");
    }
}

static rc_hypothesis with_operands(const rc_hypothesis_test *test, rc_rounding rounding) {
    rc_hypothesis h = right(test);
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++)
        h.operands[t] = rounding;
    return h;
}

static void enter_tf32(rc_hypothesis_test *test) {
    const rc_case *c = test->sample->evidence->c;
    const double factors[] = {1, c->scale, c->scale * M_LOG2E};
    for (int way = 0; way < 4 * RC_COUNT(factors); way++) {
        rc_hypothesis h = with_operands(test, way % 2 ? RC_TF32_TRUNCATED : RC_TF32_ROUNDED);
        h.q_factor = factors[way / 4];
        if (way / 2 % 2)
            h.operands[RC_V] = h.operands[RC_DOUT] = RC_UNROUNDED;
        rc_hypothesis_try(test, &h,
                          "precision: products have 11 significant bits, as in TF32; if that is by "
                          "design, give --scores tf32");
    }
}

void rc_hypothesis_try_precision(rc_hypothesis_test *test) {
    const rc_evidence *e = test->sample->evidence;
    rc_dtype dtype = e->c->dtype;
    test->family = (rc_hypothesis_family){RC_ON(RC_NORMAL) | RC_ON(RC_PEAKED) | RC_ON(RC_GIVEN),
                                          RC_ON(RC_NORMAL) | RC_ON(RC_PEAKED), .approximate = true};
    for (rc_dtype type = RC_BF16; type <= RC_FP16; type++)
        if (e->truth->rules.scores != RC_SCORES_INPUT || type != dtype)
            enter_rounded_scores(test, type);
    if (dtype == RC_FP32 && e->truth->rules.scores != RC_SCORES_TF32)
        enter_tf32(test);
    for (rc_dtype type = RC_BF16; type < dtype; type += 2) {
        const rc_hypothesis h = with_operands(test, rc_rounding_to(type));
        rc_hypothesis_try(test, &h, "precision: the inputs were rounded to %s",
                          rc_dtype_names[type]);
    }
}
