#include "conformance/bounds/models.h"
#include "conformance/bounds/repetition.h"
#include "conformance/inputs/scores.h"
#include "reference/base/vector.h"
#include "reference/exact/attention.h"

#include <math.h>
#include <string.h>

enum { MAX_QUERIES = RC_EXACT_MAX_QUERIES };

static const double any_finite_value = 1e30;

/* Below, "terms" is the sum of the squared lengths of the vectors that a result adds up, and a name
 * that ends in 2 is a square. */

typedef struct {
    double keys, largest_k2, largest_varied_k2, largest_v2;
    double out_terms;
    double out_terms_by_k2; /* each times its key's varied_k2 */
    double mean_k;          /* the length of k, averaged under P */
    double mean_varied_k2;  /* the same for its square, without the offset channels */
    double mean_score2, out_terms_by_score2; /* likewise, if scores are rounded */
    double dq_terms;
    double dq_noise2; /* from the terms' own errors */

    /* Known once all of the row's weights have been seen. */
    bool finished;
    double q2, dout2;
    double weight_error2;         /* of P, relative, before it is rounded to the input type */
    double wide_error;            /* the part of that which comes from the wide type */
    double scaling_error2;        /* the rest of it, per unit of a key's varied_k2 */
    double score_rounding_error2; /* and per unit of a squared score */
    double lse_noise2, out_noise2, delta_noise2;
} query_row;

typedef struct {
    double k2, varied_k2, v2, copies;
    double queries;
    double dk_terms, dv_terms;
    double dk_noise2, dv_noise2; /* from the terms' own errors */
    double
        k_scaling_error2; /* of P: scaling k moves its scores alike for queries that lean one way */
} key_row;

typedef struct {
    const rc_case *c;
    const rc_mask *mask;
    const rc_rules *rules;
    const rc_tensors *exact;
    const bool *sampled;
    int64_t offset_channels;
    double u2;                       /* the squared roundoff of the input type */
    double score_rounding;           /* relative */
    double scale_error;              /* relative, and common to all scores */
    double f;                        /* the roundoff of scores and running sums */
    double underflow2;               /* the squared absolute error of a rounding that underflows */
    double most_narrow_terms;        /* of a sum that may be rounded tile by tile */
    query_row *queries;              /* [heads, tokens] */
    key_row *keys;                   /* [kv_heads, tokens] */
    const rc_repetition *repetition; /* NULL for seeded inputs, which have none */
} model;

static double dot_from(const model *m, rc_tensor left, rc_tensor right, int64_t token, int64_t head,
                       int64_t first_channel) {
    const double *a = rc_tensor_at(m->c, m->exact, left, token, head);
    const double *b = rc_tensor_at(m->c, m->exact, right, token, head);
    double sum = 0;
    int64_t channels = rc_tensor_channels(m->c, left);
#pragma omp simd reduction(+ : sum)
    for (int64_t channel = first_channel; channel < channels; channel++)
        sum += a[channel] * b[channel];
    return sum;
}

static double length2(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    return dot_from(m, tensor, tensor, token, head, 0);
}

static double varied_length2(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    return dot_from(m, tensor, tensor, token, head, m->offset_channels);
}

static double summation_noise2(const model *m, rc_tensor tensor, rc_summands summed, double terms,
                               double result2) {
    const rc_summands narrow = {fmin(summed.count, m->most_narrow_terms),
                                fmin(summed.reach, m->most_narrow_terms)};
    double steps = rc_noise_narrow_steps(m->c, m->rules, tensor, narrow);
    return rc_noise_summation2(m->c, m->rules, summed.count, steps, terms, result2) +
           rc_noise_underflows2(m->c, tensor, rc_noise_underflow(m->c->dtype), steps);
}

static query_row *query_at(const model *m, int64_t token, int64_t head) {
    return &m->queries[head * m->exact->rows + token];
}

static double query_copies(const model *m, const query_row *row) {
    return m->repetition ? m->repetition->query_copies[row - m->queries] : 1;
}

static double delta_copies(const model *m, const query_row *row) {
    return m->repetition ? m->repetition->delta_copies[row - m->queries] : 1;
}

