/* The reference in linear time, for inputs in which each head of q and of k has few distinct rows.
 * Tokens with the same row are a class, and a pair's score follows from its two classes. */
#ifndef RC_EXACT_CLASSES_H
#define RC_EXACT_CLASSES_H

#include "reference/exact/sliding.h"
#include "reference/problem/tensors.h"

typedef struct {
    int count;
    const double *rows[RC_MOST_CLASSES];
    uint8_t *of_token;
} rc_classes;

/* One query head. Tables are by query class, then key class. */
typedef struct {
    int64_t head, kv_head;
    rc_classes queries, keys;
    double scores[RC_MOST_CLASSES][RC_MOST_CLASSES];          /* after any softcap */
    double cap_derivatives[RC_MOST_CLASSES][RC_MOST_CLASSES]; /* of that cap */

    /* The key class that the class's first query with keys weighs most, or -1. */
    int top[RC_MOST_CLASSES];

    /* P is weights[a][b] times the query's entry of `per_weight`. */
    double weights[RC_MOST_CLASSES][RC_MOST_CLASSES];
    double *per_weight; /* [tokens] */
} rc_class_table;

/* Is told of each head once its out, lse and dq are final. Two calls at once never share a KV head.
 */
typedef struct {
    void (*head_done)(void *context, const rc_class_table *table);
    void *context;
} rc_class_observer;

/* As rc_exact_attention. The largest scores of the queries of one class must lie within a few
 * hundred of each other. */
rc_status rc_exact_by_classes(const rc_case *c, const rc_mask *mask, const rc_tensors *t,
                              const rc_class_observer *observer, rc_error *err);

#endif
