/* The NCCL transport on the model, when other ranks are absent, silent, gone or wrong. */
#include "gpu/backends.h"
#include "reference/engine/job.h"
#include "reference/tests/check.h"

#include <pthread.h>

enum { BYTES = 64 };

/* A rank of a ring of two, each in a cluster of its own. */
typedef struct {
    const rc_ring_id *id;
    int32_t rank;
    rc_cluster *cluster;
    rc_status status;
    rc_error err;
} member;

static void *join(void *argument) {
    member *m = argument;
    m->status = rc_rendezvous_cuda_model.join(m->id, 2, m->rank, &m->cluster, &m->err);
    return NULL;
}

/* Returns rank 0, whose waits have this deadline. */
static rc_cluster *join_both(const char *seconds, rc_cluster **peer) {
    rc_error err;
    rc_ring_id id;
    pthread_t thread;
    setenv("RINGCHECK_GPU_TIMEOUT", seconds, 1);
    require_ok(rc_rendezvous_cuda_model.make_id(&id, &err));
    member first = {.id = &id, .rank = 0}, second = {.id = &id, .rank = 1};
    assert_int_equal(pthread_create(&thread, NULL, join, &second), 0);
    join(&first);
    pthread_join(thread, NULL);
    require(first.status == RC_OK, "%s", first.err.message);
    require(second.status == RC_OK, "%s", second.err.message);
    *peer = second.cluster;
    return first.cluster;
}

static void *allocate(rc_cluster *cluster, int32_t rank) {
    rc_error err;
    void *memory;
    rc_device *device = cluster->device(cluster, rank);
    require_ok(device->alloc(device, BYTES, &memory, &err));
    return memory;
}

/* Rank 0 expects a message from rank 1. */
static rc_status receive(rc_cluster *cluster, void *memory, rc_error *err) {
    rc_message message = {.sends = false, .rank = 0, .peer = 1, .data = memory, .bytes = BYTES};
    RC_TRY(cluster->transport->start(cluster->transport, &message, 1, err));
    return cluster->transport->wait(cluster->transport, err);
}

static rc_status download(rc_cluster *cluster, const void *memory, rc_error *err) {
    char host[BYTES];
    rc_device *device = cluster->device(cluster, 0);
    return device->copy(device, host, memory, BYTES, RC_TO_HOST, err);
}

TEST(a_rank_that_never_joins_ends_in_a_timeout) {
    rc_error err;
    rc_ring_id id;
    rc_cluster *cluster;
    setenv("RINGCHECK_GPU_TIMEOUT", "0.05", 1);
    require_ok(rc_rendezvous_cuda_model.make_id(&id, &err));
    require_error(rc_rendezvous_cuda_model.join(&id, 2, 0, &cluster, &err), RC_TIMEOUT,
                  "0.05 s of waiting for all ranks to join");
    assert_null(cluster);
}

TEST(a_silent_rank_ends_a_gather_in_a_timeout_and_learns_of_it) {
    rc_error err;
    uint64_t words[2] = {0};
    rc_cluster *peer, *cluster = join_both("1", &peer);
    require_error(cluster->transport->gather(cluster->transport, words, &err), RC_TIMEOUT,
                  "RINGCHECK_GPU_TIMEOUT");
    require_error(peer->transport->gather(peer->transport, words, &err), RC_FAILED,
                  "NCCL failed: a remote rank has gone");
    cluster->close(cluster);
    peer->close(peer);
}

TEST(a_download_times_out_and_nothing_succeeds_after_it) {
    rc_error err;
    rc_cluster *peer, *cluster = join_both("1", &peer);
    void *memory = allocate(cluster, 0);
    require_ok(receive(cluster, memory, &err));
    require_error(download(cluster, memory, &err), RC_TIMEOUT, "gave up");
    require_error(cluster->finish(cluster, &err), RC_FAILED, "aborted");
    require_error(download(cluster, memory, &err), RC_FAILED, "aborted");
    require_error(receive(cluster, memory, &err), RC_FAILED, "aborted");
    cluster->close(cluster);
    peer->close(peer);
}

TEST(the_host_does_not_run_ahead_of_a_silent_rank_for_ever) {
    rc_error err;
    rc_cluster *peer, *cluster = join_both("1", &peer);
    void *memory = allocate(cluster, 0);
    rc_status status = RC_OK;
    for (int step = 0; step < 100 && status == RC_OK; step++)
        status = receive(cluster, memory, &err);
    require_error(status, RC_TIMEOUT, "NCCL's transfers");
    cluster->close(cluster);
    peer->close(peer);
}

TEST(a_rank_that_leaves_is_an_error_long_before_the_deadline) {
    rc_error err;
    rc_cluster *peer, *cluster = join_both("60", &peer);
    require_ok(receive(cluster, allocate(cluster, 0), &err));
    peer->close(peer);
    require_error(cluster->finish(cluster, &err), RC_FAILED, "a remote rank has gone");
    cluster->close(cluster);
}

static rc_cluster *open_ring(rc_case *c, const int64_t *length, int64_t ranks) {
    rc_error err;
    rc_cluster *cluster;
    unsetenv("RINGCHECK_GPU_TIMEOUT");
    *c = rc_case_default(length, 1);
    c->ranks = ranks;
    require_ok(rc_backend_cuda_model.open(c, &cluster, &err));
    return cluster;
}

/* Twice, to show that a refusal ends with its cluster. */
TEST(a_refusal_reaches_the_caller) {
    for (size_t missing = 1; missing <= 2; missing++) {
        rc_error err;
        rc_case c;
        rc_cluster *cluster = open_ring(&c, &(int64_t){8}, 2);
        const rc_message messages[] = {{true, 0, 1, allocate(cluster, 0), BYTES},
                                       {false, 1, 0, allocate(cluster, 1), BYTES - missing}};
        require_ok(cluster->transport->start(cluster->transport, messages, 2, &err));
        require_ok(cluster->transport->wait(cluster->transport, &err));
        require_error(cluster->finish(cluster, &err), RC_FAILED, missing == 1 ? "63" : "62");
        require_text(err.message, "the model refuses: sizes differ");
        cluster->close(cluster);
    }
}

TEST(ranks_that_disagree_on_the_case_are_an_error) {
    rc_error err;
    rc_pool pool = {0};
    rc_case c;
    rc_cluster *cluster = open_ring(&c, &(int64_t){100}, 3);
    rc_case other = c;
    other.lengths = &(int64_t){99};
    rc_plan plan, other_plan;
    require_ok(rc_plan_make(&c, &pool, &plan, &err));
    require_ok(rc_plan_make(&other, &pool, &other_plan, &err));
    const rc_plan *plans[] = {&plan, &plan, &other_plan};
    const rc_tensors shards[3] = {0};
    rc_job *job;
    require_error(rc_job_create(cluster, plans, shards, &job, &err), RC_INVALID,
                  "ranks 0 and 2 disagree");
    cluster->close(cluster);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_never_joins_ends_in_a_timeout),
        cmocka_unit_test(a_silent_rank_ends_a_gather_in_a_timeout_and_learns_of_it),
        cmocka_unit_test(a_download_times_out_and_nothing_succeeds_after_it),
        cmocka_unit_test(the_host_does_not_run_ahead_of_a_silent_rank_for_ever),
        cmocka_unit_test(a_rank_that_leaves_is_an_error_long_before_the_deadline),
        cmocka_unit_test(a_refusal_reaches_the_caller),
        cmocka_unit_test(ranks_that_disagree_on_the_case_are_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
