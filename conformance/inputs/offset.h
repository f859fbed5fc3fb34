/* Moves all of a row's scores by one amount, which a softmax must not notice. */
#ifndef RC_INPUTS_OFFSET_H
#define RC_INPUTS_OFFSET_H

#include "reference/problem/case.h"

enum { RC_OFFSET_CHANNELS = 2 };

/* Values for some channels of q and of every k. Their scaled product is `size`. */
typedef struct {
    double q[RC_OFFSET_CHANNELS], k[RC_OFFSET_CHANNELS];
    double size;
    double k_unit; /* a power of 2 near those in k, for other channels */
} rc_offset;

/* From `least` to twice that, as far as the type can hold it, in 1 or 2 channels. Multiplying these
 * values by the scale in 16 bits changes the offset as little as any could, so that a forward and a
 * backward which scale differently still agree. */
rc_offset rc_offset_make(const rc_case *c, double least, int channels);

/* The q that gives `score` against this k, as nearly as 8 bits and the type allow. */
double rc_offset_q_for(const rc_case *c, double score, double k);

/* A power of 2 for k, such that q is of a like size for this score. */
double rc_offset_k_for(const rc_case *c, double score);

/* How far a value of q or k moves if it is multiplied in the input type, or for fp32 truncated to
 * TF32, by one of the factors that kernels fold into it: the scale, without and with log2(e). */
enum { RC_FOLDED_FACTORS = 2 };
double rc_offset_folding_error(const rc_case *c, double x, int which);

#endif
