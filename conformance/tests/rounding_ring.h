/* A right ring in plain loops, which rounds in any of the ways that real ones do. Up to fp32. */
#ifndef RC_TESTS_ROUNDING_RING_H
#define RC_TESTS_ROUNDING_RING_H

#include "conformance/trial.h"
#include "reference/tests/random.h"

/* "Rounded" is to the input type. */
typedef struct {
    enum { P_EXACT, P_ROUNDED, P_NORMALISED_AND_ROUNDED } weights;
    enum {
        SCALE_SCORES,
        SCALE_Q,
        SCALE_Q_FOR_EXP2,
        SCALE_K_IN_BACKWARD,
        SCALE_Q_BY_ROUNDED
    } scaling;
    enum { MERGE_BY_LSE, MERGE_BY_DIFFERENCE, MERGE_AT_THE_END } merge;
    enum { SUMS_WIDE, SUMS_ROUNDED, SUMS_AND_TERMS_ROUNDED } sums;
    enum { ORDER_RING, ORDER_BY_RANK, ORDER_BACKWARDS } order;
    bool rounds_partials, rounds_dp, ds_from_rounded_p, scales_ds_first;
    bool halves_blocks; /* each half of a rank's keys is a step of its own */
    enum { EXP_GOOD, EXP_POOR /* by 20 ulps */, EXP_COARSE /* by 1e-4 */, EXP_ROUNDED } exp;
} rounding_style;

/* Any style that the rules allow. */
rounding_style random_style(test_random *random, const rc_rules *rules);

/* The context is a rounding_style. */
rc_status rounding_ring(const rc_implementation *self, const rc_plan *plan,
                        const rc_tensors *shards, rc_error *err);

#endif