static key_row *keys_of(const model *m, int64_t query_head) {
    return &m->keys[query_head / (m->c->heads / m->c->kv_heads) * m->exact->key_rows];
}

static double lse_at(const model *m, int64_t token, int64_t head) {
    double lse = *(double *)rc_tensor_at(m->c, m->exact, RC_LSE, token, head);
    return isinf(lse) ? 0 : lse;
}

/* log2 to within 1, in a form that vectorises. */
static inline double rough_log2(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (int32_t)(bits >> 52) - 1023;
}

/* No less than the squared score that gives this weight. */
static inline double score2_of(double p, double lse) {
    return rc_square(fabs(lse + M_LN2 * (rough_log2(p) + 0.5)) + M_LN2 / 2);
}

RC_VECTORISED static void observe_scores(const model *m, const rc_exact_tile *tile) {
    const key_row *keys = keys_of(m, tile->head);
    double lse[MAX_QUERIES], mean[MAX_QUERIES] = {0}, terms[MAX_QUERIES] = {0};
    for (int64_t i = 0; i < tile->queries; i++)
        lse[i] = lse_at(m, tile->query_tokens[i], tile->head);
    for (int64_t j = 0; j < tile->keys; j++) {
        const key_row *key = &keys[tile->first_key + j];
        const double *p = tile->p + j * tile->stride, v2 = key->v2 * key->copies;
        for (int64_t i = 0; i < tile->queries; i++) {
            mean[i] += p[i] * score2_of(p[i], lse[i]);
            terms[i] += p[i] * p[i] * v2 * score2_of(p[i], lse[i]);
        }
    }
    for (int64_t i = 0; i < tile->queries; i++) {
        query_row *row = query_at(m, tile->query_tokens[i], tile->head);
        row->mean_score2 += mean[i];
        row->out_terms_by_score2 += terms[i];
    }
}

RC_VECTORISED static void observe_weights(void *context, const rc_exact_tile *tile) {
    const model *m = context;
    const key_row *keys = keys_of(m, tile->head);
    if (m->score_rounding > 0)
        observe_scores(m, tile);
    double out_terms[MAX_QUERIES] = {0}, mean_k[MAX_QUERIES] = {0}, varied[MAX_QUERIES] = {0};
    double by_k2[MAX_QUERIES] = {0};
    double largest_k2 = 0, largest_varied_k2 = 0, largest_v2 = 0;
    for (int64_t j = 0; j < tile->keys; j++) {
        const key_row *key = &keys[tile->first_key + j];
        const double *p = tile->p + j * tile->stride, v2 = key->v2 * key->copies, k = sqrt(key->k2);
        double varied_k2 = key->varied_k2;
        largest_k2 = key->k2 > largest_k2 ? key->k2 : largest_k2;
        largest_varied_k2 = varied_k2 > largest_varied_k2 ? varied_k2 : largest_varied_k2;
        largest_v2 = key->v2 > largest_v2 ? key->v2 : largest_v2;
        for (int64_t i = 0; i < tile->queries; i++) {
            out_terms[i] += p[i] * p[i] * v2;
            by_k2[i] += p[i] * p[i] * v2 * varied_k2;
            mean_k[i] += p[i] * k;
            varied[i] += p[i] * varied_k2;
        }
    }
    for (int64_t i = 0; i < tile->queries; i++) {
        query_row *row = query_at(m, tile->query_tokens[i], tile->head);
        row->out_terms += out_terms[i];
        row->out_terms_by_k2 += by_k2[i];
        row->mean_k += mean_k[i];
        row->mean_varied_k2 += varied[i];
        row->largest_k2 = largest_k2 > row->largest_k2 ? largest_k2 : row->largest_k2;
        row->largest_varied_k2 =
            largest_varied_k2 > row->largest_varied_k2 ? largest_varied_k2 : row->largest_varied_k2;
        row->largest_v2 = largest_v2 > row->largest_v2 ? largest_v2 : row->largest_v2;
    }
}

