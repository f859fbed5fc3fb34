/* Causes that leave the mask right. */
#include "conformance/diagnosis/hypothesis_test.h"
#include "conformance/inputs/probe.h"

#include <inttypes.h>
#include <math.h>

enum {
    ROWS_PER_FITTED = 4,
    FITTING_ROUNDS = 8,
    FEWEST_ROWS_TO_FIT = 8,
    MOST_RANKS_AWAY = 64,
    FIRST_STEPS = 7
};

static rc_hypothesis right(const rc_hypothesis_test *test) {
    return rc_hypothesis_right(test->sample->evidence);
}

/* The multiple of (nudged - base) that best takes base to what the runner gave, over rows from all
 * parts of the sample. */
static double best_step(const rc_hypothesis_test *test, const rc_hypothesis *base,
                        const rc_hypothesis *nudged) {
    const rc_sample *s = test->sample;
    double along = 0, length2 = 0, from[RC_MAX_HEAD_DIM], to[RC_MAX_HEAD_DIM];
    for (int i = 0; i < s->count; i += base->sees ? ROWS_PER_FITTED : 1) {
        const rc_sampled_row *row = &s->rows[i];
        rc_hypothesis_row(base, s->evidence, s->tensor, &row->place, test->blocks, from);
        rc_hypothesis_row(nudged, s->evidence, s->tensor, &row->place, test->blocks, to);
        for (int64_t c = 0; c < rc_tensor_channels(s->evidence->c, s->tensor); c++) {
            if (isinf(from[c]))
                continue;
            double direction = (to[c] - from[c]) / row->place.bound;
            along += direction * (row->got[c] - from[c]) / row->place.bound;
            length2 += direction * direction;
        }
    }
    return along / length2;
}

/* NaN if it is so far off that it would have failed dv, or normal inputs, which pass. */
static double fit_scale(const rc_hypothesis_test *test, rc_hypothesis h) {
    const double nudge = 1e-4;
    double step = 1, scale = h.scale;
    for (int round = 0; round < FITTING_ROUNDS && fabs(step) > 1e-3 * fabs(log(h.scale / scale));
         round++) {
        rc_hypothesis nudged = h;
        nudged.scale *= exp(nudge);
        step = nudge * best_step(test, &h, &nudged);
        h.scale *= exp(fmax(fmin(step, 0.7), -0.7));
    }
    bool passed = test->dv_passed || test->passed & RC_ON(RC_NORMAL);
    return passed && fabs(h.scale / scale - 1) > 0.05 ? NAN : h.scale;
}

static void enter_fitted_scale(rc_hypothesis_test *test, rc_saved saved) {
    rc_hypothesis h = right(test);
    double scale = h.scale, values[RC_FITTED_VALUES];
    h.saved = saved;
    if (rc_hypothesis_wants_fit(test, values) && !rc_hypothesis_is_settled(test) &&
        test->sample->count >= FEWEST_ROWS_TO_FIT)
        values[0] = fit_scale(test, h);
    h.scale = values[0];
    rc_hypothesis_try_fitted(test, &h, values, "the scale is about %.5g, not %.5g: %.3g%% too %s",
                             h.scale, scale, 100 * fabs(h.scale / scale - 1),
                             h.scale / scale > 1 ? "high" : "low");
}

static void enter_scales(rc_hypothesis_test *test) {
    const rc_case *c = test->sample->evidence->c;
    const struct {
        double scale;
        const char *fault;
    } scales[] = {
        {1 / sqrt((double)c->head_dim), "scale is ignored, and the default 1/sqrt(head_dim) used"},
        {1, "scale is ignored, and none applied"},
        {1 / (double)c->head_dim, "the scale is 1/head_dim"},
        {c->scale * c->scale, "the scale is applied twice"},
        {c->scale / sqrt((double)c->head_dim), "the default scale is applied on top of the case's"},
        {c->scale * M_LOG2E, "the scale has a factor log2(e) that is meant for exp2"},
        {c->scale * M_LN2, "the scale lacks the factor log2(e) that exp2 needs"},
    };
    for (int i = 0; i < RC_COUNT(scales); i++) {
        rc_hypothesis h = right(test);
        bool is_new = true;
        h.scale = scales[i].scale;
        for (int j = 0; j < i; j++)
            is_new &= fabs(h.scale / scales[j].scale - 1) > 1e-6;
        rc_hypothesis_try(test, is_new ? &h : NULL,
                          "%s: the result is that of scale %.5g, not %.5g", scales[i].fault,
                          h.scale, c->scale);
    }
}

