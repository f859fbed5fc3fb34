#include "conformance/diagnosis/places.h"

#include "conformance/diagnosis/misplaced.h"
#include "conformance/diagnosis/sources.h"
#include "conformance/diagnosis/terms.h"
#include "conformance/inputs/probe.h"
#include "conformance/inputs/sampling.h"
#include "reference/base/vector.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FEWEST_ROWS = 4, LARGEST_TILE = 256 };

static bool counts(const rc_sample *s, const rc_sampled_row *row) {
    return s->by_aggregate || rc_place_is_wrong(&row->place);
}

static void add_rows(rc_places *p, const rc_sample *s, const rc_figures *f) {
    const rc_evidence *e = s->evidence;
    bool first = p->runs++ == 0;
    for (int64_t rank = 0; rank < e->layout->ranks; rank++)
        if (s->scope.ranks[rank]) {
            p->rank = (first && p->rank_rows == 0) || p->rank == rank ? rank : RC_ALL;
            p->rank_rows = rc_max(p->rank_rows, rc_tensor_shard(e->layout, s->tensor, rank)->rows);
        }
    const rc_band rows = s->scope.rows;
    p->rows = first ? rows : (rc_band){rc_min(p->rows.lo, rows.lo), rc_max(p->rows.hi, rows.hi)};
    p->wrong_rows = rc_max(p->wrong_rows, s->by_aggregate ? f->aggregate.rows : f->wrong_rows);
    p->given = e->truth->kind == RC_GIVEN;
    p->unranked = p->given && e->c->ranks == 1;
    p->sampled = rc_sampling_applies(e->c, e->mask);
    p->of_values |= s->tensor == RC_OUT && e->truth->kind == RC_NORMAL && f->wrong_rows > 0 &&
                    rc_mask_keys(e->mask, 0, f->first_wrong_token)->count == 1;
}

static void say_channels(const rc_sample *s, rc_message_text *message) {
    int64_t channels = rc_tensor_channels(s->evidence->c, s->tensor), lo = 0, hi = channels;
    double shares[RC_MAX_HEAD_DIM] = {0}, error[RC_MAX_HEAD_DIM], rows = 0;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
        double error2 = rc_sampled_error(s, row, error);
        if (!counts(s, row) || !isnormal(error2))
            continue;
        rows++;
        for (int64_t i = 0; i < channels; i++)
            shares[i] += error[i] * error[i] / error2;
    }
    /* A quiet channel has less than a quarter of an even share. */
    double quiet = rows / (double)channels / 4;
    while (lo < hi && shares[lo] < quiet)
        lo++;
    while (lo < hi && shares[hi - 1] < quiet)
        hi--;
    if (rows >= FEWEST_ROWS && channels >= 8 && 4 * (hi - lo) <= 3 * channels)
        rc_say(message, "the errors lie in channel%s %" PRId64, hi - lo > 1 ? "s" : "", lo);
    if (*message->text && hi - lo > 1)
        rc_say(message, "..%" PRId64, hi - 1);
}

bool rc_sample_is_scaled(const rc_sample *s, double *least, double *most) {
    const rc_evidence *e = s->evidence;
    int64_t channels = rc_tensor_channels(e->c, s->tensor);
    double error[RC_MAX_HEAD_DIM], unexplained = 0, rows = 0;
    *least = INFINITY;
    *most = -INFINITY;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count; row++) {
        if (!counts(s, row))
            continue;
        const double *truth =
            rc_tensor_at(e->c, &e->truth->exact, s->tensor, row->place.token, row->place.head);
        double error2 = rc_sampled_error(s, row, error),
               along = rc_vector_dot(error, truth, channels);
        double excess = along / rc_vector_dot(truth, truth, channels);
        unexplained += 1 - excess * along / error2;
        *least = fmin(*least, 1 + excess);
        *most = fmax(*most, 1 + excess);
        rows++;
    }
    return channels >= 16 && unexplained < 0.15 * rows;
}

