/* Under random inputs a row's terms are nearly orthogonal. So if some are lost, replaced or weighed
 * wrongly, the error lies along those and along no others. */
#include "conformance/diagnosis/sources.h"

#include "conformance/diagnosis/terms.h"
#include "reference/base/vector.h"

#include <inttypes.h>
#include <math.h>

/* In standard deviations of chance, which the best of a million groups reaches 5 of. */
static const double least_significance = 8;

/* Of the error, along some terms. Terms that are replaced have half, and their replacements the
 * rest. */
static const double least_major_share = 0.45;

/* Sums over the wrong rows, each in units of its error. */
typedef struct {
    double along, size2;
} match;

typedef struct {
    const rc_sample *sample;
    bool of_keys; /* the terms are the keys' */
    int64_t channels, tokens;
    const rc_owner *owners;
    match *of_token, *of_step, all;
    double *cosine2; /* [tokens] */
    int rows;
    int64_t terms; /* of all those rows */

    const rc_place *place;
    const double *centre; /* of the terms' vectors, for a row whose weights are normalised */
    double error[RC_MAX_HEAD_DIM], error2;
} matcher;

static void add(match *sum, match more) {
    sum->along += more.along;
    sum->size2 += more.size2;
}

static void match_term(void *context, const rc_term *term) {
    matcher *m = context;
    int64_t ranks = m->sample->evidence->c->ranks,
            away = m->place->rank - m->owners[term->token].rank;
    double along = rc_vector_dot(term->vector, m->error, m->channels);
    double length2 = rc_vector_dot(term->vector, term->vector, m->channels);
    const match own = {term->factor * along / m->error2,
                       term->factor * term->factor * length2 / m->error2};
    add(&m->of_token[term->token], own);
    add(&m->of_step[((m->of_keys ? away : -away) + ranks) % ranks], own);
    add(&m->all, own);
    m->terms++;
    if (m->centre) {
        along -= rc_vector_dot(m->centre, m->error, m->channels);
        length2 += rc_vector_dot(m->centre, m->centre, m->channels) -
                   2 * rc_vector_dot(m->centre, term->vector, m->channels);
    }
    m->cosine2[term->token] += length2 > 0 ? fmin(along * along / (length2 * m->error2), 1) : 0;
}

static void match_rows(matcher *m) {
    const rc_sample *s = m->sample;
    const rc_evidence *e = s->evidence;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
        m->error2 = rc_sampled_error(s, row, m->error);
        if ((!s->by_aggregate && !rc_place_is_wrong(&row->place)) || !isnormal(m->error2))
            continue;
        m->place = &row->place;
        m->centre = s->tensor == RC_OUT ? rc_tensor_at(e->c, &e->truth->exact, RC_OUT,
                                                       m->place->token, m->place->head)
                                        : NULL;
        rc_terms_visit(e, s->tensor, m->place->token, m->place->head, match_term, m);
        m->rows++;
    }
}

static bool say_token(const matcher *m, rc_message_text *message) {
    int64_t best = 0;
    double second = 0;
    for (int64_t token = 1; token < m->tokens; token++) {
        second = fmax(second, fmin(m->cosine2[token], m->cosine2[best]));
        best = m->cosine2[token] > m->cosine2[best] ? token : best;
    }
    /* In a row of few terms, one of them fits any error. */
    if (m->rows * m->channels < 48 || m->terms < 16 * (int64_t)m->rows ||
        m->cosine2[best] < 0.75 * m->rows || second > m->cosine2[best] / 2)
        return false;
    rc_say(message, "%s %" PRId64, m->of_keys ? "key" : "query", best);
    if (m->sample->evidence->c->ranks > 1)
        rc_say(message, " (rank %d, row %d)", m->owners[best].rank, m->owners[best].row);
    rc_say(message,
           " has the wrong weight in each wrong row examined, and that is most of the error");
    return true;
}

static double significance(const matcher *m, match group) {
    return group.size2 > 0 ? fabs(group.along) / sqrt(group.size2 / (double)m->channels) : 0;
}

/* 0 unless the group has much of the error and the rest, which is no small part, has little. */
static double prominence(const matcher *m, match group) {
    const match rest = {m->all.along - group.along, m->all.size2 - group.size2};
    double own = significance(m, group);
    bool stands_out = own > least_significance && own > 3 * significance(m, rest) &&
                      fabs(group.along) > m->rows / 4.0 && group.size2 < 0.7 * m->all.size2;
    return stands_out ? own : 0;
}

