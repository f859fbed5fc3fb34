/* The fp64 reference. It works on the unsharded stream, and shares only the compiled mask
 * with the ring that it judges. Results do not depend on the number of threads. */
#ifndef RC_EXACT_ATTENTION_H
#define RC_EXACT_ATTENTION_H

#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"

enum { RC_EXACT_MAX_QUERIES = 32 };

/* Some queries of one head against some keys. Pairs that the mask hides hold 0. */
typedef struct {
    int64_t head;
    int64_t queries, keys; /* queries <= RC_EXACT_MAX_QUERIES */
    const int64_t *query_tokens;
    int64_t first_key; /* a token */
    int64_t stride;
    const double *p; /* [keys, stride]: the softmax weights */
    const double
        *ds; /* [keys, stride]: the gradients of the scores, as they are after any softcap */
} rc_exact_tile;

/* Sees the terms that the reference sums. A query's out and lse are final before any call on it,
 * and all its `weights` calls come before its `gradients` calls. Calls come from several threads,
 * in an order that the case fixes for each query and key; two at once never share a query of one
 * head, and two `gradients` calls never share a key of one KV head. */
typedef struct {
    void (*weights)(void *context, const rc_exact_tile *tile); /* ds is not set */
    void (*gradients)(void *context, const rc_exact_tile *tile);
    void *context;
} rc_exact_observer;

/* About how much memory it needs: fp64 tensors of this shape, and half as much again for a copy of
 * the keys. */
double rc_exact_bytes(const rc_case *c, rc_tensors shape);

/* RC_INVALID, with the place, if an input of the fp64 `t` is not finite or could overflow. */
rc_status rc_exact_check_inputs(const rc_case *c, const rc_tensors *t, rc_error *err);

/* Fills in the results of `t`, which is fp64 and has one row per token. Without dout it does the
 * forward only. The layout keys and the dtype of the case play no part. */
rc_status rc_exact_attention(const rc_case *c, const rc_tensors *t, rc_error *err);

/* The same under the case's compiled mask, for the `chosen` query tokens alone and at the cost of
 * those rows. The other rows of out, lse and dq are left as they are, and the gradients are as if
 * their dout were 0. `chosen` is NULL for all, and `observer` may be NULL. */
rc_status rc_exact_attention_of(const rc_case *c, const rc_mask *mask, const rc_tensors *t,
                                const bool *chosen, const rc_exact_observer *observer,
                                rc_error *err);

/* Sets dsinks, if there are sinks, from the other results. */
void rc_exact_dsinks(const rc_case *c, const rc_tensors *t, const bool *chosen);

#endif
