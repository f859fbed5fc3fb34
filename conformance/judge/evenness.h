/* Rounding errs about evenly across a tensor's rows, and a fault does not. A user's own inputs need
 * wide bounds, of which most code uses little, so a row is also held to what the others use. */
#ifndef RC_JUDGE_EVENNESS_H
#define RC_JUDGE_EVENNESS_H

#include "conformance/judge/judge.h"

/* The share of their bounds that this tensor's rows may use, by the figures from the whole bounds.
 * It is 1 if there are too few rows to tell. */
double rc_evenness_share(const rc_case *c, rc_tensor tensor, const rc_figures *figures);

#endif
