#include "reference/tests/twin.h"

#include "reference/tests/check.h"
#include "reference/tests/sees.h"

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

/* One query of one head. MPFR's exponents are wide enough for exp of any score. */
static void attend(const rc_case *c, const rc_tensors *t, int64_t i, int64_t head, mpfr_ptr *sums,
                   mpfr_ptr p, mpfr_ptr dp) {
    int64_t dim = c->head_dim, kv_head = head / (c->heads / c->kv_heads);
    int64_t at_query = (i * c->heads + head) * dim;
    const double *q = (double *)t->data[RC_Q] + at_query,
                 *dout = (double *)t->data[RC_DOUT] + at_query;
    const double *k = t->data[RC_K], *v = t->data[RC_V];
    MPFR_DECL_INIT(total, BITS);
    MPFR_DECL_INIT(delta, BITS);
    MPFR_DECL_INIT(ds, BITS);
    mpfr_set_zero(total, 1);
    mpfr_set_zero(delta, 1);
    for (int64_t j = 0, at_key = kv_head * dim; j < t->rows; j++, at_key += c->kv_heads * dim)
        if (sees(c, head, i, j)) {
            dot(p + j, q, k + at_key, dim);
            mpfr_mul_d(p + j, p + j, c->scale, MPFR_RNDN);
            mpfr_exp(p + j, p + j, MPFR_RNDN);
            mpfr_add(total, total, p + j, MPFR_RNDN);
            dot(dp + j, dout, v + at_key, dim);
            mpfr_fma(delta, p + j, dp + j, delta, MPFR_RNDN);
        }
    mpfr_div(delta, delta, total, MPFR_RNDN);
    mpfr_log(sums[RC_LSE] + head * t->rows + i, total, MPFR_RNDN);
    for (int64_t j = 0, at_key = kv_head * dim; j < t->rows; j++, at_key += c->kv_heads * dim)
        if (sees(c, head, i, j)) {
            mpfr_div(p + j, p + j, total, MPFR_RNDN);
            mpfr_sub(ds, dp + j, delta, MPFR_RNDN);
            mpfr_mul(ds, ds, p + j, MPFR_RNDN);
            mpfr_mul_d(ds, ds, c->scale, MPFR_RNDN);
            add_scaled(sums[RC_OUT] + at_query, p + j, v + at_key, dim);
            add_scaled(sums[RC_DQ] + at_query, ds, k + at_key, dim);
            add_scaled(sums[RC_DK] + at_key, ds, q, dim);
            add_scaled(sums[RC_DV] + at_key, p + j, dout, dim);
        }
}

void twin_attention(const rc_case *c, const rc_tensors *t) {
    int64_t most = t->rows * c->heads * c->head_dim;
    mpfr_ptr sums[RC_TENSORS], p = zeros(t->rows), dp = zeros(t->rows);
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        sums[tensor] = zeros(most);
    for (int64_t head = 0; head < c->heads; head++)
        for (int64_t i = 0; i < t->rows; i++)
            attend(c, t, i, head, sums, p, dp);
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        for (size_t i = 0; i < rc_tensor_bytes(c, t, tensor) / sizeof(double); i++)
            ((double *)t->data[tensor])[i] = mpfr_get_d(sums[tensor] + i, MPFR_RNDN);
        release(sums[tensor], most);
    }
    release(p, t->rows);
    release(dp, t->rows);
    mpfr_free_cache();
}
