#include "conformance/bounds/repetition.h"

#include "reference/base/integer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t hash;
    int64_t token;
} tagged;

static uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Of those bits of each value that `mask` has. */
static uint64_t hash_row(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t token,
                         int64_t head, uint64_t mask, uint64_t hash) {
    const double *row = rc_tensor_at(c, t, tensor, token, head);
    for (int64_t channel = 0; channel < rc_tensor_channels(c, tensor); channel++) {
        hash = (hash ^ (bits_of(row[channel] + 0.0) & mask)) * 0x9E3779B97F4A7C15u + 1;
        hash ^= hash >> 29;
    }
    return hash;
}

static int by_hash_then_token(const void *left, const void *right) {
    const tagged *a = left, *b = right;
    return a->hash != b->hash ? (a->hash > b->hash) - (a->hash < b->hash)
                              : (a->token > b->token) - (a->token < b->token);
}

/* Gives each token 2n - 1, where it is the nth with its hash. Negative tokens count backwards. */
static void count_copies(tagged *tags, int64_t count, double *copies) {
    qsort(tags, count, sizeof *tags, by_hash_then_token);
    for (int64_t i = 0, first = 0; i < count; i++) {
        first = tags[i].hash == tags[first].hash ? first : i;
        copies[llabs(tags[i].token)] = (double)(2 * (i - first) + 1);
    }
}

/* The mean squared length of a head's rows, or of their distances from the first. */
static double mean_square(const rc_case *c, const rc_tensors *t, rc_tensor tensor, int64_t head,
                          bool from_first) {
    const double *first = rc_tensor_at(c, t, tensor, 0, head);
    double sum = 0;
    for (int64_t token = 0; token < rc_tensor_rows(t, tensor); token++) {
        const double *row = rc_tensor_at(c, t, tensor, token, head);
        for (int64_t channel = 0; channel < c->head_dim; channel++)
            sum += pow(row[channel] - (from_first ? first[channel] : 0), 2);
    }
    return sum / (double)rc_tensor_rows(t, tensor);
}

/* As for seeded inputs, but with the spread that the scores really have. */
static bool has_flat_scores(const rc_case *c, const rc_tensors *t, int64_t head) {
    if (t->rows == 0 || t->key_rows == 0)
        return false;
    double k2 = mean_square(c, t, RC_K, head / (c->heads / c->kv_heads), true) / 2;
    double spread =
        fabs(c->scale) * sqrt(mean_square(c, t, RC_Q, head, false) * k2 / (double)c->head_dim);
    return spread < 16 * rc_dtype_roundoff(c->dtype) || (c->softcap > 0 && spread > c->softcap);
}

/* Of tokens that are the same in both tensors. Under flat scores, any q is as good as another. */
static double *copies_of(const rc_case *c, const rc_tensors *t, rc_tensor scored, rc_tensor summed,
                         rc_pool *pool) {
    bool keys = rc_tensor_is_per_key(scored);
    int64_t rows = rc_tensor_rows(t, scored), heads = rc_tensor_heads(c, scored);
    double *copies = rc_pool_alloc(pool, heads * rows, sizeof *copies);
    tagged *all_tags = rc_pool_alloc(pool, heads * rows, sizeof *all_tags);
    if (!copies || !all_tags)
        return NULL;
#pragma omp parallel for
    for (int64_t head = 0; head < heads; head++) {
        tagged *tags = all_tags + head * rows;
        uint64_t mask = summed == RC_Q && has_flat_scores(c, t, head) ? 0 : UINT64_MAX;
        for (int64_t s = 0, token = 0; s < c->sequences; s++)
            for (int64_t end = token + (keys ? rc_case_kv_length(c, s) : c->lengths[s]);
                 token < end; token++) {
                uint64_t hash = hash_row(c, t, scored, token, head, mask, s);
                tags[token] = (tagged){hash_row(c, t, summed, token, head, mask, hash),
                                       keys ? token : -token};
            }
        count_copies(tags, rows, copies + head * rows);
    }
    return copies;
}

static double *shares_of(const rc_case *c, const rc_tensors *t, rc_tensor tensor, rc_pool *pool) {
    int64_t channels = rc_tensor_channels(c, tensor);
    double *all = rc_pool_zeros(pool, c->kv_heads * channels, sizeof *all);
    if (!all)
        return NULL;
#pragma omp parallel for
    for (int64_t head = 0; head < c->kv_heads; head++) {
        double *shares = all + head * channels, total = 0;
        for (int64_t token = 0; token < t->key_rows; token++) {
            const double *row = rc_tensor_at(c, t, tensor, token, head);
            for (int64_t channel = 0; channel < channels; channel++)
                shares[channel] += row[channel] * row[channel];
        }
        for (int64_t channel = 0; channel < channels; channel++)
            total += shares[channel];
        for (int64_t channel = 0; total > 0 && channel < channels; channel++)
            shares[channel] /= total;
    }
    return all;
}

