/* What a case must be like for some fault to be planted in it. */
#ifndef RC_FAULTS_TRAITS_H
#define RC_FAULTS_TRAITS_H

#include "reference/problem/case.h"

enum {
    RC_ONE_SEQUENCE = 1 << 0,
    RC_MANY_SEQUENCES = 1 << 1,
    RC_TWO_SEQUENCES = 1 << 2,
    RC_OWN_KEYS = 1 << 3,
    RC_PADDED = 1 << 4,
    RC_UNPADDED = 1 << 5,
    RC_PLAIN_ZIGZAG = 1 << 6,
    RC_CAUSAL = 1 << 7,
    RC_NOT_CAUSAL = 1 << 8,
    RC_WINDOWED = 1 << 9,
    RC_OWN_SCALE = 1 << 10,
    RC_CAPPED = 1 << 11,
    RC_SHIFTED_GROUPS = 1 << 12,
    RC_PLAIN_MASK = 1 << 13,
    RC_WHOLE_GROUPS = 1 << 14,
    RC_ONE_HEAD_SIZE = 1 << 15,
    RC_UP_TO_FP32 = 1 << 16,
    RC_SIXTEEN_BITS = 1 << 17,
    RC_DOUBLES = 1 << 18,
    RC_VIEWS = 1 << 19,
    RC_SLICED = 1 << 20,
    RC_KEY_LISTS = 1 << 21,
};

/* Words for the first of these traits that the case lacks, or NULL. */
const char *rc_traits_lacking(const rc_case *c, unsigned traits);

#endif
