/* The ring's mask: tables of one key interval per query. A query's keys are the union of its
 * intervals in the tables that cover its head, and those never overlap. */
#ifndef RC_ENGINE_MASK_H
#define RC_ENGINE_MASK_H

#include "reference/engine/block.h"
#include "reference/problem/layout.h"

/* The plain and the shifted heads of S2, and the two directions in which rolled S2 wraps. */
enum { RC_MAX_TABLES = 4 };

typedef struct {
    rc_span heads;  /* two tables have the same heads, or none in common */
    rc_span *spans; /* [query tokens], in key tokens */
} rc_mask_table;

typedef struct {
    int count;
    rc_mask_table tables[RC_MAX_TABLES];

    /* Writes one span of key rows per query row. Padding sees nothing and is seen by nothing. */
    void (*localise)(const rc_mask_table *table, const rc_shard *queries, const rc_shard *keys,
                     rc_span *spans);
} rc_mask;

/* The mask lives in the pool. */
rc_status rc_mask_make(const rc_case *c, rc_pool *pool, rc_mask *mask, rc_error *err);

/* From the keys of each query, the queries of each key. */
void rc_mask_transpose(const rc_span *of_query, int64_t queries, rc_span *of_key, int64_t keys);

/* Visible query-key pairs over all heads. Takes time in tokens, and no memory. */
double rc_mask_pairs(const rc_case *c);

#endif
