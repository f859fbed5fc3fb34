#include "conformance/diagnosis/terms.h"

#include "reference/base/vector.h"

#include <math.h>

static const double *at(const rc_evidence *e, rc_tensor tensor, int64_t token, int64_t head) {
    return rc_tensor_at(e->c, &e->truth->exact, tensor, token, head);
}

rc_term rc_term_of(const rc_evidence *e, rc_tensor tensor, int64_t query, int64_t key,
                   int64_t head) {
    const rc_case *c = e->c;
    int64_t kv_head = head / (c->heads / c->kv_heads), v_dim = rc_case_v_head_dim(c);
    const double *q = at(e, RC_Q, query, head), *k = at(e, RC_K, key, kv_head);
    const double *v = at(e, RC_V, key, kv_head), *dout = at(e, RC_DOUT, query, head);
    rc_term term = {rc_tensor_is_per_key(tensor) ? query : key, head,
                    .score = c->scale * rc_vector_dot(q, k, c->head_dim)};
    double cap_derivative = 1;
    if (c->softcap > 0)
        rc_vector_cap_f64(&term.score, &cap_derivative, c->softcap, 1);
    term.factor = term.p = exp(term.score - *at(e, RC_LSE, query, head));
    term.vector = tensor == RC_OUT ? v : tensor == RC_DQ ? k : tensor == RC_DK ? q : dout;
    if (tensor == RC_DQ || tensor == RC_DK)
        term.factor *= c->scale * cap_derivative *
                       (rc_vector_dot(dout, v, v_dim) -
                        rc_vector_dot(dout, at(e, RC_OUT, query, head), v_dim));
    return term;
}

static void visit_run(const rc_evidence *e, rc_tensor tensor, int64_t token, int64_t query_head,
                      rc_span run, rc_term_visitor *visit, void *context) {
    bool of_key = rc_tensor_is_per_key(tensor);
    for (int64_t other = run.lo; other < run.hi; other++)
        if (rc_truth_is_exact(e->truth, RC_OUT, of_key ? other : token)) {
            const rc_term term =
                rc_term_of(e, tensor, of_key ? other : token, of_key ? token : other, query_head);
            visit(context, &term);
        }
}

void rc_terms_visit(const rc_evidence *e, rc_tensor tensor, int64_t token, int64_t head,
                    rc_term_visitor *visit, void *context) {
    bool of_key = rc_tensor_is_per_key(tensor);
    int64_t heads = of_key ? e->c->heads / e->c->kv_heads : 1;
    for (int64_t h = head * heads; h < (head + 1) * heads; h++) {
        const rc_runs *others = (of_key ? rc_mask_queries : rc_mask_keys)(e->mask, h, token);
        for (int32_t run = 0; run < rc_runs_number(others); run++)
            visit_run(e, tensor, token, h, rc_runs_at(others, run), visit, context);
    }
}

rc_owner *rc_terms_owners(const rc_evidence *e, rc_tensor tensor, rc_pool *pool) {
    rc_owner *owners =
        rc_pool_zeros(pool, rc_tensor_rows(&e->truth->exact, tensor), sizeof *owners);
    for (int32_t rank = 0; owners && rank < e->layout->ranks; rank++) {
        const rc_shard *shard = rc_tensor_shard(e->layout, tensor, rank);
        for (int32_t row = 0; row < shard->rows; row++)
            if (shard->token[row] != RC_PADDING)
                owners[shard->token[row]] = (rc_owner){rank, row};
    }
    return owners;
}
