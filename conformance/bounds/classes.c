/* The pairs of two classes all round alike, so their errors add up in full, and those of different
 * classes in squares. A name that ends in 2 is a square. */
#include "reference/exact/classes.h"
#include "conformance/bounds/models.h"
#include "conformance/inputs/offset.h"
#include "reference/base/vector.h"
#include "reference/exact/sliding.h"

#include <string.h>

enum { CLASSES = RC_MOST_CLASSES };

/* The graded run asks only for each pair's weight, and leaves precision to the others. So its bound
 * is at least this share of the heaviest pair, which is under half of the step between two classes.
 */
static const double least_graded_bound = 1.0 / 8;

typedef struct {
    const rc_case *c;
    const rc_mask *mask;
    const rc_rules *rules;
    rc_truth *truth;
    double u, f;           /* the roundoff of operands, and of scores and running sums */
    double score_rounding; /* relative */
    double p_underflow,
        underflow;           /* the absolute error of a P that underflows, and of any other value */
    double runs;             /* of one class's v that cancel; infinite if they do not */
    struct key_sums *of_key; /* [key tokens, kv_heads] */
    struct query_sums *of_query; /* [kv_heads, query tokens], for the head in hand */
} model;

/* What a query adds to its keys' noise, each but the last times its squared per_weight. */
enum { DOUT2, DELTA2, DELTA_NOISE2, DOUT2_BY_ERROR2, DELTA2_BY_ERROR2, PLAIN_DOUT2, QUERY_SUMS };
typedef struct query_sums {
    double each[QUERY_SUMS];
} query_sums;

typedef struct key_sums {
    double dk_terms, dv_terms, dk_noise2, dv_noise2, dk_underflow2, dv_underflow2;
} key_sums;

/* Relative errors of P between one class of queries and one of keys. */
typedef struct {
    double score;    /* beside the row's other keys */
    double backward; /* that the backward alone may have, in all of a row's keys; twice its size, as
                        it is no random error */
    double cap_derivative; /* absolute, of a softcap's derivative */
} pair_errors;

typedef struct {
    const model *m;
    const rc_class_table *table;
    pair_errors errors[CLASSES][CLASSES];
    double products[CLASSES];      /* by query class: the largest sum of a score's terms' sizes */
    double offset_errors[CLASSES]; /* by query class: of lse */
    double q2[CLASSES], k_length[CLASSES], v_length[CLASSES], longest_v;
    double counts[CLASSES]; /* in the row in hand */
} head_model;

static const double *row_of(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    return rc_tensor_at(m->c, &m->truth->exact, tensor, token, head);
}

static double length2(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    const double *row = row_of(m, tensor, token, head);
    return rc_vector_dot(row, row, rc_tensor_channels(m->c, tensor));
}

static bool is_common(const rc_classes *keys, int64_t channel) {
    for (int b = 1; b < keys->count; b++)
        if (keys->rows[b][channel] != keys->rows[0][channel])
            return false;
    return true;
}

/* How far the offset moves if q, or k, is scaled in the input type. */
static double folding_error(const model *m, const double *q, const double *k, const bool *common) {
    double worst = 0;
    for (int way = 0; way < 2 * RC_FOLDED_FACTORS; way++) {
        double error = 0;
        const double *folded = way % 2 ? q : k, *other = way % 2 ? k : q;
        for (int64_t d = 0; d < m->c->head_dim; d++)
            if (common[d] && other[d] != 0)
                error += rc_offset_folding_error(m->c, folded[d], way / 2) * other[d];
        worst = fmax(worst, fabs(m->c->scale * error));
    }
    return worst;
}

/* A score's terms in some channels. */
typedef struct {
    double sizes; /* their sum, without signs */
    double
        exposed; /* to a rounding of q or k. Values of one size round alike, whatever their signs */
} score_terms;

static score_terms terms_of(const model *m, const double *q, const double *k, const bool *common,
                            bool in_common) {
    double sum = 0, sizes = 0, first_q = 0, first_k = 0;
    bool alike = true;
    for (int64_t d = 0; d < m->c->head_dim; d++) {
        double term = m->c->scale * q[d] * k[d];
        if (term == 0 || common[d] != in_common)
            continue;
        first_q = sizes == 0 ? fabs(q[d]) : first_q;
        first_k = sizes == 0 ? fabs(k[d]) : first_k;
        alike &= fabs(q[d]) == first_q && fabs(k[d]) == first_k;
        sum += term;
        sizes += fabs(term);
    }
    return (score_terms){sizes, alike ? fabs(sum) : sizes};
}

