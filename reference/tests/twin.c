#include "reference/tests/twin.h"

#include "reference/tests/check.h"
#include "reference/tests/random.h"
#include "reference/tests/sees.h"

#include <math.h>
#include <mpfr.h>

enum { BITS = 128 };

static mpfr_ptr zeros(int64_t count) {
    mpfr_ptr numbers = malloc((count + 1) * sizeof(mpfr_t));
    require(numbers, "out of memory");
    for (int64_t i = 0; i < count; i++) {
        mpfr_init2(numbers + i, BITS);
        mpfr_set_zero(numbers + i, 1);
    }
    return numbers;
}

static void release(mpfr_ptr numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        mpfr_clear(numbers + i);
    free(numbers);
}

/* sums[d] += weight * vector[d] */
static void add_scaled(mpfr_ptr sums, mpfr_srcptr weight, const double *vector, int64_t dim) {
    MPFR_DECL_INIT(term, BITS);
    for (int64_t d = 0; d < dim; d++) {
        mpfr_mul_d(term, weight, vector[d], MPFR_RNDN);
        mpfr_add(sums + d, sums + d, term, MPFR_RNDN);
    }
}

static void dot(mpfr_ptr sum, const double *a, const double *b, int64_t dim) {
    MPFR_DECL_INIT(factor, BITS);
    mpfr_set_zero(sum, 1);
    for (int64_t d = 0; d < dim; d++) {
        mpfr_set_d(factor, a[d], MPFR_RNDN);
        add_scaled(sum, factor, b + d, 1);
    }
}

/* score = softcap tanh(score / softcap), and its derivative. */
static void cap(mpfr_ptr score, mpfr_ptr cap_derivative, double softcap) {
    mpfr_set_d(cap_derivative, 1, MPFR_RNDN);
    if (softcap == 0)
        return;
    mpfr_div_d(score, score, softcap, MPFR_RNDN);
    mpfr_sech(cap_derivative, score, MPFR_RNDN);
    mpfr_sqr(cap_derivative, cap_derivative, MPFR_RNDN);
    mpfr_tanh(score, score, MPFR_RNDN);
    mpfr_mul_d(score, score, softcap, MPFR_RNDN);
}

/* One query of one head. MPFR's exponents are wide enough for exp of any score. */
static void attend(const rc_case *c, const rc_mask *lists, const rc_tensors *t, int64_t i,
                   int64_t head, mpfr_ptr *sums, mpfr_ptr p, mpfr_ptr dp, mpfr_ptr cap_derivative) {
    int64_t dim = c->head_dim, v_dim = rc_case_v_head_dim(c);
    int64_t query = i * c->heads + head, kv_head = head / (c->heads / c->kv_heads);
    const double *q = (double *)t->data[RC_Q] + query * dim,
                 *dout = (double *)t->data[RC_DOUT] + query * v_dim;
    const double *k = t->data[RC_K], *v = t->data[RC_V];
    MPFR_DECL_INIT(sink, BITS);
    MPFR_DECL_INIT(total, BITS);
    MPFR_DECL_INIT(delta, BITS);
    MPFR_DECL_INIT(ds, BITS);
    mpfr_set_d(sink, c->sinks ? rc_tensor_doubles(t, RC_SINKS)[head] : -INFINITY, MPFR_RNDN);
    mpfr_exp(sink, sink, MPFR_RNDN);
    mpfr_set(total, sink, MPFR_RNDN);
    mpfr_set_zero(delta, 1);
    for (int64_t j = 0, key = kv_head; j < t->key_rows; j++, key += c->kv_heads)
        if (sees_listed(c, lists, head, i, j)) {
            dot(p + j, q, k + key * dim, dim);
            mpfr_mul_d(p + j, p + j, c->scale, MPFR_RNDN);
            cap(p + j, cap_derivative + j, c->softcap);
            mpfr_exp(p + j, p + j, MPFR_RNDN);
            mpfr_add(total, total, p + j, MPFR_RNDN);
            dot(dp + j, dout, v + key * v_dim, v_dim);
            mpfr_fma(delta, p + j, dp + j, delta, MPFR_RNDN);
        }
    mpfr_div(delta, delta, total, MPFR_RNDN);
    mpfr_log(sums[RC_LSE] + head * t->rows + i, total, MPFR_RNDN);
    mpfr_div(sink, sink, total, MPFR_RNDN);
    mpfr_mul(sink, sink, delta, MPFR_RNDN);
    mpfr_sub(sums[RC_DSINKS] + head, sums[RC_DSINKS] + head, sink, MPFR_RNDN);
    for (int64_t j = 0, key = kv_head; j < t->key_rows; j++, key += c->kv_heads)
        if (sees_listed(c, lists, head, i, j)) {
            mpfr_div(p + j, p + j, total, MPFR_RNDN);
            mpfr_sub(ds, dp + j, delta, MPFR_RNDN);
            mpfr_mul(ds, ds, p + j, MPFR_RNDN);
            mpfr_mul(ds, ds, cap_derivative + j, MPFR_RNDN);
            mpfr_mul_d(ds, ds, c->scale, MPFR_RNDN);
            add_scaled(sums[RC_OUT] + query * v_dim, p + j, v + key * v_dim, v_dim);
            add_scaled(sums[RC_DQ] + query * dim, ds, k + key * dim, dim);
            add_scaled(sums[RC_DK] + key * dim, ds, q, dim);
            add_scaled(sums[RC_DV] + key * v_dim, p + j, dout, v_dim);
        }
}

void twin_attention(const rc_case *c, const rc_tensors *t) {
    int64_t counts[RC_TENSORS] = {[RC_DSINKS] = c->heads}, keys = t->key_rows;
    rc_pool pool = {0};
    const rc_mask lists = compiled(c, &pool).mask;
    mpfr_ptr sums[RC_TENSORS], per_key = zeros(3 * keys);
    for (rc_tensor tensor = RC_OUT; tensor < RC_ROW_RESULTS_END; tensor++)
        counts[tensor] = (int64_t)(rc_tensor_bytes(c, t, tensor) / sizeof(double));
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        sums[tensor] = zeros(counts[tensor]);
    for (int64_t head = 0; head < c->heads; head++)
        for (int64_t i = 0; i < t->rows; i++)
            attend(c, &lists, t, i, head, sums, per_key, per_key + keys, per_key + 2 * keys);
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        double *to = t->data[tensor];
        for (int64_t i = 0; to && i < counts[tensor]; i++)
            to[i] = mpfr_get_d(sums[tensor] + i, MPFR_RNDN);
        release(sums[tensor], counts[tensor]);
    }
    release(per_key, 3 * keys);
    mpfr_free_cache();
    rc_pool_free(&pool);
}
