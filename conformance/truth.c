#include "conformance/truth.h"

#include "conformance/inputs.h"
#include "reference/exact/attention.h"
#include "reference/vector.h"

#include <math.h>

enum { MAX_QUERIES = RC_EXACT_MAX_QUERIES };

/* Below, "terms" is the sum of the squared lengths of the vectors that a result adds up, and a name
 * that ends in 2 is a square. */

typedef struct {
    double keys, largest_k2, largest_v2;
    double out_terms;
    double mean_k; /* the length of k, averaged under P */
    double dq_terms;
    double dq_noise2; /* from the terms' own errors */

    /* Known once all of the row's weights have been seen. */
    bool settled;
    double q2, dout2;
    double weight_error2; /* of P, relative, before it is rounded to the input type */
    double out_noise2, delta_noise2;
} query_row;

typedef struct {
    double k2, v2;
    double queries;
    double dk_terms, dv_terms;
    double dk_noise2, dv_noise2; /* from the terms' own errors */
} key_row;

typedef struct {
    const rc_case *c;
    const rc_tensors *exact;
    double input2;      /* the squared roundoff of the input type */
    double wide;        /* the roundoff of scores and running sums */
    double tiny2;       /* the squared absolute error of a rounding that underflows */
    query_row *queries; /* [heads, tokens] */
    key_row *keys;      /* [kv_heads, tokens] */
} model;

static double square(double x) {
    return x * x;
}

static double dot(const model *m, rc_tensor left, rc_tensor right, int64_t token, int64_t head) {
    const double *a = rc_tensor_at(m->c, m->exact, left, token, head);
    const double *b = rc_tensor_at(m->c, m->exact, right, token, head);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t channel = 0; channel < m->c->head_dim; channel++)
        sum += a[channel] * b[channel];
    return sum;
}

static double length2(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    return dot(m, tensor, tensor, token, head);
}

/* What adding up `count` terms costs: the running sum's roundings, each step's partial result in
 * the input type, and the result in the input type. Tensor cores truncate their sums, so for 16-bit
 * inputs that error grows with the count and not with its root. */
static double summation_noise2(const model *m, double count, double terms, double result2) {
    double drift = rc_dtype_size(m->c->dtype) == 2 ? count / 4 : 0;
    double running2 = square(m->wide * (sqrt(count) + drift));
    return (running2 + m->input2) * fmax(terms, result2) + m->input2 * result2 +
           m->tiny2 * (double)(m->c->head_dim * (m->c->ranks + 1));
}

static query_row *query_at(const model *m, int64_t token, int64_t head) {
    return &m->queries[head * m->exact->rows + token];
}

static key_row *keys_of(const model *m, int64_t query_head) {
    return &m->keys[query_head / (m->c->heads / m->c->kv_heads) * m->exact->rows];
}

RC_VECTORISED static void watch_weights(void *context, const rc_exact_tile *tile) {
    const model *m = context;
    const key_row *keys = keys_of(m, tile->head);
    double out_terms[MAX_QUERIES] = {0}, mean_k[MAX_QUERIES] = {0}, largest_k2 = 0, largest_v2 = 0;
    for (int64_t j = 0; j < tile->keys; j++) {
        const key_row *key = &keys[tile->key_tokens[j]];
        const double *p = tile->p + j * tile->stride, v2 = key->v2, k = sqrt(key->k2);
        largest_k2 = key->k2 > largest_k2 ? key->k2 : largest_k2;
        largest_v2 = v2 > largest_v2 ? v2 : largest_v2;
        for (int64_t i = 0; i < tile->queries; i++) {
            out_terms[i] += p[i] * p[i] * v2;
            mean_k[i] += p[i] * k;
        }
    }
    for (int64_t i = 0; i < tile->queries; i++) {
        query_row *row = query_at(m, tile->query_tokens[i], tile->head);
        row->keys += (double)tile->keys;
        row->out_terms += out_terms[i];
        row->mean_k += mean_k[i];
        row->largest_k2 = largest_k2 > row->largest_k2 ? largest_k2 : row->largest_k2;
        row->largest_v2 = largest_v2 > row->largest_v2 ? largest_v2 : row->largest_v2;
    }
}