/* Of a score that is rounded by design. One rounding errs by half a step of its own binade, and
 * the others may lie in any. */
static double rounding_error(const model *m, double score) {
    return score == 0 ? 0 : m->score_rounding * sqrt(fabs(score) * ldexp(1, ilogb(score)));
}

/* Beside the row's other keys. Keys whose score is the offset alone round alike, which leaves P as
 * it is, so the others' errors are counted from theirs. */
static double relative_rounding_error(const head_model *h, int a, int b,
                                      const score_terms *varied) {
    const double *scores = h->table->scores[a];
    double error = rounding_error(h->m, scores[b]);
    for (int plain = 0; plain < h->table->keys.count; plain++)
        if (varied[plain].sizes == 0)
            return varied[b].sizes == 0 ? 0 : hypot(error, rounding_error(h->m, scores[plain]));
    return error;
}

/* The channels in which all keys agree move a row's scores together, which changes lse and not P.
 */
static void find_pair_errors(head_model *h, int a, const bool *common) {
    const model *m = h->m;
    const rc_case *c = m->c;
    const rc_class_table *t = h->table;
    const double *q = t->queries.rows[a], top_derivative = t->cap_derivatives[a][t->top[a]];
    double scaling = rc_noise_rounds_operands(c, m->rules) ? m->u : 0, most_varied = 0,
           channels = 0;
    double rounding = m->score_rounding, tanh_error = rc_noise_tanh_error(c, m->rules);
    double offset = terms_of(m, q, t->keys.rows[0], common, true).sizes;
    double folding =
        scaling >= 0x1p-11 ? folding_error(m, q, t->keys.rows[0], common) : scaling * offset;
    score_terms varied[CLASSES];
    for (int b = 0; b < t->keys.count; b++) {
        varied[b] = terms_of(m, q, t->keys.rows[b], common, false);
        most_varied = fmax(most_varied, varied[b].sizes);
    }
    for (int64_t d = 0; d < c->head_dim; d++)
        channels += q[d] != 0;
    /* Equal terms round a dot product the same way, channel after channel. */
    h->products[a] = (offset + most_varied) * fmax(channels / 8, 1);
    h->offset_errors[a] =
        scaling * offset * top_derivative + rounding_error(m, t->scores[a][t->top[a]]);
    for (int b = 0; b < t->keys.count; b++) {
        double cap_derivative = t->cap_derivatives[a][b], score = t->scores[a][b];
        double scaled = scaling * (varied[b].exposed * cap_derivative +
                                   offset * fabs(cap_derivative - top_derivative));
        double error =
            hypot(scaled, relative_rounding_error(h, a, b, varied) + tanh_error * fabs(score));
        double raw = (scaling + rounding + 2 * m->f) * (offset + varied[b].sizes);
        h->errors[a][b] = (pair_errors){
            error * rc_noise_exp_growth(error),
            2 * folding * cap_derivative * rc_noise_exp_growth(folding * cap_derivative),
            c->softcap > 0 ? 2 * (raw * cap_derivative / c->softcap + tanh_error + rounding) : 0};
    }
}

static void survey_head(head_model *h) {
    const model *m = h->m;
    const rc_class_table *t = h->table;
    bool common[RC_MAX_HEAD_DIM];
    for (int64_t d = 0; d < m->c->head_dim; d++)
        common[d] = is_common(&t->keys, d);
    for (int a = 0; a < t->queries.count; a++) {
        h->q2[a] = rc_vector_dot(t->queries.rows[a], t->queries.rows[a], m->c->head_dim);
        if (t->top[a] >= 0)
            find_pair_errors(h, a, common);
    }
    for (int b = 0; b < t->keys.count; b++)
        h->k_length[b] = sqrt(rc_vector_dot(t->keys.rows[b], t->keys.rows[b], m->c->head_dim));
    for (int64_t token = 0; token < m->truth->exact.key_rows; token++) {
        double *longest = &h->v_length[t->keys.of_token[token]];
        *longest = fmax(*longest, sqrt(length2(m, RC_V, token, t->kv_head)));
        h->longest_v = fmax(h->longest_v, *longest);
    }
}

/* Equal terms round a running sum the same way, step after step. */
static double steps_error2(const model *m, double steps) {
    return rc_square(m->u) * (steps + (isinf(m->runs) ? rc_square(steps / 5) : 0));
}

/* The wide sums of a row's equal terms, likewise. */
static double long_sum_error(const model *m, double keys) {
    return m->f * (sqrt(keys) + keys / 4);
}

