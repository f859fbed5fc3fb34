/* A token that several ranks hold: each copy of out and lse is judged, and gradients add up. */
#include "conformance/inputs/inputs.h"
#include "conformance/judge/judge.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <math.h>

enum { RANKS = 3, ROWS = 4, COPIED = 0 };

static const int64_t length = 8;
static int64_t tokens[RANKS][ROWS] = {
    {COPIED, 1, 2, 3}, {4, RC_PADDING, COPIED, 5}, {6, 7, RC_PADDING, COPIED}};
static const int64_t row_of_copy[RANKS] = {0, 2, 3};

typedef struct {
    rc_pool pool;
    rc_problem problem;
    rc_truth truth;
    rc_tensors results[RANKS];
} scene;

static void deal(scene *s, rc_tensor t, int64_t rank) {
    const rc_case *c = &s->problem.c;
    const rc_shard *shard = rc_tensor_shard(&s->problem.layout, t, rank);
    for (int64_t row = 0; row < shard->rows; row++)
        for (int64_t head = 0; shard->token[row] != RC_PADDING && head < c->heads; head++) {
            const double *exact = rc_tensor_at(c, &s->truth.exact, t, shard->token[row], head);
            double *own = rc_tensor_at(c, &s->results[rank], t, row, head);
            bool is_share = t >= RC_DQ && shard->token[row] == COPIED;
            for (int64_t i = 0; i < rc_tensor_channels(c, t); i++)
                own[i] = is_share ? exact[i] / RANKS + (double)(rank - 1) : exact[i];
        }
}

static void set_up(scene *s) {
    rc_error err;
    rc_tensors whole;
    rc_case c = rc_case_default(&length, 1);
    c.ranks = RANKS;
    c.causal = false;
    c.sinks = true;
    *s = (scene){0};
    s->problem = compiled(&c, &s->pool);
    rc_shard *shards = s->problem.layout.shards;
    for (int32_t rank = 0; rank < RANKS; rank++)
        shards[rank] = (rc_shard){rank, ROWS, .token = tokens[rank]};
    require_ok(rc_shards_link_copies(shards, RANKS, length, &s->pool, &err));
    require_ok(rc_inputs_make(&s->problem, RC_NORMAL, &s->pool, &whole, &err));
    require_ok(
        rc_truth_make(&s->problem, RC_NORMAL, &(rc_rules){0}, &whole, &s->pool, &s->truth, &err));
    for (int64_t rank = 0; rank < RANKS; rank++) {
        s->results[rank] = rc_tensors_of_rank(&s->problem.layout, rank, RC_FP64);
        rc_tensors_alloc_some(&c, &s->results[rank], RC_OUT, RC_TENSORS, rc_pool_zeros, &s->pool);
        for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
            deal(s, t, rank);
    }
}

static rc_tensor first_failed(const scene *s) {
    const rc_problem *p = &s->problem;
    rc_figures figures[RC_TENSORS];
    return rc_judge(&(rc_evidence){&p->c, &p->c, &p->layout, &p->mask, &s->truth, s->results},
                    figures);
}

TEST(right_copies_and_shares_pass_and_any_wrong_one_fails) {
    scene s;
    set_up(&s);
    assert_int_equal(first_failed(&s), RC_TENSORS);
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        for (int64_t rank = 0; rank < RANKS; rank++) {
            double *x = rc_tensor_at(&s.problem.c, &s.results[rank], t,
                                     rc_tensor_is_per_head(t) ? 0 : row_of_copy[rank], 1);
            const double right = *x, wrong[] = {right + 8, NAN};
            for (int i = 0; i < RC_COUNT(wrong); i++) {
                *x = wrong[i];
                assert_int_equal(first_failed(&s), t);
            }
            *x = right;
        }
    rc_pool_free(&s.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_copies_and_shares_pass_and_any_wrong_one_fails)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