/* rc_repetition_exposure of q or dout to the rounding of `rounded`, which is q or out. */
static double exposure(const model *m, rc_tensor rounded, int64_t token, int64_t head) {
    if (!m->repetition)
        return 0;
    int64_t channels = rc_tensor_channels(m->c, rounded);
    const double *shares = rounded == RC_Q ? m->repetition->k_shares : m->repetition->v_shares;
    return rc_repetition_exposure(
        rc_tensor_at(m->c, m->exact, rounded, token, head),
        rc_tensor_at(m->c, m->exact, rounded == RC_Q ? RC_Q : RC_DOUT, token, head),
        shares + head / (m->c->heads / m->c->kv_heads) * channels, channels);
}

/* Scaling q or k in the input type moves each product in a score by one roundoff. The keys with
 * weight lean toward q, most of all in small heads. */
static double scaling_error2(const model *m, const query_row *row, int64_t token, int64_t head) {
    double dim = (double)rc_max(m->c->head_dim - m->offset_channels, 1);
    double error2 = rc_square(m->c->scale) * m->u2 *
                    fmax(varied_length2(m, RC_Q, token, head) * fmin(1, (1 + 16 / dim) / dim),
                         exposure(m, RC_Q, token, head));
    return error2 * rc_square(rc_noise_exp_growth(sqrt(error2 * row->largest_varied_k2)));
}

/* Some errors move a row's scores together, and so lse more than P. They have one sign in all rows,
 * and count four times, to fit the limit on bias. */
static double lse_noise2(const model *m, const query_row *row, double lse, bool offset) {
    const rc_case *c = m->c;
    double dot_truncation = rc_noise_dot_truncation(c, m->rules);
    double scaling = rc_noise_rounds_operands(c, m->rules) && offset ? sqrt(m->u2) : m->scale_error;
    return row->weight_error2 + rc_square(rc_noise_exp_error(c, m->rules)) +
           rc_square(4 * (dot_truncation + scaling) * (fabs(lse) + 1));
}

/* A large score has a few times the row's spread. */
static double tanh_error(const model *m, const query_row *row) {
    double spread = fabs(m->c->scale) * sqrt(row->q2 / (double)m->c->head_dim) * row->mean_k;
    return rc_noise_tanh_error(m->c, m->rules) * fmin(m->c->softcap, 3 * spread);
}

/* A query outside the sample has no terms. */
static rc_summands keys_of_query(const model *m, int64_t token, int64_t head) {
    return m->sampled && !m->sampled[token]
               ? (rc_summands){0, 0}
               : rc_summands_of_row(rc_mask_keys(m->mask, head, token));
}

static void finish_row(const model *m, query_row *row, int64_t token, int64_t head) {
    const rc_case *c = m->c;
    double dim = (double)rc_case_v_head_dim(c), out2 = length2(m, RC_OUT, token, head);
    double lse = lse_at(m, token, head);
    const rc_summands keys = keys_of_query(m, token, head);
    row->finished = true;
    row->keys = keys.count;
    row->q2 = length2(m, RC_Q, token, head);
    row->dout2 = length2(m, RC_DOUT, token, head);

    double score = fabs(c->scale) * sqrt(row->q2 * row->largest_k2);
    row->wide_error = rc_noise_wide_error(c, score, lse, row->keys);
    row->scaling_error2 =
        rc_noise_rounds_operands(c, m->rules) ? scaling_error2(m, row, token, head) : 0;
    row->score_rounding_error2 = rc_square(
        m->score_rounding * rc_noise_exp_growth(m->score_rounding * sqrt(row->mean_score2)));
    row->weight_error2 = rc_square(row->wide_error) + row->scaling_error2 * row->mean_varied_k2 +
                         row->score_rounding_error2 * row->mean_score2 +
                         rc_square(tanh_error(m, row));
    row->lse_noise2 = lse_noise2(m, row, lse, varied_length2(m, RC_Q, token, head) < row->q2);

    double merge_noise2 = rc_noise_merge2(c, row->keys) * row->largest_v2;
    double weights_noise2 = fmax(row->weight_error2 * row->out_terms,
                                 row->scaling_error2 * row->out_terms_by_k2 +
                                     row->score_rounding_error2 * row->out_terms_by_score2);
    row->out_noise2 = m->u2 * row->out_terms + weights_noise2 + row->weight_error2 * out2 +
                      m->underflow2 * row->keys * row->largest_v2 + merge_noise2 +
                      summation_noise2(m, RC_OUT, keys, row->out_terms, out2);

    /* delta = dout . out inherits out's error. The dot products in delta and dP add their own. */
    row->delta_noise2 =
        row->out_noise2 * fmax(row->dout2 / dim, exposure(m, RC_OUT, token, head)) +
        (m->u2 + row->weight_error2) * rc_square(dot_from(m, RC_OUT, RC_DOUT, token, head, 0)) +
        rc_square(4 * m->f) * row->dout2 * row->largest_v2;
}

