/* Attention as a few lines of PyTorch compute it in the input type: every intermediate tensor is
 * rounded to that type. FlashAttention's tests take its error as their yardstick. */
#ifndef RC_FAULTS_PLAIN_H
#define RC_FAULTS_PLAIN_H

#include "conformance/bounds/truth.h"

/* For the inputs of `truth`, of a case with no key that a runner would have to know. The results
 * are unsharded, fp32 and in the pool; lse is not set. */
rc_status rc_plain_attention(const rc_problem *problem, const rc_truth *truth, rc_pool *pool,
                             rc_tensors *plain, rc_error *err);

#endif
