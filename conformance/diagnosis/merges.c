#include "conformance/diagnosis/merges.h"

#include "conformance/diagnosis/places.h"
#include "conformance/inputs/probe.h"

#include <math.h>

enum { MOST_FITTED_BLOCKS = RC_MAX_HEAD_DIM / 2, SWEEPS = 40 };

typedef struct {
    const rc_sample *sample;
    rc_hypothesis_block *blocks;
    rc_trace trace;
} tracer;

typedef enum { BLOCKS_FAR_APART, SCORES_FAR_FROM_0, EMPTY_BLOCK, HAZARDS } hazard;

/* What the sample says of one hazard. */
typedef struct {
    int exposed, ruined, other_wrong; /* wrong rows that have it; the ruined of those; the rest */
    int controls, exposed_controls;
    int high; /* wrong rows whose scores are far above 0 */
} exposure;

static void add_exposure(const tracer *t, const rc_sampled_row *row, double most_exponent,
                         exposure all[HAZARDS]) {
    double least = INFINITY, most = -INFINITY;
    bool has[HAZARDS] = {0};
    for (int64_t rank = 0; rank < t->sample->evidence->c->ranks; rank++) {
        double lse = t->blocks[rank].lse;
        has[EMPTY_BLOCK] |= lse == -INFINITY;
        least = lse == -INFINITY ? least : fmin(least, lse);
        most = fmax(most, lse);
    }
    /* Rounding and sums move the edge a little. */
    has[BLOCKS_FAR_APART] = most - least > most_exponent - 4;
    has[SCORES_FAR_FROM_0] = fmax(most, -least) > most_exponent - 4;
    for (hazard h = 0; h < HAZARDS; h++) {
        all[h].exposed += has[h] && rc_place_is_wrong(&row->place);
        all[h].ruined += has[h] && rc_sampled_is_ruined(t->sample, row);
        all[h].other_wrong += !has[h] && rc_place_is_wrong(&row->place);
        all[h].high += most > most_exponent - 4 && rc_place_is_wrong(&row->place);
        all[h].controls += row->control;
        all[h].exposed_controls += row->control && has[h];
    }
}

/* Every wrong row has the hazard, and chance would do that less than once in a million. */
static bool convicts(exposure e) {
    double chance = (e.exposed_controls + 1.0) / (e.controls + 2.0);
    return e.other_wrong == 0 && pow(chance, e.exposed) < 1e-6 && e.ruined > e.exposed / 4;
}

typedef struct {
    int count;
    double shares[MOST_FITTED_BLOCKS][RC_MAX_HEAD_DIM];
    double lse; /* the largest in size */
} mixture;

/* The blocks' right shares of the row. False if there are so many that they would fit anything. */
static bool unmix(const tracer *t, const rc_sampled_row *row, mixture *m) {
    const rc_evidence *e = t->sample->evidence;
    double lse =
        *(double *)rc_tensor_at(e->c, &e->truth->exact, RC_LSE, row->place.token, row->place.head);
    m->count = 0;
    m->lse = fabs(lse);
    for (const rc_hypothesis_block *b = t->blocks; b < t->blocks + e->c->ranks; b++) {
        if (!(b->lse - lse >= -20))
            continue;
        if (m->count >= rc_case_v_head_dim(e->c) / 2)
            return false;
        for (int64_t c = 0; c < rc_case_v_head_dim(e->c); c++)
            m->shares[m->count][c] = exp(b->lse - lse) * b->out[c];
        m->lse = fmax(m->lse, fabs(b->lse));
        m->count++;
    }
    return true;
}

/* Whether weights within a factor exp(reach) of the right ones give the row. Blocks are nearly
 * orthogonal, so fitting one weight at a time soon settles. */
static bool remixes(const tracer *t, const rc_sampled_row *row, const mixture *m, double reach) {
    const rc_evidence *e = t->sample->evidence;
    double weights[MOST_FITTED_BLOCKS] = {0}, mixed[RC_MAX_HEAD_DIM] = {0};
    for (int turn = 0; turn < SWEEPS * m->count; turn++) {
        const double *share = m->shares[turn % m->count];
        double along = 0, length2 = 0, *weight = &weights[turn % m->count];
        for (int64_t c = 0; c < rc_case_v_head_dim(e->c); c++) {
            along += share[c] * (row->got[c] - mixed[c]);
            length2 += share[c] * share[c];
        }
        double step = fmin(fmax(*weight + along / length2, exp(-reach)), exp(reach)) - *weight;
        *weight += step;
        for (int64_t c = 0; c < rc_case_v_head_dim(e->c); c++)
            mixed[c] += step * share[c];
    }
    double residual = rc_judge_distance(e, RC_OUT, row->got, mixed);
    return isfinite(row->place.error) &&
           residual <= fmin(row->place.bound + 0.02 * row->place.error, row->place.error / 2);
}

/* What the sample says of wrong weights. */
typedef struct {
    int wrong_rows, unexplained;
    /* The largest error of a block's lse that the rows need, relative to that lse: among rows with
     * an lse of the ordinary size, and in the hundreds. */
    double ordinary, large;
} weighing;

static void add_weighing(const tracer *t, const rc_sampled_row *row, mixture *m, weighing *w) {
    if (!rc_place_is_wrong(&row->place))
        return;
    w->wrong_rows++;
    double reach = 32;
    if (w->unexplained > 0 || !unmix(t, row, m) || !remixes(t, row, m, reach)) {
        w->unexplained++;
        return;
    }
    while (reach > 0x1p-60 && remixes(t, row, m, reach / 2))
        reach /= 2;
    double *largest = m->lse > 100 ? &w->large : &w->ordinary;
    *largest = fmax(*largest, reach / fmax(m->lse, 1));
}