/* One query's weights, and what the forward leaves its backward. */
typedef struct {
    int64_t token;
    int a;
    const rc_runs *seen;
    double keys, p[CLASSES];
    double wide_error, total_error; /* relative, of each P and of the denominator */
    double out_noise2;
} query_row;

static query_row weigh_row(const head_model *h, int64_t token) {
    const model *m = h->m;
    const rc_class_table *t = h->table;
    query_row row = {token, .a = t->queries.of_token[token],
                     .seen = rc_mask_keys(m->mask, t->head, token)};
    double lse = *row_of(m, RC_LSE, token, t->head), largest_p = 0;
    for (int b = 0; b < t->keys.count; b++) {
        row.p[b] = h->counts[b] > 0 ? t->weights[row.a][b] * t->per_weight[token] : 0;
        row.keys += h->counts[b];
        row.total_error += row.p[b] * h->counts[b] * h->errors[row.a][b].score;
        largest_p = row.p[b] > largest_p ? row.p[b] : largest_p;
    }
    row.wide_error = rc_noise_wide_error(m->c, h->products[row.a], isinf(lse) ? 0 : lse, row.keys);
    row.total_error += long_sum_error(m, row.keys) + m->p_underflow * row.keys * largest_p;
    return row;
}

static double out_noise2(const head_model *h, const query_row *row) {
    const model *m = h->m;
    double terms = 0, weights_noise2 = 0, heaviest = 0,
           out2 = length2(m, RC_OUT, row->token, h->table->head);
    double runs = m->runs + (double)(m->c->ranks * row->seen->gaps);
    for (int b = 0; b < h->table->keys.count; b++) {
        double count = h->counts[b], pair = row->p[b] * h->v_length[b];
        double sum2 = rc_square(h->v_length[b]) * (isinf(runs)    ? count * count
                                                   : count < runs ? count
                                                                  : runs);
        terms += rc_square(row->p[b]) * sum2;
        weights_noise2 +=
            (rc_square(row->p[b] * h->errors[row->a][b].score) + rc_square(m->p_underflow)) * sum2;
        heaviest = pair > heaviest ? pair : heaviest;
    }
    double steps = rc_noise_narrow_steps(m->c, m->rules, RC_OUT, rc_summands_of_row(row->seen));
    double relative2 = 2 * rc_square(m->u) + steps_error2(m, steps) + rc_square(row->wide_error) +
                       rc_square(long_sum_error(m, row->keys));
    double noise2 =
        weights_noise2 + relative2 * fmax(terms, out2) +
        (rc_square(m->u) + rc_square(row->wide_error) + rc_square(row->total_error)) * out2 +
        rc_noise_merge2(m->c, row->keys) * rc_square(h->longest_v) +
        rc_noise_underflows2(m->c, RC_OUT, m->underflow, steps);
    return isinf(m->runs) ? noise2
                          : fmax(noise2, rc_square(least_graded_bound * heaviest / RC_ROW_LIMIT));
}

static double lse_noise(const head_model *h, const query_row *row) {
    const model *m = h->m;
    double lse = *row_of(m, RC_LSE, row->token, h->table->head);
    double dot_truncation =
        rc_noise_dot_truncation(m->c, m->rules) * (isinf(lse) ? 0 : fabs(lse) + 1);
    return sqrt(rc_square(row->wide_error) + rc_square(row->total_error) +
                rc_square(rc_noise_exp_error(m->c, m->rules)) +
                rc_square(h->offset_errors[row->a] + dot_truncation));
}

/* The sum of dS is near 0 in every tile, and the running dq no longer than the result, but for two
 * things: each rank's own part of v, and a key whose v is 0 until its tail has been added. */