static void settle(const model *m, query_row *row, int64_t token, int64_t head) {
    const rc_case *c = m->c;
    double dim = (double)c->head_dim, out2 = length2(m, RC_OUT, token, head);
    double lse = *(double *)rc_tensor_at(c, m->exact, RC_LSE, token, head);
    row->settled = true;
    row->q2 = length2(m, RC_Q, token, head);
    row->dout2 = length2(m, RC_DOUT, token, head);

    /* An absolute error in a score or in lse is a relative one in P. They come from the dot
     * product, from rounding lse at each merge, from exp, and from the softmax's denominator. */
    double score = 2 * fabs(c->scale) * sqrt(row->q2 * row->largest_k2);
    double merges = sqrt(dim / 4 + 2 * (double)c->ranks) * fabs(lse);
    row->weight_error2 = square(m->wide * (score + merges + 16 + sqrt(row->keys)));

    row->out_noise2 = (m->input2 + row->weight_error2) * row->out_terms +
                      row->weight_error2 * out2 + m->tiny2 * row->keys * row->largest_v2 +
                      summation_noise2(m, row->keys, row->out_terms, out2);

    /* delta = dout . out inherits out's error. The dot products in delta and dP add their own. */
    row->delta_noise2 =
        row->out_noise2 * row->dout2 / dim +
        (m->input2 + row->weight_error2) * square(dot(m, RC_OUT, RC_DOUT, token, head)) +
        square(4 * m->wide) * row->dout2 * row->largest_v2;
}

/* The squared absolute error of a dS that underflows, times the scale, which may come first. */
static double ds_underflow2(const model *m) {
    return m->tiny2 * fmax(square(m->c->scale), 1);
}