typedef struct {
    double prominence;
    double along;
    int64_t rank, lo, hi; /* RC_ALL for those rows of every rank */
} tile;

static match match_of_rows(const matcher *m, int64_t rank, int64_t lo, int64_t hi) {
    const rc_layout *layout = m->sample->evidence->layout;
    const rc_shard *s = m->of_keys ? &layout->key_shards[rank] : &layout->shards[rank];
    match sum = {0};
    for (int64_t row = lo; row < rc_min(hi, s->rows); row++)
        if (s->token[row] != RC_PADDING)
            add(&sum, m->of_token[s->token[row]]);
    return sum;
}

static tile find_tile(const matcher *m) {
    const rc_evidence *e = m->sample->evidence;
    int64_t rows = 0;
    for (int64_t rank = 0; rank < e->layout->ranks; rank++)
        rows = rc_max(rows, rc_tensor_shard(e->layout, m->of_keys ? RC_K : RC_Q, rank)->rows);
    tile best = {0};
    for (int64_t size = 16; size < 2 * rows; size *= 2)
        for (int64_t lo = 0, hi; lo < rows; lo = hi) {
            match all = {0};
            hi = rc_min(lo + size, rows);
            for (int64_t rank = 0; rank < e->layout->ranks; rank++) {
                const match group = match_of_rows(m, rank, lo, hi);
                add(&all, group);
                if (prominence(m, group) > best.prominence)
                    best = (tile){prominence(m, group), group.along, rank, lo, hi};
            }
            if (prominence(m, all) > 1.1 * best.prominence)
                best = (tile){prominence(m, all), all.along, RC_ALL, lo, hi};
        }
    return best;
}

/* Or -1. */
static int64_t find_step(const matcher *m) {
    int64_t step = 0, ranks = m->sample->evidence->c->ranks;
    for (int64_t other = 1; other < ranks; other++)
        step = prominence(m, m->of_step[other]) > prominence(m, m->of_step[step]) ? other : step;
    for (int64_t other = 0; other < ranks; other++)
        if (other != step &&
            4 * significance(m, m->of_step[other]) > prominence(m, m->of_step[step]))
            return -1;
    return prominence(m, m->of_step[step]) > 0 ? step : -1;
}

static void say_groups(const matcher *m, rc_message_text *message) {
    const tile best = find_tile(m);
    int64_t step = find_step(m);
    if (best.prominence > (step < 0 ? 0 : 0.9 * prominence(m, m->of_step[step]))) {
        rc_say(message, "the errors come %s from the %s in rows %" PRId64 "..%" PRId64 " of ",
               fabs(best.along) > least_major_share * m->rows ? "most" : "in part",
               m->of_keys ? "keys" : "queries", best.lo, best.hi - 1);
        if (best.rank == RC_ALL)
            rc_say(message, "several ranks");
        else
            rc_say(message, "rank %" PRId64, best.rank);
    }
    if (step >= 0)
        rc_say(message, "%s ring step %" PRId64, *message->text ? ", at" : "the errors come from",
               step);
}

void rc_sources_say(const rc_sample *s, rc_message_text *message) {
    const rc_evidence *e = s->evidence;
    rc_pool pool = {0};
    rc_tensor other_side = rc_tensor_is_per_key(s->tensor) ? RC_Q : RC_K;
    int64_t tokens = rc_tensor_rows(&e->truth->exact, other_side);
    matcher m = {s,
                 other_side == RC_K,
                 rc_tensor_channels(e->c, s->tensor),
                 tokens,
                 rc_terms_owners(e, other_side, &pool),
                 .of_token = rc_pool_zeros(&pool, tokens, sizeof(match)),
                 .of_step = rc_pool_zeros(&pool, e->c->ranks, sizeof(match)),
                 .cosine2 = rc_pool_zeros(&pool, tokens, sizeof(double))};
    if (!pool.exhausted && s->tensor != RC_LSE && tokens > 1 && m.channels >= 16) {
        match_rows(&m);
        if (!say_token(&m, message) && e->truth->kind == RC_NORMAL)
            say_groups(&m, message);
    }
    rc_pool_free(&pool);
}