static double dq_noise(const head_model *h, const query_row *row, const query_sums *sums) {
    const model *m = h->m;
    const rc_case *c = m->c;
    double dp_per_v = sqrt(sums->each[PLAIN_DOUT2] / (double)rc_case_v_head_dim(c));
    double delta = sqrt(sums->each[DELTA2]),
           dq = sqrt(length2(m, RC_DQ, row->token, h->table->head));
    double of_ranks = c->ranks > 1 ? 0.5 / sqrt((double)c->ranks) : 0;
    double terms = 0, weights_noise = 0, mean_k = 0, running_sum = 0, underflow = 0;
    for (int b = 0; b < h->table->keys.count; b++) {
        const pair_errors *e = &h->errors[row->a][b];
        double keys = h->counts[b] * h->k_length[b], dp = dp_per_v * h->v_length[b] + delta;
        double term = fabs(c->scale) * row->p[b] * keys * dp;
        terms += term;
        weights_noise += term * (e->score + e->cap_derivative);
        mean_k += fabs(c->scale) * row->p[b] * keys;
        running_sum += c->softcap > 0 ? term : h->v_length[b] == 0 ? 2 * term : of_ranks * term;
        underflow +=
            keys * (m->underflow * fmax(fabs(c->scale), 1) + m->p_underflow * fabs(c->scale) * dp);
    }
    double steps = rc_noise_narrow_steps(c, m->rules, RC_DQ, rc_summands_of_row(row->seen));
    double relative2 =
        5 * rc_square(m->u) + rc_square(row->wide_error) + rc_square(long_sum_error(m, row->keys));
    double row_error = row->total_error + h->errors[row->a][h->table->top[row->a]].backward;
    return sqrt(relative2 * rc_square(fmax(terms, dq)) + rc_square(weights_noise) +
                rc_square(row_error * dq) +
                steps_error2(m, steps) *
                    (rc_square(dq + running_sum) + rc_square(terms) / row->keys) +
                sums->each[DELTA_NOISE2] * rc_square(mean_k) + rc_square(underflow) +
                rc_noise_underflows2(c, RC_DQ, m->underflow, steps));
}

static query_sums *sums_of(const head_model *h, int64_t token) {
    return &h->m->of_query[h->table->kv_head * h->m->truth->exact.rows + token];
}

static void model_query(void *context, int64_t token, const rc_class_sum *of_keys) {
    head_model *h = context;
    const model *m = h->m;
    for (int b = 0; b < h->table->keys.count; b++)
        h->counts[b] = (double)of_keys[b].count;
    int64_t head = h->table->head, index = token * m->c->heads + head;
    query_row row = weigh_row(h, token);
    row.out_noise2 = out_noise2(h, &row);
    m->truth->noise[RC_OUT][index] = sqrt(row.out_noise2);
    m->truth->noise[RC_LSE][index] = lse_noise(h, &row);
    if (m->rules->forward_only)
        return;
    double dim = (double)rc_case_v_head_dim(m->c), dout2 = length2(m, RC_DOUT, token, head);
    double delta2 = rc_square(rc_vector_dot(row_of(m, RC_DOUT, token, head),
                                            row_of(m, RC_OUT, token, head), (int64_t)dim));
    double error2 = rc_square(row.wide_error) + rc_square(row.total_error);
    double delta_noise2 = row.out_noise2 * dout2 / dim + (4 * rc_square(m->u) + error2) * delta2 +
                          rc_square(4 * m->f * h->longest_v) * dout2;
    query_sums *sums = sums_of(h, token);
    *sums = (query_sums){{dout2, delta2, delta_noise2, dout2 * error2, delta2 * error2, dout2}};
    m->truth->noise[RC_DQ][index] = row.keys > 0 ? dq_noise(h, &row, sums) : m->underflow;
    for (int i = 0; i < PLAIN_DOUT2; i++)
        sums->each[i] *= rc_square(h->table->per_weight[token]);
}

/* dout has random signs, so a key's terms are independent. */
static void model_key(void *context, int64_t token, const rc_class_sum *of_queries) {
    const head_model *h = context;
    const model *m = h->m;
    const rc_class_table *t = h->table;
    key_sums *key = &m->of_key[token * m->c->kv_heads + t->kv_head];
    double u2 = rc_square(m->u), scale2 = rc_square(m->c->scale);
    double dp2 = length2(m, RC_V, token, t->kv_head) / (double)rc_case_v_head_dim(m->c);
    for (int a = 0, b = t->keys.of_token[token]; a < t->queries.count; a++) {
        if (of_queries[a].count == 0)
            continue;
        double s[QUERY_SUMS], w2 = rc_square(t->weights[a][b]), q2 = scale2 * h->q2[a];
        for (int i = 0; i < QUERY_SUMS; i++)
            s[i] = fabs(of_queries[a].totals[i]);
        const pair_errors *e = &h->errors[a][b];
        double error2 = u2 + rc_square(e->score) + rc_square(e->backward);
        double ds2 = w2 * (dp2 * s[DOUT2] + s[DELTA2]);
        key->dv_terms += w2 * s[DOUT2];
        key->dv_noise2 += w2 * (error2 * s[DOUT2] + s[DOUT2_BY_ERROR2]);
        key->dv_underflow2 += rc_square(m->p_underflow) * s[PLAIN_DOUT2];
        key->dk_terms += q2 * ds2;
        key->dk_noise2 +=
            q2 * (ds2 * (error2 + 3 * u2 + rc_square(e->cap_derivative)) +
                  w2 * (dp2 * s[DOUT2_BY_ERROR2] + s[DELTA2_BY_ERROR2] + s[DELTA_NOISE2]));
        key->dk_underflow2 +=
            (double)of_queries[a].count * h->q2[a] * rc_square(m->underflow) * fmax(scale2, 1) +
            q2 * rc_square(2 * m->p_underflow * h->longest_v) * s[PLAIN_DOUT2] /
                (double)rc_case_v_head_dim(m->c);
    }
}