static void enter_head_maps(rc_hypothesis_test *test) {
    static const char *const faults[] = {
        [RC_HEADS_BY_MODULO] =
            "KV heads are mapped by modulo: query head h is paired with KV head h % kv_heads",
        [RC_HEADS_FIRST] = "every query head is paired with KV head 0",
        [RC_HEADS_NEXT] = "every query head is paired with the next KV head",
    };
    rc_hypothesis h = right(test);
    for (h.head_map = RC_HEADS_BY_MODULO; h.head_map <= RC_HEADS_NEXT; h.head_map++)
        rc_hypothesis_try(test, &h, "%s", faults[h.head_map]);
}

static void enter_softcap(rc_hypothesis_test *test) {
    rc_hypothesis h = right(test);
    h.flat_softcap = true;
    rc_hypothesis_try(test, &h, "the derivative of softcap, 1 - tanh^2, is left out");
    h.softcap = 0;
    rc_hypothesis_try(test, &h, "softcap is ignored");
    h = right(test);
    double cap = h.softcap;
    h.softcap = fabs(cap * h.scale);
    rc_hypothesis_try(test, &h,
                      "softcap is applied before the scale, so the cap acts as %.4g, not %.4g",
                      h.softcap, cap);
}

static void enter_sinks(rc_hypothesis_test *test) {
    rc_hypothesis h = right(test);
    h.sinks = 0;
    rc_hypothesis_try(test, &h, "sinks are ignored");
    h.sinks = (double)test->sample->evidence->c->ranks;
    rc_hypothesis_try(test, &h, "the sink is counted at every ring step, and not once");
}

static void enter_merge_bases(rc_hypothesis_test *test) {
    rc_hypothesis h = right(test);
    h.merge_power = M_LOG2E;
    rc_hypothesis_try(test, &h,
                      "each block's lse is in base 2, and the merge takes it for a natural log");
    h.merge_power = M_LN2;
    rc_hypothesis_try(test, &h,
                      "the merge takes each block's lse for base 2, and it is a natural log");
}

static void enter_saved_lse(rc_hypothesis_test *test) {
    static const struct {
        rc_misread by;
        const char *place;
    } misreads[] = {{{1, 0}, "next row"},
                    {{-1, 0}, "row before"},
                    {{0, 1}, "next head"},
                    {{0, -1}, "head before"}};
    for (int i = 0; i < RC_COUNT(misreads) - (test->sample->evidence->c->heads <= 2); i++) {
        rc_hypothesis h = right(test);
        h.lse_from = misreads[i].by;
        rc_hypothesis_try(test, &h, "lse is read from the %s", misreads[i].place);
        h = right(test);
        h.delta_from = misreads[i].by;
        rc_hypothesis_try(test, &h, "delta is read from the %s", misreads[i].place);
    }
    rc_hypothesis h = right(test);
    h.lse_factor = M_LOG2E;
    rc_hypothesis_try(test, &h, "lse is in base 2, and is taken for a natural log");
    h.lse_factor = M_LN2;
    rc_hypothesis_try(test, &h, "lse is taken for base 2, and is a natural log");
}

static void enter_rounded_lse(rc_hypothesis_test *test) {
    rc_hypothesis h = right(test);
    for (h.lse_type = RC_BF16; h.lse_type < rc_dtype_wide(test->sample->evidence->c->dtype);
         h.lse_type++)
        rc_hypothesis_try(test, &h, "lse is rounded to %s", rc_dtype_names[h.lse_type]);
}

