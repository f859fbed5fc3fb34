/* Faults of the merge whose result depends on its formula and order. They are told by which rows
 * they hit, or by whether right blocks under other weights explain those rows. */
#include "conformance/diagnosis/contest.h"

#include "conformance/kinds/probe.h"

#include <math.h>

enum { MOST_FITTED_BLOCKS = RC_MAX_HEAD_DIM / 2, SWEEPS = 40 };

typedef enum { BLOCKS_FAR_APART, SCORES_FAR_FROM_0, EMPTY_BLOCK, HAZARDS } hazard;

/* What the sample says of one hazard. */
typedef struct {
    int exposed, ruined, other_wrong; /* wrong rows that have it; the ruined of those; the rest */
    int controls, exposed_controls;
} exposure;

static void add_exposure(const rc_contest *contest, const rc_sampled_row *row, double most_exponent,
                         exposure all[HAZARDS]) {
    double least = INFINITY, most = -INFINITY;
    bool has[HAZARDS] = {0};
    for (int64_t rank = 0; rank < contest->sample->evidence->c->ranks; rank++) {
        double lse = contest->blocks[rank].lse;
        has[EMPTY_BLOCK] |= lse == -INFINITY;
        least = lse == -INFINITY ? least : fmin(least, lse);
        most = fmax(most, lse);
    }
    /* Rounding and sums move the edge a little. */
    has[BLOCKS_FAR_APART] = most - least > most_exponent - 4;
    has[SCORES_FAR_FROM_0] = fmax(most, -least) > most_exponent - 4;
    for (hazard h = 0; h < HAZARDS; h++) {
        all[h].exposed += has[h] && rc_place_is_wrong(&row->place);
        all[h].ruined += has[h] && rc_sampled_is_ruined(contest->sample, row);
        all[h].other_wrong += !has[h] && rc_place_is_wrong(&row->place);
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
static bool unmix(const rc_contest *contest, const rc_sampled_row *row, mixture *m) {
    const rc_evidence *e = contest->sample->evidence;
    double lse =
        *(double *)rc_tensor_at(e->c, &e->truth->exact, RC_LSE, row->place.token, row->place.head);
    m->count = 0;
    m->lse = fabs(lse);
    for (const rc_what_if_block *b = contest->blocks; b < contest->blocks + e->c->ranks; b++) {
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
static bool remixes(const rc_contest *contest, const rc_sampled_row *row, const mixture *m,
                    double reach) {
    const rc_evidence *e = contest->sample->evidence;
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
    return isfinite(row->place.error) && residual <= row->place.bound + 0.02 * row->place.error;
}

/* What the sample says of wrong weights. */
typedef struct {
    int wrong_rows, unexplained;
    /* The largest error of a block's lse that the rows need, relative to that lse: among rows with
     * an lse of the ordinary size, and in the hundreds. */
    double ordinary, large;
} weighing;

static void add_weighing(const rc_contest *contest, const rc_sampled_row *row, mixture *m,
                         weighing *w) {
    if (!rc_place_is_wrong(&row->place))
        return;
    w->wrong_rows++;
    double reach = 32;
    if (w->unexplained > 0 || !unmix(contest, row, m) || !remixes(contest, row, m, reach)) {
        w->unexplained++;
        return;
    }
    while (reach > 0x1p-60 && remixes(contest, row, m, reach / 2))
        reach /= 2;
    double *largest = m->lse > 100 ? &w->large : &w->ordinary;
    *largest = fmax(*largest, reach / fmax(m->lse, 1));
}

/* Whether the row errs by no more than rounding its longest block would, and that block is much
 * longer than the row. */
static bool errs_like_a_long_block(const rc_contest *contest, const rc_sampled_row *row,
                                   const double *out) {
    static const double zeros[RC_MAX_HEAD_DIM];
    const rc_evidence *e = contest->sample->evidence;
    double longest = 0;
    for (int64_t rank = 0; rank < e->c->ranks; rank++)
        longest = fmax(longest, rc_judge_distance(e, RC_OUT, contest->blocks[rank].out, zeros));
    return longest > 2 * rc_judge_distance(e, RC_OUT, out, zeros) &&
           row->place.error <= row->place.bound + 3 * rc_dtype_roundoff(e->c->dtype) * longest;
}

static void name_narrow_difference(rc_contest *contest, int rows) {
    contest->certainty = RC_CAUSE;
    rc_say(
        &contest->cause,
        "precision: the merge rounds each block before it weighs it, as a - w (a - b) does in %s",
        rc_dtype_names[contest->sample->evidence->c->dtype]);
    rc_say_line(&contest->cause, "");
    rc_say(&contest->cause,
           "all %d wrong rows tested have a block of few keys, and err by about its rounding",
           rows);
}

static void name_hazard(rc_contest *contest, const exposure all[HAZARDS], double most_exponent) {
    hazard h = 0;
    while (h < HAZARDS && !convicts(all[h]))
        h++;
    if (h == HAZARDS)
        return;
    contest->certainty = RC_CAUSE;
    if (h == EMPTY_BLOCK)
        rc_say(&contest->cause, "the merge cannot take a block in which a row sees no key");
    else if (h == BLOCKS_FAR_APART)
        rc_say(&contest->cause,
               "the merge overflows where two blocks' lse differ by about %.0f or more",
               most_exponent);
    else
        rc_say(&contest->cause,
               "exp overflows or underflows where a block's lse is beyond about +-%.0f: the "
               "softmax or the "
               "merge does not subtract the largest",
               most_exponent);
    rc_say_line(&contest->cause, "");
    rc_say(&contest->cause, "all %d wrong rows tested are such rows, and %d are 0 or not finite",
           all[h].exposed, all[h].ruined);
}

/* Rounding is named only if the error grows in step with lse, and is of a type's size. Each of
 * several merges may round, and the fit stops at a power of 2. */
static void name_weights(rc_contest *contest, const weighing *w) {
    if (w->unexplained > 0 || w->wrong_rows < 8)
        return;
    contest->certainty = RC_VAGUE_CAUSE;
    contest->lse_error = w->ordinary;
    const rc_case *c = contest->sample->evidence->c;
    rc_say(&contest->cause, "each rank's block is right, but %s",
           !c->sinks       ? "they are merged with the wrong weights"
           : c->ranks == 1 ? "the sink has the wrong weight"
                           : "the sink or the merge gives them the wrong weights");
    rc_say_line(&contest->cause, "");
    rc_say(&contest->cause, "other weights reproduce all %d wrong rows tested", w->wrong_rows);
    for (rc_dtype type = RC_BF16; type <= RC_FP32 && w->ordinary <= 8 * w->large; type++) {
        double roundoffs = w->large / rc_dtype_roundoff(type);
        if (roundoffs > 0.45 && roundoffs <= (type == RC_FP16 ? 3.6 : 8)) {
            contest->certainty = RC_CAUSE;
            rc_say(&contest->cause,
                   "; their error grows with lse, as when lse is rounded to %s between steps",
                   rc_dtype_names[type]);
        }
    }
}

void rc_contest_merges(rc_contest *contest) {
    const rc_sample *s = contest->sample;
    const rc_evidence *e = s->evidence;
    rc_pool pool = {0};
    mixture *m = rc_pool_alloc(&pool, 1, sizeof *m);
    if (m && s->tensor == RC_OUT) {
        const double most_exponent = e->c->dtype == RC_FP64 ? 709 : 88;
        const rc_what_if right = rc_what_if_right(e);
        exposure all[HAZARDS] = {0};
        int like_long_blocks = 0;
        weighing w = {.unexplained = rc_case_v_head_dim(e->c) < 16, .ordinary = contest->lse_error};
        for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
            double out[RC_MAX_HEAD_DIM];
            rc_what_if_row(&right, e, RC_OUT, &row->place, contest->blocks, out);
            add_exposure(contest, row, most_exponent, all);
            add_weighing(contest, row, m, &w);
            like_long_blocks +=
                rc_place_is_wrong(&row->place) && errs_like_a_long_block(contest, row, out);
        }
        bool probe = rc_kind_is_probe(e->truth->kind);
        if (!probe)
            name_hazard(contest, all, most_exponent);
        if (contest->certainty == RC_NO_CAUSE && like_long_blocks == w.wrong_rows &&
            w.wrong_rows >= 6 && (probe || w.unexplained > 0))
            name_narrow_difference(contest, w.wrong_rows);
        if (contest->certainty == RC_NO_CAUSE && !probe)
            name_weights(contest, &w);
    }
    rc_pool_free(&pool);
}
