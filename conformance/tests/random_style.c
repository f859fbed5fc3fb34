#include "conformance/tests/random_style.h"

#include <stdio.h>

rc_simulation random_style(test_random *random, const rc_rules *rules) {
    static const int64_t tiles[] = {0, 0, 16, 64, 128}, splits[] = {1, 1, 1, 2, 8};
    rc_style s = {.scores = rules->scores};
    s.weights = random_between(random, 0, RC_P_NORMALISED_AND_ROUNDED);
    s.scaling = random_between(random, 0, rules->narrow_scaling ? RC_SCALE_Q_BY_ROUNDED : 0);
    s.exp = random_between(random, 0, rules->narrow_scaling ? RC_EXP_ROUNDED : RC_EXP_POOR);
    s.maximum = random_between(random, 0, RC_MAX_FIXED);
    s.merge = random_between(random, 0, RC_MERGE_AT_THE_END);
    s.sums = random_between(random, 0, rules->narrow_sums ? RC_SUMS_AND_TERMS_ROUNDED : 0);
    s.order = random_between(random, 0, RC_ORDER_BACKWARDS);
    s.tile = tiles[random_between(random, 0, RC_COUNT(tiles) - 1)];
    s.splits = splits[random_between(random, 0, RC_COUNT(splits) - 1)];
    s.finite_mask = random_between(random, 0, 3) == 0;
    bool *flags[] = {&s.rounds_partials, &s.rounds_dp,     &s.ds_from_rounded_p,
                     &s.scales_ds_first, &s.halves_blocks, &s.truncates_to_tf32};
    for (int i = 0; i < RC_COUNT(flags); i++)
        *flags[i] = random_between(random, 0, 1);
    /* Code that rounds its scores computes them in one way for both passes. */
    if (s.scores == RC_SCORES_INPUT &&
        (s.scaling == RC_SCALE_Q_IN_FORWARD || s.scaling == RC_SCALE_K_IN_BACKWARD))
        s.scaling = RC_SCALE_SCORES;
    return (rc_simulation){.style = s};
}

void print_style(const rc_style *s) {
    printf("weights %d, scaling %d, exp %d, maximum %d, merge %d, sums %d, scores %d, tile %d, "
           "splits %d, finite mask %d\n",
           s->weights, s->scaling, s->exp, s->maximum, s->merge, s->sums, s->scores, (int)s->tile,
           (int)s->splits, s->finite_mask);
}
