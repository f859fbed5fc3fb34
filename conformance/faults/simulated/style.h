/* The ways in which right rings differ. "Rounded" is to the input type. */
#ifndef RC_SIMULATED_STYLE_H
#define RC_SIMULATED_STYLE_H

#include "conformance/inputs/rules.h"

typedef struct {
    enum { RC_P_EXACT, RC_P_ROUNDED, RC_P_NORMALISED_AND_ROUNDED } weights;
    enum {
        RC_SCALE_SCORES,
        RC_SCALE_Q,
        RC_SCALE_Q_FOR_EXP2,
        RC_SCALE_Q_IN_FORWARD, /* for exp2; the backward scales its scores */
        RC_SCALE_K_IN_BACKWARD,
        RC_SCALE_Q_BY_ROUNDED
    } scaling;
    enum {
        RC_EXP_GOOD,
        RC_EXP_POOR,   /* by 20 ulps */
        RC_EXP_CUBIC,  /* with a tanh as coarse as the GPU's */
        RC_EXP_ROUNDED /* the denominator sums the rounded P */
    } exp;
    enum {
        RC_MAX_RUNNING,
        RC_MAX_LAZY, /* moves only when a score passes it by 8 octaves */
        RC_MAX_FIXED /* 0, unless a block's largest score is far from that */
    } maximum;
    enum { RC_MERGE_BY_LSE, RC_MERGE_BY_DIFFERENCE, RC_MERGE_AT_THE_END } merge;
    enum { RC_SUMS_WIDE, RC_SUMS_ROUNDED, RC_SUMS_AND_TERMS_ROUNDED } sums;
    enum { RC_ORDER_RING, RC_ORDER_BY_RANK, RC_ORDER_BACKWARDS } order;
    rc_score_type scores;
    int64_t tile;       /* keys; 0 is a whole block */
    int64_t splits;     /* parts of a rank's keys that each give a partial result; 0 is 1 */
    bool halves_blocks; /* each half of a rank's keys is a step of its own */
    bool finite_mask;   /* masked scores are -50,000, and no tile is skipped */
    bool rounds_partials, rounds_dp, ds_from_rounded_p, scales_ds_first, truncates_to_tf32;
} rc_style;

/* The fields for FlashAttention-2's kernels in a ring with fp32 sums. */
#define RC_FLASH_STYLE .weights = RC_P_ROUNDED, .tile = 64, .rounds_partials = true

#endif
