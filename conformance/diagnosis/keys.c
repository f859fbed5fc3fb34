/* Fits the keys that some rows have lost, where no probe names them.
 *
 * If a row of out lacks some keys, their terms p (v - got) add up to minus its error, and so do the
 * terms that a row of dq lacks. So each key has a share of each row's error, and the lost ones are
 * those whose shares add up to 1 in every row. */
#include "conformance/diagnosis/hypothesis_test.h"
#include "conformance/diagnosis/terms.h"
#include "reference/base/vector.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_ROWS = 24, ALL_TOKENS = -1 };

/* Places on a line: one rank's rows, or all tokens in order. */
typedef struct {
    int64_t line, lo, hi;
    double misfit;
} run;

/* Of one key, or of several, in each row. The weights are 0 for dq, which is not normalised. */
typedef struct {
    double of_error[MOST_ROWS], of_weight[MOST_ROWS];
} shares;

typedef struct {
    const rc_sample *sample;
    int rows;
    shares *of_key; /* [keys] */
    shares *before; /* [places + 1]: their sums along one line */
    double error[RC_MAX_HEAD_DIM], error2, along_got;
} fitter;

static void add_share(void *context, const rc_term *term) {
    fitter *f = context;
    const rc_sample *s = f->sample;
    double along =
        rc_vector_dot(term->vector, f->error, rc_tensor_channels(s->evidence->c, s->tensor));
    f->of_key[term->token].of_error[f->rows] = -term->factor * (along - f->along_got) / f->error2;
    f->of_key[term->token].of_weight[f->rows] = s->tensor == RC_OUT ? term->p : 0;
}

static void find_shares(fitter *f) {
    const rc_sample *s = f->sample;
    int64_t channels = rc_tensor_channels(s->evidence->c, s->tensor);
    int wrong = rc_sample_wrong_rows(s), seen = 0;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
        if (!rc_place_is_wrong(&row->place) || seen++ * MOST_ROWS < f->rows * wrong)
            continue;
        f->error2 = rc_sampled_error(s, row, f->error);
        f->along_got = s->tensor == RC_OUT ? rc_vector_dot(row->got, f->error, channels) : 0;
        if (!isfinite(f->error2))
            continue;
        rc_terms_visit(s->evidence, s->tensor, row->place.token, row->place.head, add_share, f);
        f->rows++;
    }
}

static int64_t token_at(const rc_evidence *e, int64_t line, int64_t place) {
    return line == ALL_TOKENS ? place : e->layout->key_shards[line].token[place];
}

/* Of runs that fit about as well, the earlier stays. */
static void consider(const fitter *f, run other, double margin, run *best) {
    const shares *to = &f->before[other.hi], *from = &f->before[other.lo];
    for (int i = 0; i < f->rows; i++) {
        double kept = 1 - (to->of_weight[i] - from->of_weight[i]);
        other.misfit += kept > 1e-6 ? pow((to->of_error[i] - from->of_error[i] - 1) / kept, 2) : 1;
    }
    *best = other.misfit < margin * best->misfit ? other : *best;
}

/* Single keys and whole tiles first, and then each end of the best of them. */
static void search_line(const fitter *f, int64_t line, run *best) {
    const rc_evidence *e = f->sample->evidence;
    int64_t places =
        line == ALL_TOKENS ? e->truth->exact.key_rows : e->layout->key_shards[line].rows;
    for (int64_t place = 0; place < places; place++) {
        int64_t token = token_at(e, line, place);
        shares *sum = &f->before[place + 1];
        *sum = f->before[place];
        for (int i = 0; token != RC_PADDING && i < f->rows; i++) {
            sum->of_error[i] += f->of_key[token].of_error[i];
            sum->of_weight[i] += f->of_key[token].of_weight[i];
        }
    }
    run found = {.misfit = INFINITY};
    for (int64_t size = 1; size < 2 * places; size *= size == 1 ? 16 : 2)
        for (int64_t lo = 0; lo < places; lo += size)
            consider(f, (run){line, lo, rc_min(lo + size, places), 0}, 0.8, &found);
    run moved = found;
    for (int turn = 0; turn < 4; turn++)
        for (int64_t end = 0; end <= places; end++)
            if (turn % 2 ? end > moved.lo : end < moved.hi)
                consider(f, (run){line, turn % 2 ? moved.lo : end, turn % 2 ? end : moved.hi, 0}, 1,
                         &moved);
    found = moved.misfit < found.misfit / 4 ? moved : found;
    *best = found.misfit < best->misfit / 2 ? found : *best;
}

static void fit(const rc_sample *s, double values[RC_FITTED_VALUES]) {
    const rc_evidence *e = s->evidence;
    rc_pool pool = {0};
    int64_t places = rc_tensors_padded(e->c, RC_FP64).key_rows;
    fitter f = {s, .of_key = rc_pool_zeros(&pool, places, sizeof(shares)),
                .before = rc_pool_zeros(&pool, places + 1, sizeof(shares))};
    run best = {.misfit = INFINITY};
    if (!pool.exhausted)
        find_shares(&f);
    for (int64_t line = ALL_TOKENS; f.rows > 1 && line < (e->c->ranks > 1 ? e->c->ranks : 0);
         line++)
        search_line(&f, line, &best);
    rc_pool_free(&pool);
    if (isfinite(best.misfit)) {
        values[0] = (double)best.line;
        values[1] = (double)best.lo;
        values[2] = (double)best.hi;
    }
}

typedef struct {
    run keys;
    rc_band tokens;
} loss;

static bool sees_the_rest(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const loss *lost = h->context;
    int64_t token = rc_hypothesis_query(h, query);
    int64_t place = lost->keys.line == ALL_TOKENS ? rc_hypothesis_key(h, key)
                    : lost->keys.line == key.rank ? key.row
                                                  : -1;
    return rc_hypothesis_sees(h, head, query, key) &&
           !(lost->tokens.lo <= token && token < lost->tokens.hi && lost->keys.lo <= place &&
             place < lost->keys.hi);
}

void rc_hypothesis_try_lost_keys(rc_hypothesis_test *test) {
    const rc_sample *s = test->sample;
    double values[RC_FITTED_VALUES];
    test->family = (rc_hypothesis_family){RC_ON(RC_GIVEN), .of_mask = true, .placed = true};
    if ((s->tensor != RC_OUT && s->tensor != RC_DQ) || !rc_hypothesis_wants_fit(test, values))
        return;
    fit(s, values);
    if (isnan(values[0]))
        return;
    const loss lost = {{(int64_t)values[0], (int64_t)values[1], (int64_t)values[2], 0}, s->tokens};
    rc_hypothesis h = rc_hypothesis_right(s->evidence);
    rc_message_text keys = {0};
    h.sees = sees_the_rest;
    h.context = &lost;
    if (lost.keys.line != ALL_TOKENS)
        rc_say(&keys, "the keys in rows %" PRId64 "..%" PRId64 " of rank %" PRId64, lost.keys.lo,
               lost.keys.hi - 1, lost.keys.line);
    else if (lost.keys.hi - lost.keys.lo > 1)
        rc_say(&keys, "the block of keys %" PRId64 "..%" PRId64, lost.keys.lo, lost.keys.hi - 1);
    else
        rc_say(&keys, "key %" PRId64, lost.keys.lo);
    rc_hypothesis_try_fitted(test, &h, values, "tokens %" PRId64 "..%" PRId64 " miss %s",
                             lost.tokens.lo, lost.tokens.hi - 1, keys.text);
}