/* The squared absolute error of a dS that underflows, times the scale, which may come first. */
static double ds_underflow2(const model *m) {
    return m->underflow2 * fmax(rc_square(m->c->scale), 1);
}

RC_VECTORISED static void observe_gradients(void *context, const rc_exact_tile *tile) {
    const model *m = context;
    double scale2 = rc_square(m->c->scale), u2 = m->u2, underflow2 = m->underflow2;
    double q2[MAX_QUERIES], dout2[MAX_QUERIES], row_error2[MAX_QUERIES], delta_noise2[MAX_QUERIES];
    double scaling_error2_of[MAX_QUERIES], keys_seen[MAX_QUERIES],
        scale_error_per_octave = m->scale_error * M_LN2;
    double score_rounding_error2[MAX_QUERIES], lse[MAX_QUERIES];
    double dq_terms[MAX_QUERIES] = {0}, dq_noise2[MAX_QUERIES] = {0};
    double dk_underflow2 = 0, dv_underflow2 = 0, largest_scaling_error2 = 0;
    /* TF32 rounds dout and v, which moves dP however small it is. */
    double tf32_dp_error2 =
        rc_noise_has_tf32(m->c, m->rules) ? 2 * u2 / (double)rc_case_v_head_dim(m->c) : 0;
    /* A softcap's derivative is at most 1, and moves by at most a score's error over the cap. */
    double cap_gain2 = m->c->softcap > 0 ? 1 + 4 / rc_square(m->c->softcap) : 1;
    for (int64_t i = 0; i < tile->queries; i++) {
        query_row *row = query_at(m, tile->query_tokens[i], tile->head);
        if (!row->finished)
            finish_row(m, row, tile->query_tokens[i], tile->head);
        double copies = query_copies(m, row);
        q2[i] = scale2 * row->q2 * copies;
        dout2[i] = row->dout2 * copies;
        row_error2[i] = u2 + row->weight_error2;
        scaling_error2_of[i] = row->scaling_error2;
        score_rounding_error2[i] = row->score_rounding_error2;
        lse[i] = lse_at(m, tile->query_tokens[i], tile->head);
        keys_seen[i] = row->keys;
        delta_noise2[i] = row->delta_noise2 * delta_copies(m, row) / copies;
        largest_scaling_error2 = fmax(largest_scaling_error2, row->scaling_error2);
        dk_underflow2 += ds_underflow2(m) * row->q2;
        dv_underflow2 += underflow2 * row->dout2;
    }
    largest_scaling_error2 *= m->repetition ? m->repetition->q_leaning[tile->head] : 0;

    key_row *keys = keys_of(m, tile->head);
    for (int64_t j = 0; j < tile->keys; j++) {
        key_row *key = &keys[tile->first_key + j];
        const double *p = tile->p + j * tile->stride, *ds = tile->ds + j * tile->stride;
        double k2 = scale2 * key->k2 * key->copies, varied_k2 = key->varied_k2;
        double dp_error2 = tf32_dp_error2 * key->v2;
        double dk_terms = 0, dv_terms = 0, dk_noise2 = 0, dv_noise2 = 0;
#pragma omp simd reduction(+ : dk_terms, dv_terms, dk_noise2, dv_noise2)
        for (int64_t i = 0; i < tile->queries; i++) {
            double p2 = p[i] * p[i], ds2 = ds[i] * ds[i];
            /* A score errs by more than those that have the weight if its key is long, or if it is
             * far from the row's usual one. */
            double pair_scale_error = scale_error_per_octave * rough_log2(p[i] * keys_seen[i]);
            double pair_error2 = u2 + scaling_error2_of[i] * varied_k2 +
                                 pair_scale_error * pair_scale_error +
                                 score_rounding_error2[i] * score2_of(p[i], lse[i]);
            double p_error2 = pair_error2 > row_error2[i] ? pair_error2 : row_error2[i];
            /* dS is rounded itself, and may come from a P that was rounded or underflowed. */
            double ds_noise2 =
                ds2 * (u2 + p_error2 * cap_gain2 + 2 * underflow2 / (p2 + underflow2)) +
                p2 * dout2[i] * dp_error2;
            dq_terms[i] += ds2 * k2;
            dk_terms += ds2 * q2[i];
            dv_terms += p2 * dout2[i];
            dq_noise2[i] += ds_noise2 * k2;
            dk_noise2 += (ds_noise2 + p2 * delta_noise2[i]) * q2[i];
            dv_noise2 += p2 * p_error2 * dout2[i];
        }
        key->queries += (double)tile->queries;
        key->k_scaling_error2 = fmax(key->k_scaling_error2, largest_scaling_error2 * varied_k2);
        key->dk_terms += dk_terms;
        key->dv_terms += dv_terms;
        key->dk_noise2 += dk_noise2 + dk_underflow2;
        key->dv_noise2 += dv_noise2 + dv_underflow2;
    }
    for (int64_t i = 0; i < tile->queries; i++) {
        query_row *row = query_at(m, tile->query_tokens[i], tile->head);
        row->dq_terms += dq_terms[i];
        row->dq_noise2 += dq_noise2[i];
    }
}