/* Whether the row errs by no more than rounding its longest block would, and that block is much
 * longer than the row. */
static bool errs_like_a_long_block(const tracer *t, const rc_sampled_row *row, const double *out) {
    static const double zeros[RC_MAX_HEAD_DIM];
    const rc_evidence *e = t->sample->evidence;
    double longest = 0;
    for (int64_t rank = 0; rank < e->c->ranks; rank++)
        longest = fmax(longest, rc_judge_distance(e, RC_OUT, t->blocks[rank].out, zeros));
    return longest > 2 * rc_judge_distance(e, RC_OUT, out, zeros) &&
           row->place.error <= row->place.bound + 3 * rc_dtype_roundoff(e->c->dtype) * longest;
}

static void name_narrow_difference(tracer *t, int rows) {
    t->trace.certainty = RC_CAUSE;
    rc_say(
        &t->trace.cause,
        "precision: the merge rounds each block before it weighs it, as a - w (a - b) does in %s",
        rc_dtype_names[t->sample->evidence->c->dtype]);
    rc_say_line(&t->trace.cause, "");
    rc_say(&t->trace.cause,
           "all %d wrong rows tested have a block of few keys, and err by about its rounding",
           rows);
}

static void name_hazard(tracer *t, const exposure all[HAZARDS], double most_exponent) {
    hazard h = 0;
    while (h < HAZARDS && !convicts(all[h]))
        h++;
    /* Many faults ruin only the rows that are far below 0. */
    if (h == HAZARDS || (h == SCORES_FAR_FROM_0 && all[h].high == 0))
        return;
    t->trace.certainty = RC_CAUSE;
    if (h == EMPTY_BLOCK)
        rc_say(&t->trace.cause, "the merge cannot take a block in which a row sees no key");
    else if (h == BLOCKS_FAR_APART)
        rc_say(&t->trace.cause,
               "the merge overflows where two blocks' lse differ by about %.0f or more",
               most_exponent);
    else
        rc_say(&t->trace.cause,
               "exp overflows or underflows where a block's lse is beyond about +-%.0f: the "
               "softmax or the "
               "merge does not subtract the largest",
               most_exponent);
    rc_say_line(&t->trace.cause, "");
    rc_say(&t->trace.cause, "all %d wrong rows tested are such rows, and %d are 0 or not finite",
           all[h].exposed, all[h].ruined);
}

/* Rounding is named only if the error grows in step with lse, and is of a type's size. Each of
 * several merges may round, and the fit stops at a power of 2. */
static void name_weights(tracer *t, const weighing *w) {
    if (w->unexplained > 0 || w->wrong_rows < 8)
        return;
    t->trace.certainty = RC_VAGUE_CAUSE;
    t->trace.lse_error = w->ordinary;
    const rc_case *c = t->sample->evidence->c;
    rc_say(&t->trace.cause, "each rank's block is right up to a factor, as when %s",
           !c->sinks       ? "they are merged with the wrong weights"
           : c->ranks == 1 ? "the sink has the wrong weight"
                           : "the sink or the merge gives them the wrong weights");
    rc_say_line(&t->trace.cause, "");
    rc_say(&t->trace.cause, "other weights reproduce all %d wrong rows tested", w->wrong_rows);
    for (rc_dtype type = RC_BF16; type <= RC_FP32 && w->ordinary <= 8 * w->large; type++) {
        double roundoffs = w->large / rc_dtype_roundoff(type);
        if (roundoffs > 0.45 && roundoffs <= (type == RC_FP16 ? 3.6 : 8)) {
            t->trace.certainty = RC_CAUSE;
            rc_say(&t->trace.cause,
                   "; their error grows with lse, as when lse is rounded to %s between steps",
                   rc_dtype_names[type]);
        }
    }
}

rc_trace rc_merges_trace(const rc_sample *s, rc_hypothesis_block *blocks, const rc_trace *earlier) {
    tracer *t = &(tracer){s, .blocks = blocks};
    const rc_evidence *e = s->evidence;
    rc_pool pool = {0};
    mixture *m = rc_pool_alloc(&pool, 1, sizeof *m);
    if (m && s->tensor == RC_OUT) {
        const double most_exponent = e->c->dtype == RC_FP64 ? 709 : 88;
        const rc_hypothesis right = rc_hypothesis_right(e);
        exposure all[HAZARDS] = {0};
        int like_long_blocks = 0;
        weighing w = {.unexplained = rc_case_v_head_dim(e->c) < 16,
                      .ordinary = earlier ? earlier->lse_error : 0};
        for (const rc_sampled_row *row = s->rows; row < s->rows + s->count + s->bystanders; row++) {
            double out[RC_MAX_HEAD_DIM];
            rc_hypothesis_row(&right, e, RC_OUT, &row->place, t->blocks, out);
            add_exposure(t, row, most_exponent, all);
            add_weighing(t, row, m, &w);
            like_long_blocks +=
                rc_place_is_wrong(&row->place) && errs_like_a_long_block(t, row, out);
        }
        bool probe = rc_kind_is_probe(e->truth->kind);
        /* A hazard that ruins rows now does not explain an earlier run that had none. */
        if (!probe && !earlier)
            name_hazard(t, all, most_exponent);
        if (t->trace.certainty == RC_NO_CAUSE && like_long_blocks == w.wrong_rows &&
            w.wrong_rows >= 6 && (probe || w.unexplained > 0))
            name_narrow_difference(t, w.wrong_rows);
        double least, most;
        if (t->trace.certainty == RC_NO_CAUSE && !probe &&
            (e->c->sinks || !rc_sample_is_scaled(s, &least, &most)))
            name_weights(t, &w);
    }
    rc_pool_free(&pool);
    return t->trace;
}
