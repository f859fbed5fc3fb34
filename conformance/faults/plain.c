#include "conformance/faults/plain.h"

#include "reference/base/blas.h"
#include "reference/base/vector.h"

#include <math.h>
#include <string.h>

enum { QUERIES = 64 };

typedef struct {
    const rc_case *c;
    const rc_mask *mask;
    const rc_tensors *t; /* k carries the scale */
    float *p, *ds;       /* [QUERIES, tokens] */

} work;

static void scale_and_round(const work *w, rc_tensor tensor, float factor) {
    float *values = w->t->data[tensor];
    int64_t count = (int64_t)(rc_tensor_bytes(w->c, w->t, tensor) / sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] *= factor;
    rc_dtype_round_floats(w->c->dtype, values, count);
}

static rc_operand rows_of(const work *w, rc_tensor tensor, int64_t first, int64_t head,
                          bool transposed) {
    int64_t heads = rc_tensor_heads(w->c, tensor);
    return (rc_operand){rc_tensor_at(w->c, w->t, tensor, first, head / (w->c->heads / heads)),
                        heads * w->c->head_dim, transposed};
}

static void add_product(int64_t rows, int64_t depth, rc_operand a, rc_operand b, rc_operand sum,
                        int64_t dim) {
    rc_blas_product_f32((rc_product){rows, dim, depth, a, b, (void *)sum.data, sum.stride, true});
}

/* From a row's scores and dP to its P and dS. */
static void differentiate(const work *w, int64_t head, int64_t query, float *p, float *ds) {
    int64_t tokens = w->t->rows;
    float top = -INFINITY, total = 0, delta = 0;
    for (int64_t key = 0; key < tokens; key++) {
        p[key] = rc_mask_sees(w->mask, head, query, key) ? p[key] : -INFINITY;
        top = p[key] > top ? p[key] : top;
    }
    for (int64_t key = 0; key < tokens; key++)
        p[key] -= top;
    rc_vector_exp_f32(p, p, tokens);
    for (int64_t key = 0; key < tokens; key++)
        total += p[key];
    for (int64_t key = 0; key < tokens; key++)
        p[key] /= total;
    rc_dtype_round_floats(w->c->dtype, p, tokens);
    for (int64_t key = 0; key < tokens; key++)
        delta += p[key] * ds[key];
    for (int64_t key = 0; key < tokens; key++)
        ds[key] = p[key] * (ds[key] - delta);
    rc_dtype_round_floats(w->c->dtype, ds, tokens);
}

static void run_queries(const work *w, int64_t head, int64_t first) {
    int64_t tokens = w->t->rows, dim = w->c->head_dim, queries = rc_min(QUERIES, tokens - first);
    rc_operand q = rows_of(w, RC_Q, first, head, false),
               dout = rows_of(w, RC_DOUT, first, head, false);
    rc_blas_product_f32((rc_product){queries, tokens, dim, q, rows_of(w, RC_K, 0, head, true), w->p,
                                     tokens, false});
    rc_blas_product_f32((rc_product){queries, tokens, dim, dout, rows_of(w, RC_V, 0, head, true),
                                     w->ds, tokens, false});
    rc_dtype_round_floats(w->c->dtype, w->p, queries * tokens);
    rc_dtype_round_floats(w->c->dtype, w->ds, queries * tokens);
    for (int64_t i = 0; i < queries; i++)
        differentiate(w, head, first + i, w->p + i * tokens, w->ds + i * tokens);
    add_product(queries, tokens, (rc_operand){w->p, tokens, false},
                rows_of(w, RC_V, 0, head, false), rows_of(w, RC_OUT, first, head, false), dim);
    add_product(queries, tokens, (rc_operand){w->ds, tokens, false},
                rows_of(w, RC_K, 0, head, false), rows_of(w, RC_DQ, first, head, false), dim);
    add_product(tokens, queries, (rc_operand){w->ds, tokens, true}, q,
                rows_of(w, RC_DK, 0, head, false), dim);
    add_product(tokens, queries, (rc_operand){w->p, tokens, true}, dout,
                rows_of(w, RC_DV, 0, head, false), dim);
}

static void run_all(void *context) {
    const work *w = context;
    scale_and_round(w, RC_K, (float)w->c->scale);
    for (int64_t head = 0; head < w->c->heads; head++)
        for (int64_t first = 0; first < w->t->rows; first += QUERIES)
            run_queries(w, head, first);
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        scale_and_round(w, t, 1);
    scale_and_round(w, RC_DK, (float)w->c->scale);
}

rc_status rc_plain_attention(const rc_problem *problem, const rc_truth *truth, rc_pool *pool,
                             rc_tensors *plain, rc_error *err) {
    const rc_case *c = &problem->c;
    int64_t tokens = truth->exact.rows;
    *plain = rc_tensors_whole(c, RC_FP32);
    rc_tensors_alloc_some(c, plain, RC_Q, RC_TENSORS, rc_pool_zeros, pool);
    work w = {c, &problem->mask, plain, rc_pool_alloc(pool, QUERIES * tokens, sizeof(float)),
              rc_pool_alloc(pool, QUERIES * tokens, sizeof(float))};
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    for (rc_tensor t = RC_Q; t < RC_OUT; t++)
        rc_tensor_convert(c, plain, &truth->exact, t);
    rc_blas_parallel(1, run_all, &w);
    return RC_OK;
}
