/* The checks on many rows together, which find errors too small for any one row's bound. */
#ifndef RC_JUDGE_AGGREGATE_H
#define RC_JUDGE_AGGREGATE_H

#include "conformance/bounds/truth.h"

enum { RC_ALL = -1 };

/* Sums over rows, in units of each row's noise. Start from `rc_sums sums = {0}`. */
typedef struct {
    int64_t rows;
    double squares, along;  /* the squared error, and the error times the truth */
    double signal, signal2; /* the truth's length, and its square */
    int64_t queries; /* the most that any of these rows of dk or dv sums over, if they matter */
    bool has_signal; /* some true row is longer than its bound */
    /* Of the values that stand clear of noise and underflow: how many, and all their bits. */
    int64_t telling_values;
    uint64_t bits;
} rc_sums;

/* The figures of some rows. `rms` and `bias` are in units of the truth's noise. */
typedef struct {
    int64_t rank, head; /* whose rows, or RC_ALL */
    rc_band tile;       /* of that rank's rows; {0, 0} for all */
    int64_t rows;
    double rms, rms_bound;
    double bias, bias_bound; /* the mean error along the true row, weighted by its length */
    double slope;            /* of the result against the truth: 1.02 is 2% high */
    double relative_error;
    int kept_bits; /* 0, or the significant bits of a narrower type that every value fits */
    double weight; /* of the evidence: the error times the root of the rows */
    bool passed;
} rc_aggregate;

rc_sums rc_sums_of_row(const double *got, const double *expected, int64_t channels, double noise);
void rc_sums_add(rc_sums *sums, const rc_sums *more);

rc_aggregate rc_aggregate_of(const rc_case *c, const rc_truth *truth, rc_tensor tensor,
                             const rc_sums *sums);

/* Keeps the weightier of two that fail, else the one that does, else the nearer to each limit. */
void rc_aggregate_merge(rc_aggregate *kept, const rc_aggregate *other);

#endif
