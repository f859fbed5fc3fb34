/* One NCCL rank per runner, on the CPU model, where each runner is a thread. */
#include "conformance/protocol/serve.h"
#include "conformance/protocol/answers.h"
#include "conformance/tests/scratch.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { RANKS = 3 };

typedef struct {
    pthread_t thread;
    const char *folder;
    int32_t rank;
    rc_status status;
    rc_served served;
    rc_error err;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    const rc_server server = {&rc_backend_cuda_model, RANKS, &rc_rendezvous_cuda_model, w->rank};
    w->status = rc_serve(&server, w->folder, &w->served, &w->err);
    return NULL;
}

static void leave_stale_file(const char *run, const char *name) {
    FILE *stream = fopen(rc_path_of("%s/%s", run, name).text, "w");
    assert_non_null(stream);
    fprintf(stream, "%200s", "from a launch that was killed");
    fclose(stream);
}

TEST(ranks_meet_despite_an_earlier_launch) {
    static const int64_t lengths[] = {50, 7};
    rc_entry entry = {.name = "ring", .c = rc_case_default(lengths, 2)};
    entry.c.ranks = RANKS;
    entry.c.heads = entry.c.kv_heads = 1;
    const rc_manifest manifest = {.entries = &entry, .count = 1};
    const rc_path folder = emit_one(*state, &manifest);
    const rc_path first = rc_run_folder(&manifest, folder.text, &entry, RC_NORMAL);
    leave_stale_file(first.text, "ring-question.2");
    leave_stale_file(first.text, "ring-answer.1");
    leave_stale_file(first.text, "error.1.txt");

    worker workers[RANKS];
    for (int32_t i = 0; i < RANKS; i++) {
        /* Rank 1 comes before rank 0 and rank 2 after it, so each stale file is likely read. */
        workers[i] = (worker){.folder = folder.text, .rank = i < 2 ? 1 - i : i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
        usleep(50000);
    }
    for (int i = 0; i < RANKS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < RANKS; i++) {
        require(workers[i].status == RC_OK, "%s", workers[i].err.message);
        assert_int_equal(workers[i].served.answered, RC_KINDS);
    }

    const rc_answers answers = {
        &manifest,        folder.text,  &entry, rc_survey_take(&manifest, folder.text, &entry),
        RC_VERDICT_CRASH, "unfinished", true};
    rc_trials trials = {0};
    rc_result result;
    rc_answers_judge(&answers, &trials, &result);
    rc_trials_free(&trials);
    require(result.verdict == RC_VERDICT_PASS, "%s", result.message);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_IN_SCRATCH(ranks_meet_despite_an_earlier_launch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
