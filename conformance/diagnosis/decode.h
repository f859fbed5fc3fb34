/* Reads the wrong pairs off a probe's row. What a row lacks or has too much is a sum of codes, and
 * one run of tokens has that sum. */
#ifndef RC_DIAGNOSIS_DECODE_H
#define RC_DIAGNOSIS_DECODE_H

#include "conformance/diagnosis/sample.h"

/* The other side of a row's wrong pairs: keys for out and dq, queries for dk and dv. */
typedef struct {
    rc_pair_fault fault;
    int64_t first, last, count; /* tokens; only the count is known of padding */
    int64_t rank;               /* that holds them, or RC_SEVERAL_RANKS */
    int64_t query_head;
    int rivals; /* other readings that fit as well */
} rc_wrong_pairs;

/* One entry per sampled row, in the pool; NULL if it runs out. The sample is from the probe for its
 * tensor. */
rc_wrong_pairs *rc_decode(const rc_sample *sample, rc_pool *pool);

#endif
