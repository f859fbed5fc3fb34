#include "conformance/diagnosis/other_case.h"

bool rc_other_mask(const rc_hypothesis_test *test, const rc_case *other, rc_pool *pool,
                   rc_hypothesis *h) {
    rc_mask *mask = rc_pool_alloc(pool, 1, sizeof *mask);
    rc_error unheard;
    *h = rc_hypothesis_right(test->sample->evidence);
    h->mask = mask;
    return mask && rc_case_check(other, &unheard) == RC_OK &&
           rc_mask_make(other, pool, mask, &unheard) == RC_OK;
}

bool rc_other_placement(const rc_hypothesis_test *test, const rc_case *other, rc_pool *pool,
                        rc_hypothesis *h) {
    const rc_layout *real = test->sample->evidence->layout;
    rc_layout *layout = rc_pool_alloc(pool, 1, sizeof *layout);
    rc_error unheard;
    if (!layout || !rc_other_mask(test, other, pool, h))
        return false;
    h->believed = other->layout == RC_OWN ? real : layout;
    if (other->layout != RC_OWN && rc_layout_make(other, pool, layout, &unheard) != RC_OK)
        return false;
    for (int64_t rank = 0; rank < real->ranks; rank++)
        if (h->believed->shards[rank].rows != real->shards[rank].rows ||
            h->believed->key_shards[rank].rows != real->key_shards[rank].rows)
            return false;
    return true;
}

void rc_other_mask_try(rc_hypothesis_test *test, const rc_case *other, const char *cause) {
    rc_pool pool = {0};
    rc_hypothesis h;
    bool made = rc_hypothesis_is_wanted(test) && rc_other_mask(test, other, &pool, &h);
    rc_hypothesis_try(test, made ? &h : NULL, "%s", cause);
    rc_pool_free(&pool);
}
