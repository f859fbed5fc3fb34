/* The rules by which two peers test attention, on unit-normal inputs of a 16-bit type. */
#ifndef RC_FAULTS_PEER_RULES_H
#define RC_FAULTS_PEER_RULES_H

#include "conformance/suite/trial.h"

/* Whether each rule fails the implementation. */
typedef struct {
    /* Every element is close to that of the same kernels on one device, with atol = rtol = 0.025
     * (0.035 with grouped heads, 0.005 in fp16), and padding has no gradient. */
    bool transformer_engine;
    /* A tensor's largest error is at most 2 times (out) or 3 times (gradients) that of plain
     * attention in the input type. */
    bool flash_attention;
} rc_peer_catches;

rc_status rc_peer_rules_apply(const rc_case *c, const rc_implementation *implementation,
                              bool forward_only, rc_peer_catches *catches, rc_error *err);

#endif