static const double *query_terms(void *context, int64_t query, double *room) {
    (void)room;
    return sums_of(context, query)->each;
}

static void model_head(void *context, const rc_class_table *t) {
    head_model h = {context, .table = t};
    const rc_mask *mask = h.m->mask;
    const rc_mask_group *group = rc_mask_group_of(mask, t->head);
    survey_head(&h);
    rc_sliding_run(&(rc_sliding){group->of_query, mask->queries, mask->keys, 0, t->keys.count,
                                 t->keys.of_token, NULL, model_query, &h});
    if (!h.m->rules->forward_only)
        rc_sliding_run(&(rc_sliding){group->of_key, mask->keys, mask->queries, QUERY_SUMS,
                                     t->queries.count, t->queries.of_token, query_terms, model_key,
                                     &h});
}

/* A class's error is one factor on its whole sum, which may be longer than its terms suggest. */
static double key_noise(const model *m, rc_tensor tensor, int64_t index, double terms,
                        double noise2, double underflow2) {
    const rc_summands queries =
        rc_summands_of_key(m->c, m->mask, index % m->c->kv_heads, index / m->c->kv_heads);
    double result2 = length2(m, tensor, 0, index);
    double steps = rc_noise_narrow_steps(m->c, m->rules, tensor, queries);
    return sqrt(noise2 * (terms > 0 ? fmax(result2 / terms, 1) : 1) + underflow2 +
                rc_noise_summation2(m->c, m->rules, queries.count, steps, terms, result2) +
                rc_noise_underflows2(m->c, tensor, m->underflow, steps));
}

static void write_key_noise(const model *m) {
    int64_t rows = m->truth->exact.key_rows * m->c->kv_heads;
#pragma omp parallel for if (rows > 4096)
    for (int64_t i = 0; i < rows; i++) {
        const key_sums *key = &m->of_key[i];
        m->truth->noise[RC_DK][i] =
            key_noise(m, RC_DK, i, key->dk_terms, key->dk_noise2, key->dk_underflow2);
        m->truth->noise[RC_DV][i] =
            key_noise(m, RC_DV, i, key->dv_terms, key->dv_noise2, key->dv_underflow2);
    }
}

rc_status rc_noise_classes(const rc_problem *problem, const rc_rules *rules, rc_scatter scatter,
                           rc_truth *truth, rc_error *err) {
    const rc_case *c = &problem->c;
    rc_pool pool = {0};
    rc_tensors wanted = truth->exact;
    int64_t gradients = !rules->forward_only;
    model m = {
        c,
        &problem->mask,
        rules,
        truth,
        .u = rc_noise_roundoff(c, rules),
        .f = rc_dtype_roundoff(rc_dtype_wide(c->dtype)),
        /* TF32 holds these q and k exactly. */
        .score_rounding = rc_noise_has_tf32(c, rules) ? 0 : rc_noise_score_rounding(c, rules),
        .p_underflow = rc_noise_underflow(c->dtype),
        /* These inputs are far from 1, and only exp flushes early. */
        .underflow = c->dtype == RC_FP16 ? rc_noise_underflow(c->dtype) : 0x1p-120,
        .runs = truth->kind == RC_GRADED ? rc_noise_runs(c, scatter.keys) : INFINITY,
        .of_key = rc_pool_zeros(&pool, gradients * wanted.key_rows * c->kv_heads, sizeof(key_sums)),
        .of_query = rc_pool_alloc(&pool, gradients * wanted.rows * c->kv_heads, sizeof(query_sums)),
    };
    wanted.data[RC_DOUT] = gradients ? wanted.data[RC_DOUT] : NULL;
    rc_status status =
        pool.exhausted
            ? RC_OUT_OF_MEMORY(err)
            : rc_exact_by_classes(c, m.mask, &wanted, &(rc_class_observer){model_head, &m}, err);
    if (status == RC_OK && gradients)
        write_key_noise(&m);
    rc_pool_free(&pool);
    return status;
}
