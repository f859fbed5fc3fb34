/* The tables of a banded block: one span for each row. */
#ifndef RC_ENGINE_SPANS_H
#define RC_ENGINE_SPANS_H

#include "reference/engine/block.h"
#include "reference/problem/layout.h"
#include "reference/problem/mask.h"

/* Whether each query sees one run of keys, whose ends never move back. The same then holds for each
 * key, and between any two ranks. */
bool rc_mask_is_banded(const rc_mask *mask);

/* Writes one span of key rows per query row. Padding sees nothing and is seen by nothing. */
typedef void rc_localiser(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                          rc_span *spans);

rc_localiser rc_spans_localise;

/* From the keys of each query, the queries of each key. */
void rc_spans_transpose(const rc_span *of_query, int64_t queries, rc_span *of_key, int64_t keys);

/* For the rows from `first` to `last`, both included. */
rc_tile rc_spans_tile(const rc_span *spans, int64_t first, int64_t last);

#endif