/* The product with q or k may use the copy that was scaled in the input type. */
static double scaled_copy_noise2(const model *m, double terms, double result2) {
    return rc_noise_rounds_operands(m->c, m->rules) ? m->u2 * fmax(terms, result2) : 0;
}

static void write_query_noise(const model *m, rc_truth *truth, int64_t token, int64_t head) {
    query_row *row = query_at(m, token, head);
    int64_t index = token * m->c->heads + head;
    if (!row->finished)
        finish_row(m, row, token, head);
    bool exact = rc_truth_is_exact(truth, RC_OUT, token);
    truth->noise[RC_OUT][index] = exact ? sqrt(row->out_noise2) : any_finite_value;
    truth->noise[RC_LSE][index] = exact ? sqrt(row->lse_noise2) : any_finite_value;

    if (m->rules->forward_only)
        return;
    /* The errors of lse and delta are common to the row's terms, so they add up in full. */
    double dq2 = length2(m, RC_DQ, token, head);
    truth->noise[RC_DQ][index] = sqrt(
        row->dq_noise2 + row->weight_error2 * dq2 +
        row->delta_noise2 * rc_square(m->c->scale * row->mean_k) +
        ds_underflow2(m) * row->keys * row->largest_k2 + scaled_copy_noise2(m, row->dq_terms, dq2) +
        summation_noise2(m, RC_DQ, keys_of_query(m, token, head), row->dq_terms, dq2));
}

static void write_key_noise(const model *m, rc_truth *truth, int64_t token, int64_t head) {
    const key_row *key = &m->keys[head * m->exact->key_rows + token];
    double dk2 = length2(m, RC_DK, token, head), dv2 = length2(m, RC_DV, token, head);
    int64_t index = token * m->c->kv_heads + head;
    rc_summands queries = rc_summands_of_key(m->c, m->mask, head, token);
    if (m->sampled)
        queries.reach = queries.count = fmin(queries.count, key->queries);
    truth->noise[RC_DK][index] = sqrt(key->dk_noise2 + key->k_scaling_error2 * dk2 +
                                      scaled_copy_noise2(m, key->dk_terms, dk2) +
                                      summation_noise2(m, RC_DK, queries, key->dk_terms, dk2));
    truth->noise[RC_DV][index] = sqrt(key->dv_noise2 + key->k_scaling_error2 * dv2 +
                                      summation_noise2(m, RC_DV, queries, key->dv_terms, dv2));
}

