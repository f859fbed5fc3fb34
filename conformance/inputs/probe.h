/* Probes: inputs under which one query-key pair is as large as a whole row.
 *
 * Scores are 0, so a row is a plain sum over its pairs. Each pair adds the code of its other token:
 * +1 or -1 in a few channels. Along a rank's rows each channel's signs alternate, so any run of
 * codes sums to -1, 0 or 1 in every channel, however long it is. */
#ifndef RC_INPUTS_PROBE_H
#define RC_INPUTS_PROBE_H

#include "conformance/inputs/rules.h"
#include "reference/problem/layout.h"
#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"

typedef struct {
    const rc_case *c;
    const rc_mask *mask;
    double weight; /* P times dout, in every row: a power of 2 */

    int64_t most_pairs; /* of one head in any row */
    int64_t head_lanes; /* the heads of a group take turns at this many sets of channels */
} rc_probe;

/* The probe that has codes for this result; lse counts as out. */
rc_kind rc_probe_for(rc_tensor result);

/* Borrows both. */
rc_probe rc_probe_make(const rc_case *c, const rc_mask *mask);

/* 1 / P: a query's keys, and its sink, which is 0 in a probe and so counts as one more. */
static inline double rc_probe_divisor(const rc_probe *probe, int64_t token, int64_t head) {
    return (double)(rc_mask_keys(probe->mask, head, token)->count + probe->c->sinks);
}

/* The share of the codes for this result that use any one channel of their lane. In dq, of all
 * codes. */
double rc_probe_density(const rc_probe *probe, rc_tensor result);

/* Fills the inputs of `whole`, which is fp64 and all 0. */
void rc_probe_fill(const rc_probe *probe, rc_kind kind, const rc_layout *layout,
                   const rc_tensors *whole);

/* In the probe for `result`, the code that `token` adds to that result's rows, from `head` of its
 * own side. */
void rc_probe_code(const rc_case *c, const rc_tensors *whole, rc_tensor result, int64_t token,
                   int64_t head, int8_t *code);

/* About what one pair adds to a row of `result`, per unit of its code. */
double rc_probe_pair(const rc_probe *probe, const rc_tensors *whole, rc_tensor result,
                     int64_t token, int64_t head);

/* The size of a code in v, which keeps out clear of fp16's subnormal numbers. */
enum { RC_PROBE_V = 16 };

#endif
