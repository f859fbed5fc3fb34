/* Causes in a type that has too few bits. */
#include "conformance/diagnosis/hypothesis_test.h"

#include <math.h>

static rc_what_if right(const rc_contest *contest) {
    rc_what_if w = rc_what_if_right(contest->sample->evidence);
    w.saved = contest->sample->tensor == RC_DQ ? RC_FROM_FAULTY_FORWARD : RC_FROM_TRUTH;
    return w;
}

/* The product is rounded and then the score, or the score alone; or q carries the scale. */
static void enter_rounded_scores(rc_contest *contest, rc_dtype type) {
    const rc_case *c = contest->sample->evidence->c;
    for (int way = 0; way < 3; way++) {
        rc_what_if w = right(contest);
        w.score_type = type;
        w.rounds_product = way == 0;
        w.q_factor = way == 2 ? c->scale : 1;
        w.operands[RC_Q] = way == 2 ? rc_rounding_to(c->dtype) : RC_UNROUNDED;
        rc_contest_enter(contest, &w, "precision: scores were rounded to 16 bits (%s)%s",
                         rc_dtype_names[type],
                         type == c->dtype ? "; if that is by design, give --scores input" : "");
    }
}

static rc_what_if with_operands(const rc_contest *contest, rc_rounding rounding) {
    rc_what_if w = right(contest);
    for (rc_tensor t = RC_Q; t < RC_OUT; t++)
        w.operands[t] = rounding;
    return w;
}

static void enter_tf32(rc_contest *contest) {
    const rc_case *c = contest->sample->evidence->c;
    const double factors[] = {1, c->scale, c->scale * M_LOG2E};
    for (int way = 0; way < 4 * RC_COUNT(factors); way++) {
        rc_what_if w = with_operands(contest, way % 2 ? RC_TF32_TRUNCATED : RC_TF32_ROUNDED);
        w.q_factor = factors[way / 4];
        if (way / 2 % 2)
            w.operands[RC_V] = w.operands[RC_DOUT] = RC_UNROUNDED;
        rc_contest_enter(contest, &w,
                         "precision: products have 11 significant bits, as in TF32; if that is by "
                         "design, give --scores tf32");
    }
}

void rc_contest_precision(rc_contest *contest) {
    const rc_evidence *e = contest->sample->evidence;
    rc_dtype dtype = e->c->dtype;
    contest->family =
        (rc_hypothesis_family){RC_ON(RC_NORMAL) | RC_ON(RC_PEAKED) | RC_ON(RC_GIVEN),
                               RC_ON(RC_NORMAL) | RC_ON(RC_PEAKED), .approximate = true};
    for (rc_dtype type = RC_BF16; type <= RC_FP16; type++)
        if (e->truth->rules.scores != RC_SCORES_INPUT || type != dtype)
            enter_rounded_scores(contest, type);
    if (dtype == RC_FP32 && e->truth->rules.scores != RC_SCORES_TF32)
        enter_tf32(contest);
    for (rc_dtype type = RC_BF16; type < dtype; type += 2) {
        const rc_what_if w = with_operands(contest, rc_rounding_to(type));
        rc_contest_enter(contest, &w, "precision: the inputs were rounded to %s",
                         rc_dtype_names[type]);
    }
}