/* Returns whether there are any but 0. */
static bool say_factors(const rc_sample *s, rc_message_text *message) {
    double least, most;
    if (!rc_sample_is_scaled(s, &least, &most))
        return false;
    if (fmax(-least, most) < 1e-3)
        rc_say(message, "the wrong rows are 0");
    else if (least == most)
        rc_say(message, "the wrong row is %.3g times the true one", least);
    else
        rc_say(message, "each wrong row examined is the true one times a factor, from %.3g to %.3g",
               least, most);
    return fmax(-least, most) >= 1e-3;
}

typedef enum { LOW, HIGH, AT_CAP, MASKED_HIGHER, JUMP, TAIL, TRAITS } trait;

typedef struct {
    double least, most, tail; /* scores; and the weight of the keys that are far below the first */
    int64_t keys;
} spread;

static void add_score(void *context, const rc_term *term) {
    spread *s = context;
    s->least = fmin(s->least, term->score);
    s->most = fmax(s->most, term->score);
    s->tail += term->p < 1e-3 ? term->p : 0;
    s->keys += term->p >= 1e-3;
}

static void find_traits(const rc_evidence *e, const rc_place *place, bool has[TRAITS]) {
    const rc_case *c = e->c;
    const rc_tensors *t = &e->truth->exact;
    spread s = {INFINITY, .most = -INFINITY};
    rc_terms_visit(e, RC_OUT, place->token, place->head, add_score, &s);
    double masked = -INFINITY;
    for (int64_t key = 0; key < t->key_rows; key++)
        if (!rc_mask_sees(e->mask, place->head, place->token, key))
            masked =
                fmax(masked,
                     c->scale * rc_vector_dot(rc_tensor_at(c, t, RC_Q, place->token, place->head),
                                              rc_tensor_at(c, t, RC_K, key,
                                                           place->head / (c->heads / c->kv_heads)),
                                              c->head_dim));
    has[LOW] = s.most < -100;
    has[HIGH] = s.least > 100;
    has[AT_CAP] = c->softcap > 0 && s.most < -0.99 * c->softcap;
    has[MASKED_HIGHER] = c->softcap == 0 && masked > s.most + 100;
    has[JUMP] = s.most - s.least > 100;
    has[TAIL] = s.tail > 0 && s.keys <= 2 * c->ranks && s.most - s.least > 6;
}

/* What every wrong row's scores have, and few right rows'. */
static void say_scores(const rc_sample *s, rc_message_text *message) {
    static const char *const texts[TRAITS] = {
        [LOW] = "all its scores below -100",
        [HIGH] = "all its scores above 100",
        [AT_CAP] = "all its scores at minus the cap",
        [MASKED_HIGHER] = "masked keys that score over 100 above those that it sees",
        [JUMP] = "scores over 100 apart",
        [TAIL] = "a few heavy keys and a tail of weights below 0.001"};
    int wrong = 0, right = 0, wrong_with[TRAITS] = {0}, right_with[TRAITS] = {0};
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count + s->bystanders; row++) {
        bool has[TRAITS], is_wrong = rc_place_is_wrong(&row->place);
        find_traits(s->evidence, &row->place, has);
        ++*(is_wrong ? &wrong : &right);
        for (trait i = 0; i < TRAITS; i++)
            (is_wrong ? wrong_with : right_with)[i] += has[i];
    }
    rc_message_text shared = {0};
    int fewest = right;
    for (trait i = 0; i < TRAITS; i++)
        fewest = wrong_with[i] == wrong ? (int)rc_min(fewest, right_with[i]) : fewest;
    /* Among a few wrong rows, the rarest trait need not be the one that matters. */
    for (trait i = 0; i < TRAITS; i++)
        if (wrong_with[i] == wrong &&
            (wrong < FEWEST_ROWS || (right_with[i] == fewest && 3 * fewest < right)))
            rc_say_item(&shared, "; ", "%s", texts[i]);
    if (*shared.text && wrong > 0)
        rc_say(message, "each wrong row examined has %s", shared.text);
}

/* Lost precision touches most rows of all ranks and heads, in no one direction, and by no more than
 * rounding to bf16 a few times would. */
static bool is_even(const rc_sample *s, const rc_figures *f) {
    const rc_aggregate *m = &f->aggregate;
    int controls = 0, high = 0;
    for (const rc_sampled_row *row = s->rows; row < s->rows + s->count + s->bystanders; row++) {
        controls += row->control;
        high += row->control && RC_ROW_LIMIT * row->place.error > m->rms / 2 * row->place.bound;
    }
    return controls >= 4 * FEWEST_ROWS && 4 * high >= 3 * controls && m->rms > m->rms_bound &&
           fabs(m->bias) < m->rms / 2 && m->relative_error < 4 * rc_dtype_roundoff(RC_BF16);
}

