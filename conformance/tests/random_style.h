/* Seeded styles of right rings. */
#ifndef RC_TESTS_RANDOM_STYLE_H
#define RC_TESTS_RANDOM_STYLE_H

#include "conformance/faults/simulated/ring.h"
#include "reference/tests/random.h"

/* No fault, and any style that the rules allow. */
rc_simulation random_style(test_random *random, const rc_rules *rules);

void print_style(const rc_style *style);

#endif
