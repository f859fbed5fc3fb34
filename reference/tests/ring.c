#include "reference/cpu/backend.h"
#include "reference/engine/in_process.h"
#include "reference/engine/job.h"
#include "reference/exact/attention.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>

/* These run in fp64 against a fixed tolerance, so that they do not lean on the judge. */
typedef struct {
    rc_pool pool;
    rc_plan plan;
    rc_tensors whole, *shards;
    rc_cluster *cluster;
} interception;

static void set_up(interception *r, rc_case c) {
    rc_error err;
    test_random random = random_from(c.seed);
    c.dtype = RC_FP64;
    *r = (interception){0};
    require_ok(rc_plan_make(&c, &r->pool, &r->plan, &err));
    r->whole = random_tensors(&random, &c, &r->pool);
    r->shards = rc_pool_alloc(&r->pool, c.ranks, sizeof *r->shards);
    for (int64_t rank = 0; rank < c.ranks; rank++) {
        r->shards[rank] =
            rc_tensors_alloc(&c, rc_tensors_of_rank(&r->plan.layout, rank, RC_FP64), &r->pool);
        for (rc_tensor t = RC_Q; t < RC_OUT && rc_tensor_is_used(&c, t); t++) {
            const rc_shard *rows = rc_tensor_shard(&r->plan.layout, t, rank);
            for (int64_t row = 0; row < rows->rows; row++) {
                double *to = rc_tensor_at(&c, &r->shards[rank], t, row, 0);
                int64_t token = rows->token[row],
                        count = rc_tensor_heads(&c, t) * rc_tensor_channels(&c, t);
                for (int64_t i = 0; i < count; i++)
                    to[i] =
                        token == RC_PADDING ? 7 : ((double *)r->whole.data[t])[token * count + i];
            }
        }
    }
    require_ok(rc_backend_cpu.open(&c, &r->cluster, &err));
}

static void tear_down(interception *r) {
    r->cluster->close(r->cluster);
    rc_pool_free(&r->pool);
}

static void check_row(const interception *r, int64_t rank, int64_t row, rc_tensor t, int64_t head) {
    const rc_case *c = &r->plan.c;
    int64_t token = rc_tensor_shard(&r->plan.layout, t, rank)->token[row];
    const double *got = rc_tensor_at(c, &r->shards[rank], t, row, head);
    for (int64_t i = 0; i < rc_tensor_channels(c, t); i++) {
        double of_padding = t != RC_LSE ? 0
                            : c->sinks  ? rc_tensor_doubles(&r->whole, RC_SINKS)[head]
                                        : -INFINITY;
        double expected = token == RC_PADDING
                              ? of_padding
                              : ((double *)rc_tensor_at(c, &r->whole, t, token, head))[i];
        bool right = got[i] == expected || (token != RC_PADDING && fabs(got[i] - expected) < 1e-12);
        require(right, "seed %" PRId64 ": %s of token %" PRId64 " on rank %" PRId64 " is %g",
                c->seed, rc_tensor_table[t].name, token, rank, got[i]);
    }
}

static void check_results(const interception *r) {
    rc_error err;
    require_ok(rc_exact_attention(&r->plan.c, &r->whole, &err));
    for (int64_t rank = 0; rank < r->plan.c.ranks; rank++)
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
            for (int64_t row = 0; row < rc_tensor_rows(&r->shards[rank], t); row++)
                for (int64_t head = 0; head < rc_tensor_heads(&r->plan.c, t); head++)
                    check_row(r, rank, row, t, head);
    for (int64_t head = 0; r->plan.c.sinks && head < r->plan.c.heads; head++) {
        double sum = 0;
        for (int64_t rank = 0; rank < r->plan.c.ranks; rank++)
            sum += rc_tensor_doubles(&r->shards[rank], RC_DSINKS)[head];
        assert_true(fabs(sum - rc_tensor_doubles(&r->whole, RC_DSINKS)[head]) < 1e-11);
    }
}

static void require_agreement(rc_case c) {
    interception r;
    rc_error err;
    set_up(&r, c);
    require_ok(rc_job_once(r.cluster, &r.plan, r.shards, &err));
    check_results(&r);
    tear_down(&r);
}

TEST(every_small_length_works_on_every_layout) {
    for (int64_t length = 0; length <= 40; length++)
        for (int64_t ranks = 1; ranks <= 8; ranks++)
            for (int variant = 0; variant < 2 * RC_LAYOUTS * RC_UNEVENS; variant++) {
                rc_case c = rc_case_default(&length, 1);
                c.heads = c.kv_heads = 1;
                c.head_dim = 3;
                c.ranks = ranks;
                c.causal = variant % 2;
                c.layout = variant / 2 % RC_LAYOUTS;
                c.uneven = variant / 2 / RC_LAYOUTS;
                c.seed = 1000 * length + 100 * ranks + variant;
                require_agreement(c);
            }
}

TEST(agrees_with_the_reference_under_every_mask) {
    for (int64_t seed = 0; seed < 1560; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, seed < 1500 ? 60 : 900, &lists);
        c.ranks *= seed % 50 == 1 && !c.padded_lengths ? random_between(&random, 2, 14) : 1;
        c.seed = seed;
        require_agreement(c);
    }
}

