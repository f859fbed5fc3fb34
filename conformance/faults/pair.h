/* One query-key pair of one head, dropped from or added to some of a stepwise ring's sums. */
#ifndef RC_FAULTS_PAIR_H
#define RC_FAULTS_PAIR_H

#include "conformance/faults/stepwise.h"

/* A dropped pair must be visible, and an added one must lie in a block that the ring computes for
 * that query. */
typedef struct {
    int64_t query, key, head;
    int sign;      /* -1 drops it */
    rc_tensor hit; /* RC_OUT stands for the forward and the whole backward */
} rc_pair;

/* The context is an rc_pair. */
rc_fault rc_fault_pair;

#endif
