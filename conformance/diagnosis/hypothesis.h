/* What one row of a result would be if the ring had some fault: plain loops over all tokens. */
#ifndef RC_DIAGNOSIS_HYPOTHESIS_H
#define RC_DIAGNOSIS_HYPOTHESIS_H

#include "conformance/judge/judge.h"

typedef struct {
    int64_t rank, row;
} rc_row;

typedef enum { RC_HEADS_GROUPED, RC_HEADS_BY_MODULO, RC_HEADS_FIRST, RC_HEADS_NEXT } rc_head_map;

/* Where the backward gets what the forward should have left it. */
typedef enum {
    RC_FROM_TRUTH,
    RC_FROM_FAULTY_FORWARD,    /* this and the rest serve dq alone */
    RC_DELTA_FROM_BLOCK,       /* dout . the block's own out */
    RC_DELTA_FROM_BLOCK_TERMS, /* the block's sum of P dP */
    RC_DELTA_LEFT_OUT,
    RC_LSE_FROM_BLOCK,
    RC_BOTH_FROM_BLOCK,
} rc_saved;

typedef enum {
    RC_UNROUNDED,
    RC_TO_BF16,
    RC_TO_FP16,
    RC_TO_FP32,
    RC_TF32_ROUNDED,
    RC_TF32_TRUNCATED
} rc_rounding;

static inline rc_rounding rc_rounding_to(rc_dtype dtype) {
    return dtype == RC_FP64 ? RC_UNROUNDED : RC_TO_BF16 + (dtype - RC_BF16);
}

/* Keys whose k and v are 0, that join the softmax. */
typedef struct {
    int64_t in_each_block, in_all;
    int64_t tile;         /* above 0, they fill up each block to a multiple of this */
    bool in_empty_blocks; /* also where a row sees no key */
} rc_zero_keys;

/* How far from its own the backward reads a row's lse or delta. */
typedef struct {
    int64_t rows, heads;
} rc_misread;

/* At one ring step, k and v are those of `lag` steps before. The mask stays that of the step. */
typedef struct {
    int64_t step, lag; /* a step of RC_ALL has the rank's own at every step */
} rc_stale_step;

typedef struct rc_hypothesis rc_hypothesis;
struct rc_hypothesis {
    /* NULL if nothing else differs from the truth but the last three fields. */
    bool (*sees)(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key);
    const void *context;
    const rc_mask *mask;
    const rc_layout *believed; /* the tokens that the mask takes the rows for */

    double scale, softcap;
    bool flat_softcap; /* the backward leaves out its derivative */
    double sinks;      /* how often a sink is counted */
    rc_zero_keys zero_keys;
    rc_stale_step stale; /* for out, lse and dq, if all ranks have as many keys */
    rc_head_map head_map;
    rc_rounding operands[RC_ROW_INPUTS_END];
    double q_factor;     /* that q carries when it is rounded */
    rc_dtype score_type; /* which scores are rounded to */
    bool rounds_product; /* before the scale too */
    double merge_power;  /* a block weighs exp(this times its lse) */
    rc_saved saved;
    double lse_factor; /* of the lse that the backward reads */
    rc_dtype lse_type; /* which is rounded to this */
    rc_misread lse_from, delta_from;
    double factor;       /* of the result */
    int64_t ranks_away;  /* rank r holds the result of rank r plus this */
    bool halves_swapped; /* of each rank's rows */
};

/* One query against one rank's keys, under a softmax of their own. */
typedef struct {
    double lse; /* -inf if it sees none */
    double out[RC_MAX_HEAD_DIM];
    double mean_k[RC_MAX_HEAD_DIM], mean_dp_k[RC_MAX_HEAD_DIM]; /* for dq */
} rc_hypothesis_block;

/* No fault. */
rc_hypothesis rc_hypothesis_right(const rc_evidence *e);

/* The tokens that the mask takes a query's row and a key's row for. */
static inline int64_t rc_hypothesis_query(const rc_hypothesis *h, rc_row query) {
    return h->believed->shards[query.rank].token[query.row];
}

static inline int64_t rc_hypothesis_key(const rc_hypothesis *h, rc_row key) {
    return h->believed->key_shards[key.rank].token[key.row];
}

/* By `mask` and `believed`. */
bool rc_hypothesis_sees(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key);

/* Writes the row at `place`. `blocks` has one entry per rank; for out, lse and dq it is left
 * holding that query's, unless `sees` is NULL. */
void rc_hypothesis_row(const rc_hypothesis *h, const rc_evidence *e, rc_tensor tensor,
                       const rc_place *place, rc_hypothesis_block *blocks, double *row);

#endif