RC_VECTORISED static void watch_gradients(void *context, const rc_exact_tile *tile) {
    const model *m = context;
    double scale2 = square(m->c->scale), input2 = m->input2, tiny2 = m->tiny2;
    double q2[MAX_QUERIES], dout2[MAX_QUERIES], p_error2[MAX_QUERIES], delta_noise2[MAX_QUERIES];
    double dq_terms[MAX_QUERIES] = {0}, dq_noise2[MAX_QUERIES] = {0};
    double dk_underflow2 = 0, dv_underflow2 = 0;
    for (int64_t i = 0; i < tile->queries; i++) {
        query_row *row = query_at(m, tile->query_tokens[i], tile->head);
        if (!row->settled)
            settle(m, row, tile->query_tokens[i], tile->head);
        q2[i] = scale2 * row->q2;
        dout2[i] = row->dout2;
        p_error2[i] = input2 + row->weight_error2;
        delta_noise2[i] = row->delta_noise2;
        dk_underflow2 += ds_underflow2(m) * row->q2;
        dv_underflow2 += tiny2 * row->dout2;
    }

    key_row *keys = keys_of(m, tile->head);
    for (int64_t j = 0; j < tile->keys; j++) {
        key_row *key = &keys[tile->key_tokens[j]];
        const double *p = tile->p + j * tile->stride, *ds = tile->ds + j * tile->stride;
        double k2 = scale2 * key->k2, dk_terms = 0, dv_terms = 0, dk_noise2 = 0, dv_noise2 = 0;
#pragma omp simd reduction(+ : dk_terms, dv_terms, dk_noise2, dv_noise2)
        for (int64_t i = 0; i < tile->queries; i++) {
            double p2 = p[i] * p[i], ds2 = ds[i] * ds[i];
            /* dS is rounded itself, and may come from a P that was rounded or underflowed. */
            double ds_noise2 = ds2 * (input2 + p_error2[i] + 2 * tiny2 / (p2 + tiny2));
            dq_terms[i] += ds2 * k2;
            dk_terms += ds2 * q2[i];
            dv_terms += p2 * dout2[i];
            dq_noise2[i] += ds_noise2 * k2;
            dk_noise2 += (ds_noise2 + p2 * delta_noise2[i]) * q2[i];
            dv_noise2 += p2 * p_error2[i] * dout2[i];
        }
        key->queries += (double)tile->queries;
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

static void write_query_noise(const model *m, rc_truth *truth, int64_t token, int64_t head) {
    const query_row *row = query_at(m, token, head);
    double dq2 = length2(m, RC_DQ, token, head);
    /* The errors of lse and delta are common to the row's terms, so they add up in full. */
    double dq_noise2 = row->dq_noise2 + row->weight_error2 * dq2 +
                       row->delta_noise2 * square(m->c->scale * row->mean_k) +
                       ds_underflow2(m) * row->keys * row->largest_k2 +
                       summation_noise2(m, row->keys, row->dq_terms, dq2);
    int64_t index = token * m->c->heads + head;
    truth->noise[RC_OUT][index] = sqrt(row->out_noise2);
    truth->noise[RC_LSE][index] = sqrt(row->weight_error2);
    truth->noise[RC_DQ][index] = sqrt(dq_noise2);
}

static void write_key_noise(const model *m, rc_truth *truth, int64_t token, int64_t head) {
    const key_row *key = &m->keys[head * m->exact->rows + token];
    double dk2 = length2(m, RC_DK, token, head), dv2 = length2(m, RC_DV, token, head);
    int64_t index = token * m->c->kv_heads + head;
    truth->noise[RC_DK][index] =
        sqrt(key->dk_noise2 + summation_noise2(m, key->queries, key->dk_terms, dk2));
    truth->noise[RC_DV][index] =
        sqrt(key->dv_noise2 + summation_noise2(m, key->queries, key->dv_terms, dv2));
}

/* A pass must mean something: refuses a case whose bounds would let a wrong result through, or
 * whose right gradients overflow. */
static rc_status check_judgeable(const model *m, rc_error *err) {
    const double most_weight_error = 0x1p-6, most_in_fp16 = 0x1p15;
    const rc_case *c = m->c;
    for (int64_t i = 0; i < c->heads * m->exact->rows; i++)
        if (!(m->queries[i].weight_error2 <= square(most_weight_error)))
            return RC_FAIL(err, RC_UNAVAILABLE,
                           "scale %g makes scores too large for fp32 to tell their weights apart; "
                           "lower it, or use dtype fp64",
                           c->scale);
    for (rc_tensor t = RC_DQ; c->dtype == RC_FP16 && t < RC_TENSORS; t++)
        for (int64_t token = 0; token < m->exact->rows; token++)
            for (int64_t head = 0; head < rc_tensor_heads(c, t); head++)
                if (length2(m, t, token, head) > square(most_in_fp16))
                    return RC_FAIL(err, RC_UNAVAILABLE, "%s could overflow fp16; lower scale",
                                   rc_tensor_names[t]);
    return RC_OK;
}

static rc_status run_model(model *m, rc_truth *truth, rc_error *err) {
    const rc_case *c = m->c;
    int64_t tokens = m->exact->rows;
    for (int64_t token = 0; token < tokens; token++)
        for (int64_t head = 0; head < c->kv_heads; head++)
            m->keys[head * tokens + token] =
                (key_row){.k2 = length2(m, RC_K, token, head), .v2 = length2(m, RC_V, token, head)};
    const rc_exact_observer observer = {watch_weights, watch_gradients, m};
    RC_TRY(rc_exact_attention(c, m->exact, &observer, err));
    for (int64_t token = 0; token < tokens; token++) {
        for (int64_t head = 0; head < c->heads; head++)
            write_query_noise(m, truth, token, head);
        for (int64_t head = 0; head < c->kv_heads; head++)
            write_key_noise(m, truth, token, head);
    }
    return check_judgeable(m, err);
}

rc_status rc_truth_make(const rc_case *c, rc_pool *pool, rc_truth *truth, rc_error *err) {
    /* Half of fp16's smallest step. The others lie well above where exp may flush to 0. */
    static const double tiny[RC_DTYPES] = {0x1p-70, 0x1p-25, 0x1p-70, 1e-100};
    int64_t tokens = rc_case_tokens(c);
    *truth = (rc_truth){.exact = rc_tensors_alloc(c, tokens, RC_FP64, pool)};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        truth->noise[t] = rc_pool_alloc(pool, tokens * rc_tensor_heads(c, t), sizeof(double));
    rc_pool scratch = {0};
    model m = {
        .c = c,
        .exact = &truth->exact,
        .input2 = square(rc_dtype_roundoff(c->dtype)),
        .wide = rc_dtype_roundoff(rc_dtype_wide(c->dtype)),
        .tiny2 = square(tiny[c->dtype]),
        .queries = rc_pool_zeros(&scratch, tokens * c->heads, sizeof(query_row)),
        .keys = rc_pool_alloc(&scratch, tokens * c->kv_heads, sizeof(key_row)),
    };
    rc_status status = pool->exhausted || scratch.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
    if (status == RC_OK) {
        rc_inputs_fill(c, &truth->exact);
        status = run_model(&m, truth, err);
    }
    rc_pool_free(&scratch);
    return status;
}