/* A sum of P delta over the queries, in which the errors of lse may all have one sign. Each rank
 * may round its share. */
static double dsinks_noise(const model *m, const rc_truth *truth, int64_t head) {
    double noise2 = 0, terms = 0, most_error2 = 0,
           result2 = rc_square(rc_tensor_doubles(m->exact, RC_DSINKS)[head]);
    for (int64_t token = 0; token < m->exact->rows; token++) {
        const query_row *row = query_at(m, token, head);
        if (!rc_truth_is_exact(truth, RC_OUT, token) || row->dout2 == 0)
            continue;
        double p2 = exp(2 * (rc_tensor_doubles(m->exact, RC_SINKS)[head] -
                             *(double *)rc_tensor_at(m->c, m->exact, RC_LSE, token, head)));
        double term2 = p2 * rc_square(dot_from(m, RC_OUT, RC_DOUT, token, head, 0));
        term2 *= query_copies(m, row);
        terms += term2;
        noise2 += (p2 + m->underflow2) * delta_copies(m, row) * row->delta_noise2 +
                  term2 * (m->u2 + row->lse_noise2);
        most_error2 = fmax(most_error2, rc_square(row->wide_error));
    }
    return sqrt(
        noise2 + most_error2 * result2 +
        summation_noise2(m, RC_OUT, (rc_summands){(double)m->exact->rows, 0}, terms, result2));
}

/* A pass must mean something: refuses a case whose bounds would let a wrong result through, or
 * whose right gradients overflow. */
static rc_status check_judgeable(const model *m, rc_error *err) {
    const double most_weight_error = 0x1p-6, most_in_fp16 = 0x1p15;
    const rc_case *c = m->c;
    for (int64_t i = 0; i < c->heads * m->exact->rows; i++)
        if (!(m->queries[i].wide_error <= most_weight_error))
            return RC_FAIL(err, RC_INVALID,
                           "scale %g makes scores too large for fp32 to tell their weights apart; "
                           "lower it, or use dtype fp64",
                           c->scale);
    for (rc_tensor t = RC_DQ;
         c->dtype == RC_FP16 && !m->rules->forward_only && t < RC_ROW_RESULTS_END; t++)
        for (int64_t token = 0; token < rc_tensor_rows(m->exact, t); token++)
            for (int64_t head = 0; head < rc_tensor_heads(c, t); head++)
                if (length2(m, t, token, head) > rc_square(most_in_fp16))
                    return RC_FAIL(err, RC_INVALID, "%s could overflow fp16; lower scale",
                                   rc_tensor_table[t].name);
    return RC_OK;
}

static rc_status run_model(model *m, rc_truth *truth, rc_error *err) {
    const rc_case *c = m->c;
    int64_t tokens = m->exact->rows, keys = m->exact->key_rows;
#pragma omp parallel for if (keys * c->kv_heads > 4096)
    for (int64_t token = 0; token < keys; token++)
        for (int64_t head = 0; head < c->kv_heads; head++)
            m->keys[head * keys + token] = (key_row){
                .k2 = length2(m, RC_K, token, head),
                .varied_k2 = varied_length2(m, RC_K, token, head),
                .v2 = length2(m, RC_V, token, head),
                .copies = m->repetition ? m->repetition->key_copies[head * keys + token] : 1};
    const rc_exact_observer observer = {observe_weights, observe_gradients, m};
    rc_tensors wanted = *m->exact;
    wanted.data[RC_DOUT] = m->rules->forward_only ? NULL : wanted.data[RC_DOUT];
    RC_TRY(rc_exact_attention_of(c, m->mask, &wanted, truth->sampled, &observer, err));
#pragma omp parallel for if (tokens * c->heads > 4096)
    for (int64_t token = 0; token < rc_max(tokens, keys); token++) {
        for (int64_t head = 0; token < tokens && head < c->heads; head++)
            write_query_noise(m, truth, token, head);
        for (int64_t head = 0; token < keys && truth->noise[RC_DK] && head < c->kv_heads; head++)
            write_key_noise(m, truth, token, head);
    }
    for (int64_t head = 0; truth->noise[RC_DSINKS] && head < c->heads; head++)
        truth->noise[RC_DSINKS][head] = dsinks_noise(m, truth, head);
    int64_t bound_vacuous = 0;
    for (int64_t i = 0; i < c->heads * tokens; i++)
        bound_vacuous += RC_ROW_LIMIT * sqrt(m->queries[i].weight_error2) > 1;
    /* A quarter of the peaked rows are there only for their overflow. */
    truth->bound_vacuous =
        8 * bound_vacuous > (truth->kind == RC_PEAKED ? 3 : 2) * c->heads * tokens;
    return check_judgeable(m, err);
}