void rc_places_add(rc_places *p, const rc_sample *s, const rc_figures *f) {
    rc_kind kind = s->evidence->truth->kind;
    int64_t wrong_rows = s->by_aggregate ? f->aggregate.rows : f->wrong_rows;
    bool tells_more =
        p->runs == 0 || (rc_kind_is_dense(kind) && wrong_rows > 4 * p->examined_rows + 8);
    add_rows(p, s, f);
    if (!tells_more)
        return;
    p->examined_rows = wrong_rows;
    p->misplaced = p->sources = p->channels = p->factors = (rc_message_text){0};
    if (kind == RC_NORMAL || kind == RC_GIVEN)
        rc_misplaced_say(s, &p->misplaced);
    if ((rc_kind_is_dense(kind) || kind == RC_GRADED) && !*p->misplaced.text)
        rc_sources_say(s, &p->sources);
    /* Peaked q and k are large in a few channels, and so is any error of dq and dk. */
    if (rc_kind_is_dense(kind) &&
        !(kind == RC_PEAKED && (s->tensor == RC_DQ || s->tensor == RC_DK)))
        say_channels(s, &p->channels);
    if (isinf(f->worst.error))
        rc_say(&p->factors, "some values are not finite, or were never written");
    else if (!rc_kind_is_probe(kind))
        p->scaled = say_factors(s, &p->factors) && kind == RC_NORMAL;
    p->designed = kind == RC_EXTREME;
    if ((kind == RC_PEAKED || kind == RC_EXTREME) && !rc_tensor_is_per_key(s->tensor))
        say_scores(s, &p->scores);
    p->gross = (kind == RC_NORMAL || kind == RC_GIVEN) && 4 * f->wrong_rows >= f->rows &&
               f->worst.error > 4 * f->worst.bound;
    p->even = (kind == RC_NORMAL || kind == RC_GIVEN) && is_even(s, f);
}

static void say_rows(const rc_places *p, rc_tensor tensor, rc_message_text *message) {
    int64_t size = 16, count = p->rows.hi - p->rows.lo;
    if (p->wrong_rows < FEWEST_ROWS || count > LARGEST_TILE || 2 * count > p->rank_rows ||
        (p->designed && p->rank == RC_ALL))
        return;
    while (p->rows.lo / size != (p->rows.hi - 1) / size)
        size *= 2;
    rc_say(message, "the errors lie in %s %" PRId64 "..%" PRId64, p->unranked ? "tokens" : "rows",
           p->rows.lo, p->rows.hi - 1);
    if (p->rank == RC_ALL)
        rc_say(message, " of several ranks");
    else if (!p->unranked)
        rc_say(message, " of rank %" PRId64, p->rank);
    if (size <= LARGEST_TILE && size < 2 * count && size < p->rank_rows)
        rc_say(message, ": one tile of %" PRId64 " %s%s", size,
               rc_tensor_is_per_key(tensor) ? "keys" : "queries",
               tensor >= RC_DQ ? " in the backward" : "");
}

/* A fault that is too faint for out may still show in the gradients. */
static void say_passes(const rc_places *p, rc_tensor tensor, const rc_figures figures[RC_TENSORS],
                       rc_message_text *message) {
    if (tensor == RC_LSE)
        rc_say(message,
               "out passes, so lse is returned wrongly, or all of a row's scores are off alike");
    if (tensor < RC_DQ)
        return;
    const rc_place *worst = &figures[tensor].worst;
    if (p->given || worst->error < 4 * worst->bound) {
        rc_say(message,
               "only the backward fails, which a faint fault in the forward can also cause");
        return;
    }
    rc_say(message, "the forward passes, so look at the backward alone");
    bool dq = figures[RC_DQ].passed, dk = figures[RC_DK].passed, dv = figures[RC_DV].passed;
    if (dv && !dq && !dk)
        rc_say(message, "; dv passes, and so does its P: look at dP, delta and dS");
    else if (dq)
        rc_say(message, "; %s", dk ? "dq and dk pass" : dv ? "dq and dv pass" : "dq passes");
    else if (dk && dv)
        rc_say(message, "; dk and dv pass");
}

