/* Seeded numbers and cases for property tests. */
#ifndef RC_TESTS_RANDOM_H
#define RC_TESTS_RANDOM_H

#include "reference/problem/problem.h"
#include "reference/problem/tensors.h"

typedef struct {
    unsigned short state[3];
} test_random;

test_random random_from(int64_t seed);

/* From `low` to `high`, both included. */
int64_t random_between(test_random *random, int64_t low, int64_t high);

enum { MOST_SEQUENCES = 4, MOST_CUTS = 5, MOST_SLICES = 2 * MOST_CUTS * MOST_CUTS };

/* A valid case of any mask, layout and dtype, which keeps its lengths in `lengths`. */
rc_case random_case(test_random *random, int64_t longest, int64_t lengths[MOST_SEQUENCES]);

typedef struct {
    int64_t lengths[MOST_SEQUENCES], kv_lengths[MOST_SEQUENCES];
    int64_t padded_lengths[MOST_SEQUENCES], prefix_lengths[MOST_SEQUENCES];
    rc_slice slices[MOST_SLICES];
} case_lists;

/* The same, but half of them also have some of the rarer keys. */
rc_case random_wide_case(test_random *random, int64_t longest, case_lists *lists);

/* Gives a valid case one or more of the masks that are not plain bands, in place of any that it
 * had.
 */
void random_patterns(test_random *random, rc_case *c, int64_t longest, case_lists *lists);

/* The tables live in the pool. */
rc_problem compiled(const rc_case *c, rc_pool *pool);

/* Unsharded fp64 tensors, whose inputs have variance 1. */
rc_tensors random_tensors(test_random *random, const rc_case *c, rc_pool *pool);

#endif