static void enter_block_statistics(rc_hypothesis_test *test) {
    static const char *const faults[] = {
        [RC_DELTA_FROM_BLOCK] =
            "delta is taken per block, from that block's own out and not the merged one",
        [RC_DELTA_FROM_BLOCK_TERMS] =
            "delta is taken per block, as the sum of P dP over that block's keys alone",
        [RC_DELTA_LEFT_OUT] = "delta is left out",
        [RC_LSE_FROM_BLOCK] = "each block uses its own lse and not the merged one",
        [RC_BOTH_FROM_BLOCK] = "lse and delta are taken per block, and not from the merged result",
    };
    rc_hypothesis h = right(test);
    for (h.saved = RC_DELTA_FROM_BLOCK; h.saved <= RC_BOTH_FROM_BLOCK; h.saved++)
        rc_hypothesis_try(test, &h, "%s", faults[h.saved]);
}

static const char *meaning_of(const rc_sample *s, double factor) {
    const rc_case *c = s->evidence->c;
    bool lse = s->tensor == RC_LSE, scaled = s->tensor == RC_DQ || s->tensor == RC_DK;
    const struct {
        bool applies;
        double factor;
        const char *meaning;
    } known[] = {
        {lse, M_LOG2E, ": it is in base 2"},
        {scaled, 1 / c->scale, ": it lacks the scale"},
        {scaled, c->scale, ": it has the scale twice"},
        {s->tensor >= RC_DK, (double)c->kv_heads / (double)c->heads,
         ": one over the query heads that share it"},
        {!lse, (double)c->ranks, ": the number of ranks"},
        {!lse, 1 / (double)c->ranks, ": one over the number of ranks"},
    };
    for (int i = 0; i < RC_COUNT(known); i++)
        if (known[i].applies && known[i].factor != 1 && fabs(factor / known[i].factor - 1) < 0.005)
            return known[i].meaning;
    return "";
}

static void enter_factor(rc_hypothesis_test *test) {
    const rc_sample *s = test->sample;
    const char *name = rc_tensor_table[s->tensor].name;
    rc_hypothesis h = right(test);
    h.sees = NULL;
    rc_hypothesis zero = h;
    zero.factor = 0;
    double values[RC_FITTED_VALUES];
    rc_hypothesis_try(test, &zero, "%s is left at 0", name);
    /* By itself, one row can be any multiple of the truth, as when its lse is wrong. And a constant
     * factor is best found on inputs whose bounds are tight. */
    rc_kind kind = s->evidence->truth->kind;
    if (rc_hypothesis_wants_fit(test, values) && s->count >= FEWEST_ROWS_TO_FIT &&
        (kind == RC_NORMAL || kind == RC_GIVEN))
        values[0] = best_step(test, &zero, &h);
    h.factor = values[0];
    rc_hypothesis_try_fitted(test, &h, values, "%s is %.*g times the truth%s", name,
                             (int)fmin(fmax(2.5 - log10(fabs(h.factor - 1)), 3), 16), h.factor,
                             meaning_of(s, h.factor));
}

static void enter_zero_keys(rc_hypothesis_test *test) {
    static const rc_zero_keys ways[] = {
        {.in_all = 1}, {.in_each_block = 1}, {.in_each_block = 1, .in_empty_blocks = true},
        {.tile = 8},   {.tile = 16},         {.tile = 32},
        {.tile = 64},  {.tile = 128},        {.tile = 256}};
    for (int i = 0; i < RC_COUNT(ways); i++) {
        rc_hypothesis h = right(test);
        h.zero_keys = ways[i];
        rc_hypothesis_try(test, &h,
                          "the softmax has extra keys of zeros, as from reading past the last key");
    }
}

static bool has_idle_rank(const rc_sample *s) {
    for (int64_t rank = 0; rank < s->evidence->c->ranks; rank++)
        if (rc_tensor_shard(s->evidence->layout, s->tensor, rank)->rows == 0)
            return true;
    return false;
}

/* Gradients travel to the next rank, so one that misses its last hop stays one rank short of home.
 */