/* Scaling in the input type mostly averages out. But the scale itself may be rounded first, and
 * values times a factor near a power of 2 all round the same way. Truncating to TF32 takes 3/8 of
 * a roundoff from q and from k. */
static double common_scale_error(const rc_case *c, const rc_rules *rules) {
    if (rc_noise_has_tf32(c, rules))
        return 0.75 * rc_noise_roundoff(c, rules);
    int exponent;
    double scale = frexp(fabs(c->scale), &exponent), roundoff = rc_dtype_roundoff(c->dtype),
           worst = 0;
    if (scale == 0 || rc_dtype_size(c->dtype) > 2 || !rules->narrow_scaling)
        return 0;
    const struct {
        double meant, used;
    } factors[] = {{scale, scale},
                   {scale, rc_dtype_rounded(c->dtype, scale)},
                   {scale * M_LOG2E, scale * M_LOG2E}};
    for (int i = 0; i < RC_COUNT(factors); i++) {
        double sum = 0, weights = 0;
        for (int step = 0; step * 2 * roundoff < 1; step++) {
            double x = 1 + step * 2 * roundoff;
            sum += rc_dtype_rounded(c->dtype, x * factors[i].used) / (x * factors[i].meant) / x;
            weights += 1 / x;
        }
        worst = fmax(worst, fabs(sum / weights - 1));
    }
    return worst;
}

rc_status rc_noise_dense(const rc_problem *problem, const rc_rules *rules, rc_truth *truth,
                         rc_error *err) {
    const rc_case *c = &problem->c;
    int64_t tokens = truth->exact.rows;
    rc_pool scratch = {0};
    model m = {
        .c = c,
        .mask = &problem->mask,
        .rules = rules,
        .exact = &truth->exact,
        .sampled = truth->sampled,
        .offset_channels = truth->kind == RC_PEAKED ? rc_scores_offset_channels(c) : 0,
        .u2 = rc_square(rc_noise_roundoff(c, rules)),
        .score_rounding = rc_noise_score_rounding(c, rules),
        .scale_error = common_scale_error(c, rules),
        .f = rc_dtype_roundoff(rc_dtype_wide(c->dtype)),
        /* A sample has too few rows to show a small bias through more noise than this. */
        .most_narrow_terms = truth->sampled ? 8192 : INFINITY,
        .underflow2 = rc_square(rc_noise_underflow(c->dtype)),
        .queries = rc_pool_zeros(&scratch, tokens * c->heads, sizeof(query_row)),
        .keys = rc_pool_alloc(&scratch, truth->exact.key_rows * c->kv_heads, sizeof(key_row)),
    };
    rc_repetition repetition;
    if (truth->kind == RC_GIVEN) {
        repetition = rc_repetition_make(c, &truth->exact, &scratch);
        m.repetition = &repetition;
    }
    /* A row's noise is 2 to 3 roundoffs of its length, and the row grows like the cube of the scale
     * at most. Under peaked scores, a backward that scales otherwise than the forward is off by
     * more. */
    truth->drift = (truth->kind == RC_PEAKED ? 4 : 1.25) * m.scale_error / sqrt(m.u2);
    rc_status status = scratch.exhausted ? RC_OUT_OF_MEMORY(err) : run_model(&m, truth, err);
    if (status == RC_OK && m.repetition) {
        truth->copies = rc_repetition_rows(c, &truth->exact, &scratch);
        status = scratch.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
    }
    rc_pool_free(&scratch);
    return status;
}