static const char *cleared_by(const rc_places *p, rc_tensor tensor, unsigned failed,
                              bool lse_tells) {
    if (failed & RC_ON(RC_NORMAL))
        return tensor != RC_OUT || p->even || p->of_values || *p->channels.text
                   ? ": the mask is right"
               : lse_tells ? ": the mask is right, and lse passes; look at which v each weight "
                             "meets, and at how out is rescaled and merged"
                           : ": the mask and v are right; look at the scores and the softmax";
    if (failed & RC_ON(RC_GRADED))
        return failed & RC_ON(RC_PEAKED) || p->sampled
                   ? ": the mask is right; look at the scores"
                   : ": the mask is right; look at single scores, the denominator and the range of "
                     "the types";
    return ": look at what only large or uneven scores reach, such as the maximum, the cap and the "
           "value of masked scores, or at what the call before left";
}

static void say_kinds(const rc_places *p, rc_tensor tensor, unsigned passed, unsigned failed,
                      bool lse_tells, rc_message_text *message) {
    const unsigned later = RC_ON(RC_PEAKED) | RC_ON(rc_probe_for(tensor)) | RC_ON(RC_GRADED);
    rc_message_text kinds = {0};
    for (rc_kind kind = 0; kind < RC_KINDS; kind++)
        if (passed & RC_ON(kind) && (!rc_kind_is_probe(kind) || kind == rc_probe_for(tensor)))
            rc_say_item(&kinds, ", ", "%s", rc_kind_names[kind]);
    if (passed & RC_ON(rc_probe_for(tensor)))
        rc_say(message, "%s passes on %s inputs%s", rc_tensor_table[tensor].name, kinds.text,
               cleared_by(p, tensor, failed, lse_tells));
    else if (lse_tells)
        rc_say(message, "lse passes, so each row's sum of weights is about right: look at which v "
                        "each weight meets, and at how out is merged and stored");
    else if (passed & RC_ON(RC_NORMAL) && (failed & later) == later)
        rc_say(message,
               "%s passes on normal inputs, which are the case's first run, and fails on later "
               "ones of every sort: look also at what the call before left",
               rc_tensor_table[tensor].name);
}

static void say_lines(rc_message_text *message, const char *label,
                      const rc_message_text *const *lines, int count) {
    for (int i = 0; i < count; i++)
        if (*lines[i]->text) {
            rc_say_line(message, label);
            rc_say(message, "%s", lines[i]->text);
            label = "";
        }
}

void rc_places_say(const rc_places *p, rc_tensor tensor, unsigned passed, unsigned failed,
                   const rc_figures figures[RC_TENSORS], rc_message_text *message) {
    rc_message_text rows = {0}, passes = {0}, kinds = {0};
    say_rows(p, tensor, &rows);
    say_passes(p, tensor, figures, &passes);
    /* A mask or scores that are far off in many rows would move lse too. */
    bool lse_tells = tensor == RC_OUT && p->gross && figures[RC_LSE].passed && !*p->misplaced.text;
    say_kinds(p, tensor, passed, failed, lse_tells, &kinds);
    const rc_message_text *const where[] = {&rows,        &p->misplaced, &p->sources,
                                            &p->channels, &p->factors,   &p->scores};
    const rc_message_text *const known[] = {&passes, &kinds};
    const size_t before = strlen(message->text);
    say_lines(message, "where", where, RC_COUNT(where));
    bool is_placed = strlen(message->text) > before;
    say_lines(message, "known", known, RC_COUNT(known));
    if (p->even && !is_placed && !(failed & RC_ON(rc_probe_for(tensor)))) {
        rc_say_line(message, "likely");
        rc_say(message,
               "precision: small errors of one size in most rows, as from a narrower type");
    }
}

void rc_places_say_rows(const rc_places *p, rc_tensor tensor, rc_message_text *message) {
    rc_message_text rows = {0};
    say_rows(p, tensor, &rows);
    say_lines(message, "where", &(const rc_message_text *){&rows}, 1);
}