static void enter_wrong_ranks(rc_hypothesis_test *test) {
    int64_t ranks = test->sample->evidence->c->ranks;
    /* A rank with no rows has no result to pass on. */
    bool could_move = !has_idle_rank(test->sample);
    rc_hypothesis h = right(test);
    h.sees = NULL;
    for (h.ranks_away = 1; h.ranks_away < ranks; h.ranks_away++) {
        int64_t away = h.ranks_away <= ranks / 2 ? h.ranks_away : h.ranks_away - ranks;
        if (rc_max(away, -away) <= MOST_RANKS_AWAY)
            rc_hypothesis_try(test, could_move ? &h : NULL,
                              "%s is on the wrong rank%s: rank r holds that of rank r%+" PRId64,
                              rc_tensor_table[test->sample->tensor].name,
                              away == 1 ? ", one rank late" : "", away);
    }
    h.ranks_away = 0;
    h.halves_swapped = true;
    rc_hypothesis_try(test, &h, "the two halves of each rank's %s are swapped",
                      rc_tensor_table[test->sample->tensor].name);
}

static bool has_equal_shards(const rc_layout *layout) {
    for (int64_t rank = 1; rank < layout->ranks; rank++)
        if (layout->key_shards[rank].rows != layout->key_shards[0].rows)
            return false;
    return true;
}

/* A ring has one or two buffers, and is most likely to misuse them as it starts and ends. */
static void enter_stale_steps(rc_hypothesis_test *test) {
    const rc_evidence *e = test->sample->evidence;
    bool possible = has_equal_shards(e->layout);
    rc_hypothesis h = right(test);
    test->family.compound = true;
    h.stale.step = RC_ALL;
    rc_hypothesis_try(test, possible && e->c->ranks > 2 ? &h : NULL,
                      "every ring step uses the rank's own k and v, under that step's mask");
    for (int64_t step = 1; step < e->c->ranks; step++)
        for (int64_t lag = 1;
             lag <= rc_min(step, 2) && (step <= FIRST_STEPS || step == e->c->ranks - 1); lag++) {
            h.stale = (rc_stale_step){step, lag};
            rc_hypothesis_try(test, possible ? &h : NULL,
                              "ring step %" PRId64 " uses the k and v of step %" PRId64
                              ", under its own mask",
                              step, step - lag);
        }
    test->family.compound = false;
}

void rc_hypothesis_try_numbers(rc_hypothesis_test *test) {
    const rc_sample *s = test->sample;
    const rc_case *c = s->evidence->c;
    const unsigned random = RC_ON(RC_NORMAL) | RC_ON(RC_PEAKED),
                   classes = RC_ON(RC_GRADED) | RC_ON(RC_EXTREME);
    const unsigned ordinary = random | RC_ON(rc_probe_for(s->tensor)) | RC_ON(RC_GIVEN);
    test->family = (rc_hypothesis_family){ordinary | classes, .fails_one_of = classes};
    if (s->tensor < RC_DQ)
        enter_zero_keys(test);
    test->family = (rc_hypothesis_family){random | RC_ON(RC_GIVEN) | RC_ON(RC_EXTREME),
                                          .fails_one_of = random | classes};
    if (s->tensor >= RC_DQ)
        enter_rounded_lse(test);
    test->family = (rc_hypothesis_family){ordinary, .fails_one_of = random};
    if (c->softcap > 0)
        enter_softcap(test);
    if (c->sinks && s->tensor < RC_DQ)
        enter_sinks(test);
    if (s->tensor < RC_DQ)
        enter_merge_bases(test);
    else
        enter_saved_lse(test);
    if (s->tensor == RC_DQ)
        enter_block_statistics(test);
    test->family.fails_one_of = RC_ON(RC_NORMAL);
    if (c->kv_heads > 1 && c->heads == s->evidence->whole_case->heads)
        enter_head_maps(test);
    if (s->tensor < RC_DK && c->layout != RC_OWN)
        enter_stale_steps(test);
    enter_wrong_ranks(test);
    enter_factor(test);
    enter_scales(test);
    /* A small error in both passes may show in dq before it shows in out. */
    test->family.fails_one_of = random;
    if (s->tensor == RC_DQ)
        enter_fitted_scale(test, RC_FROM_FAULTY_FORWARD);
    enter_fitted_scale(test, RC_FROM_TRUTH);
}
