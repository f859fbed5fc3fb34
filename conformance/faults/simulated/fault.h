/* A fault inside the simulated kernel: a change to one quantity, at some sites. */
#ifndef RC_SIMULATED_FAULT_H
#define RC_SIMULATED_FAULT_H

#include "reference/problem/case.h"

typedef enum {
    RC_AT_NOTHING,

    /* What a kernel reads: a row each. */
    RC_AT_Q,
    RC_AT_K,
    RC_AT_V,
    RC_AT_DOUT,
    RC_AT_OUT, /* for delta */
    RC_AT_LSE,
    RC_AT_DELTA,

    /* One value for each key of a tile. */
    RC_AT_PRODUCTS, /* of q and k, before the scale */
    RC_AT_SCORES,   /* before the mask */
    RC_AT_MASK,     /* 1 where the key is seen, else 0 */
    RC_AT_P,
    RC_AT_DP,
    RC_AT_DS,

    /* One value for each tile of the forward. */
    RC_AT_MAXIMUM, /* of the tile */
    RC_AT_OUT_RESCALING,
    RC_AT_TOTAL_RESCALING,
    RC_AT_TILE_TOTAL,

    /* What a block gives. */
    RC_AT_TOTAL,
    RC_AT_BLOCK_LSE,
    RC_AT_BLOCK_OUT,
    RC_AT_BLOCK_DQ,
    RC_AT_BLOCK_DK,
    RC_AT_BLOCK_DV,

    /* Faults in the order of things, which need no change. */
    RC_AT_ZERO_SLOT,        /* a block has one more key, whose k and v are 0 */
    RC_AT_MAXIMUM_UNMASKED, /* the maximum is taken before the mask */
    RC_AT_MASK_BY_PRODUCT,  /* the backward masks P by multiplying it with 0 */
    RC_AT_CAP_AFTER_MASK,
    RC_AT_CAP_BEFORE_SCALE,
    RC_AT_SUMS_NOT_CLEARED, /* dk and dv start from the last call's */
} rc_quantity;

typedef enum {
    RC_TIMES,
    RC_PLUS,
    RC_SET_TO,
    RC_AT_LEAST,
    RC_BELOW_IS_0,
    RC_BELOW_IS_INFINITE,
    RC_ROUNDED_TO, /* an rc_dtype */

    /* Only of what is read. */
    RC_ROWS_AWAY,
    RC_HEADS_AWAY,
    RC_RANKS_AWAY,
    RC_OF_LAST_CALL,
} rc_change_type;

/* A backward is often two kernels, which each compute P and dS. */
enum { RC_IN_FORWARD = 1, RC_IN_DQ = 2, RC_IN_DK_DV = 4, RC_IN_BACKWARD = RC_IN_DQ | RC_IN_DK_DV };

/* Where the kernel is. */
typedef struct {
    unsigned kernels;
    int64_t rank, row, head; /* of the query */
    int64_t step, key_rank, key_row;
} rc_site;

typedef struct {
    rc_quantity quantity;
    rc_change_type change;
    double by;

    /* Each is everywhere if it is left 0. Rows are those of a rank. */
    unsigned kernels;
    rc_band ranks, steps, heads, rows, key_rows, channels;
} rc_kernel_fault;

/* Whether the fault is in this quantity here. The key's row counts only if `of_key`. */
bool rc_kernel_fault_strikes(const rc_kernel_fault *fault, rc_quantity quantity,
                             const rc_site *site, bool of_key);

bool rc_kernel_fault_has_channel(const rc_kernel_fault *fault, int64_t channel);

/* For the changes that any value can have. */
float rc_kernel_fault_change(const rc_kernel_fault *fault, float value);

#endif
