/* The terms that one true row of a result is the sum of. */
#ifndef RC_DIAGNOSIS_TERMS_H
#define RC_DIAGNOSIS_TERMS_H

#include "conformance/judge/judge.h"

/* One pair's share of the row: `factor` times `vector`. */
typedef struct {
    int64_t token; /* the pair's other side: a key for out and dq, a query for dk and dv */
    int64_t query_head;
    double score, p, factor;
    const double *vector;
} rc_term;

rc_term rc_term_of(const rc_evidence *e, rc_tensor tensor, int64_t query, int64_t key,
                   int64_t head);

typedef void rc_term_visitor(void *context, const rc_term *term);

/* For any result with rows but lse. It takes time in the row's pairs, and leaves out queries whose
 * truth was not computed. */
void rc_terms_visit(const rc_evidence *e, rc_tensor tensor, int64_t token, int64_t head,
                    rc_term_visitor *visit, void *context);

/* For each token of this tensor, its rank and its row there. NULL if the pool runs out. */
typedef struct {
    int32_t rank, row;
} rc_owner;
rc_owner *rc_terms_owners(const rc_evidence *e, rc_tensor tensor, rc_pool *pool);

#endif