TEST(a_job_gives_the_same_bits_again_on_other_threads) {
    const int64_t lengths[] = {1500, 300};
    rc_case c = rc_case_default(lengths, 2);
    c.head_dim = 8;
    c.ranks = 3;
    interception r;
    rc_error err;
    rc_job *job;
    set_up(&r, c);
    int threads = omp_get_max_threads();
    require_ok(rc_job_create_shared(r.cluster, &r.plan, r.shards, &job, &err));
    rc_tensors first = rc_tensors_alloc(&c, r.shards[1], &r.pool);
    for (int pass = 0; pass < 2; pass++) {
        omp_set_num_threads(pass == 0 ? 1 : 5);
        require_ok(rc_job_run(job, &err));
        require_ok(rc_job_fetch(job, &err));
        for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
            if (pass == 0)
                memcpy(first.data[t], r.shards[1].data[t], rc_tensor_bytes(&c, &first, t));
            else
                assert_memory_equal(first.data[t], r.shards[1].data[t],
                                    rc_tensor_bytes(&c, &first, t));
    }
    omp_set_num_threads(threads);
    rc_job_free(job);
    tear_down(&r);
}

/* Holds each exchange back until its wait, the latest that a transport may deliver it. */
typedef struct {
    rc_in_process outer;
    rc_transport *inner;
    const rc_message *messages;
    int64_t count, sends;
} late_transport;

static rc_status start_late(rc_transport *transport, const rc_message *messages, int64_t count,
                            __attribute__((unused)) rc_error *err) {
    late_transport *late = (late_transport *)transport;
    late->messages = messages;
    late->count = count;
    for (int64_t i = 0; i < count; i++) {
        late->sends += messages[i].sends;
        if (!messages[i].sends)
            memset(messages[i].data, 0xFF, messages[i].bytes);
    }
    return RC_OK;
}

static rc_status wait_late(rc_transport *transport, rc_error *err) {
    late_transport *late = (late_transport *)transport;
    return late->inner->start(late->inner, late->messages, late->count, err);
}

static int64_t sends_of_late_run(rc_case c) {
    interception r;
    rc_error err;
    set_up(&r, c);
    late_transport late = {*(rc_in_process *)r.cluster->transport, .inner = r.cluster->transport};
    late.outer.transport.start = start_late;
    late.outer.transport.wait = wait_late;
    r.cluster->transport = &late.outer.transport;
    require_ok(rc_job_once(r.cluster, &r.plan, r.shards, &err));
    check_results(&r);
    tear_down(&r);
    return late.sends;
}

TEST(no_block_touches_a_buffer_in_flight) {
    for (int64_t seed = 0; seed < 200; seed++) {
        case_lists lists;
        test_random random = random_from(seed);
        sends_of_late_run(random_wide_case(&random, 60, &lists));
    }
}

/* A hop is k and v in each pass, and the sums once. */
TEST(keys_travel_only_as_far_as_they_are_seen) {
    const int64_t length = 40, per_hop = 5;
    rc_case c = rc_case_default(&length, 1);
    assert_int_equal(sends_of_late_run(c), 12 * per_hop);
    c.layout = RC_CONTIGUOUS;
    assert_int_equal(sends_of_late_run(c), 6 * per_hop);
    c.window[0] = 3;
    assert_int_equal(sends_of_late_run(c), 3 * per_hop);
    c.window[0] = 0;
    assert_int_equal(sends_of_late_run(c), 0);
}

TEST(ranks_that_disagree_get_an_error) {
    const int64_t lengths[] = {10, 6}, swapped[] = {6, 10};
    interception r;
    rc_error err;
    set_up(&r, rc_case_default(lengths, 2));
    rc_case other = r.plan.c;
    other.lengths = swapped;
    rc_plan other_plan;
    require_ok(rc_plan_make(&other, &r.pool, &other_plan, &err));
    const rc_plan *plans[] = {&r.plan, &r.plan, &other_plan, &r.plan};
    rc_job *job;
    require_error(rc_job_create(r.cluster, plans, r.shards, &job, &err), RC_INVALID,
                  "ranks 0 and 2 disagree");
    assert_null(job);
    tear_down(&r);
}

TEST(the_in_process_transport_refuses_what_would_hang) {
    const int64_t length = 8;
    interception r;
    rc_error err;
    set_up(&r, rc_case_default(&length, 1));
    rc_transport *t = r.cluster->transport;
    char from[8] = "payload", to[8] = "";
    rc_message messages[] = {{true, 0, 1, from, 8}, {false, 1, 0, to, 4}, {false, 1, 0, to, 8}};
    require_error(t->start(t, messages, 1, &err), RC_FAILED,
                  "rank 0 would wait for ever to send to rank 1");
    require_error(t->start(t, messages, 2, &err), RC_FAILED,
                  "rank 0 sends 8 bytes and rank 1 waits for 4");
    messages[1].bytes = 8;
    require_error(t->start(t, messages, 3, &err), RC_FAILED, "to receive from rank 0");
    assert_string_equal(to, from);
    tear_down(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_length_works_on_every_layout),
        cmocka_unit_test(agrees_with_the_reference_under_every_mask),
        cmocka_unit_test(a_job_gives_the_same_bits_again_on_other_threads),
        cmocka_unit_test(no_block_touches_a_buffer_in_flight),
        cmocka_unit_test(keys_travel_only_as_far_as_they_are_seen),
        cmocka_unit_test(ranks_that_disagree_get_an_error),
        cmocka_unit_test(the_in_process_transport_refuses_what_would_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