static double *leanings_of(const rc_case *c, const rc_tensors *t, rc_tensor tensor, rc_pool *pool) {
    double *leanings = rc_pool_alloc(pool, c->heads, sizeof *leanings);
    if (!leanings)
        return NULL;
#pragma omp parallel for
    for (int64_t head = 0; head < c->heads; head++) {
        double sum[RC_MAX_HEAD_DIM] = {0}, squares = 0, sum2 = 0;
        for (int64_t token = 0; token < t->rows; token++) {
            const double *row = rc_tensor_at(c, t, tensor, token, head);
            for (int64_t channel = 0; channel < rc_tensor_channels(c, tensor); channel++) {
                sum[channel] += row[channel];
                squares += row[channel] * row[channel];
            }
        }
        for (int64_t channel = 0; channel < rc_tensor_channels(c, tensor); channel++)
            sum2 += sum[channel] * sum[channel];
        leanings[head] = squares > 0 ? sum2 / (double)t->rows / squares : 0;
    }
    return leanings;
}

rc_repetition rc_repetition_make(const rc_case *c, const rc_tensors *inputs, rc_pool *pool) {
    const rc_repetition l = {
        .query_copies = copies_of(c, inputs, RC_Q, RC_DOUT, pool),
        .key_copies = copies_of(c, inputs, RC_K, RC_V, pool),
        .delta_copies = copies_of(c, inputs, RC_DOUT, RC_DOUT, pool),
        .q_leaning = leanings_of(c, inputs, RC_Q, pool),
        .k_shares = shares_of(c, inputs, RC_K, pool),
        .v_shares = shares_of(c, inputs, RC_V, pool),
    };
    const double *q_copies = copies_of(c, inputs, RC_Q, RC_Q, pool);
    const double *dout_leaning = leanings_of(c, inputs, RC_DOUT, pool);
    if (!l.query_copies || !l.delta_copies || !l.q_leaning || !q_copies || !dout_leaning)
        return l;
    for (int64_t i = 0; i < c->heads * inputs->rows; i++) {
        double by_dout = (l.delta_copies[i] - 1) * l.q_leaning[i / inputs->rows];
        double by_q = (q_copies[i] - 1) * dout_leaning[i / inputs->rows];
        l.delta_copies[i] = fmax(1 + fmax(by_dout, by_q), l.query_copies[i]);
    }
    return l;
}

/* Channels whose x have the same significand err by the same factor, and Cauchy-Schwarz bounds each
 * such group's part of the product. */
double rc_repetition_exposure(const double *x, const double *a, const double *shares,
                              int64_t channels) {
    enum { BITS = 7, GROUPS = 1 << BITS };
    double a2[GROUPS] = {0}, share[GROUPS] = {0}, sum = 0;
    for (int64_t channel = 0; channel < channels; channel++) {
        uint64_t group = bits_of(x[channel]) >> (52 - BITS) & (GROUPS - 1);
        a2[group] += a[channel] * a[channel];
        share[group] += shares[channel];
    }
    for (int group = 0; group < GROUPS; group++)
        sum += a2[group] * share[group];
    return sum;
}

/* Rows that are near copies have the same signs. */
static double near_copies(const rc_case *c, const rc_tensors *t, rc_tensor tensor, rc_pool *pool) {
    int64_t rows = rc_tensor_rows(t, tensor), heads = rc_tensor_heads(c, tensor);
    tagged *tags = rc_pool_alloc(pool, rows * heads, sizeof *tags);
    double *copies = rc_pool_alloc(pool, rows * heads, sizeof *copies), sum = 0;
    if (!tags || !copies || rows == 0)
        return 1;
#pragma omp parallel for
    for (int64_t i = 0; i < rows * heads; i++)
        tags[i] = (tagged){hash_row(c, t, tensor, i / heads, i % heads, (uint64_t)1 << 63, 0), i};
    count_copies(tags, rows * heads, copies);
    for (int64_t i = 0; i < rows * heads; i++)
        sum += copies[i];
    return sum / (double)(rows * heads);
}

double rc_repetition_rows(const rc_case *c, const rc_tensors *t, rc_pool *pool) {
    static const rc_tensor tensors[] = {RC_Q, RC_K, RC_V, RC_OUT};
    double most = 1;
    bool flat = false;
#pragma omp parallel for reduction(|| : flat)
    for (int64_t head = 0; head < c->heads; head++)
        flat = flat || has_flat_scores(c, t, head);
    if (flat)
        return INFINITY;
    for (int i = 0; i < RC_COUNT(tensors); i++)
        most = fmax(most, near_copies(c, t, tensors[i], pool));
    return most;
}
