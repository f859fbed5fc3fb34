/* gpu-nccl-ranks BACKEND [RANKS]: the ring over NCCL with one process per rank, or on the model one
 * thread, held to the judge. Exits 0 on a pass, 1 on a failure, and 2 if the backend or NCCL is not
 * available. */
#include "conformance/diagnosis/report.h"
#include "conformance/inputs/inputs.h"
#include "conformance/judge/judge.h"
#include "gpu/backends.h"
#include "reference/engine/job.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PASSED, FAILED, UNAVAILABLE };
enum { CASES = 3, MOST_RANKS = 8, TENSOR_BYTES = 1 << 18, DEADLINE_SECONDS = 80 };
enum { ID_PENDING, ID_MADE, ID_FAILED };

/* What the ranks share with each other and with the judge. */
typedef struct {
    const rc_backend *backend;
    const rc_rendezvous *rendezvous;
    int32_t ranks;
    atomic_int id_state;
    rc_ring_id id;
    _Alignas(64) char results[CASES][MOST_RANKS][RC_ROW_RESULTS_END - RC_OUT][TENSOR_BYTES];
} board;

static const char *const case_names[CASES] = {"zigzag, uneven", "striped, packed, grouped heads",
                                              "contiguous, window"};

static rc_case case_of(const board *b, int index) {
    static const int64_t one[] = {749}, packed[] = {301, 2, 170};
    rc_case c = index == 1 ? rc_case_default(packed, 3) : rc_case_default(one, 1);
    c.ranks = b->ranks;
    c.heads = 2;
    c.kv_heads = index == 1 ? 1 : 2;
    if (index == 0) {
        c.uneven = RC_CHUNK;
    } else if (index == 1) {
        c.layout = RC_STRIPED;
        c.dtype = RC_FP16;
        c.head_dim = 128;
        c.scale = 1 / sqrt(128);
    } else {
        c.layout = RC_CONTIGUOUS;
        c.window[0] = 100;
    }
    return c;
}

/* Points a shard's results at their place on the board. */
static void place_results(board *b, int index, int32_t rank, rc_tensors *shard) {
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        shard->data[t] = b->results[index][rank][t - RC_OUT];
}

static rc_status run_case(board *b, int index, rc_cluster *cluster, rc_pool *pool, rc_error *err) {
    int32_t rank = cluster->transport->first_local;
    rc_case c = case_of(b, index);
    rc_plan plan;
    RC_TRY(rc_plan_make(&c, pool, &plan, err));
    rc_tensors whole = rc_tensors_alloc(&c, rc_tensors_whole(&c, c.dtype), pool);
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    rc_inputs_fill(&c, &whole);
    rc_tensors *shards = rc_inputs_shard(&c, &plan.layout, &whole, pool);
    if (!shards)
        return RC_OUT_OF_MEMORY(err);
    place_results(b, index, rank, &shards[rank]);
    return rc_job_once(cluster, &plan, &shards[rank], err);
}

/* NCCL refuses two ranks on one GPU unless it believes that they are on different hosts. They then
 * talk through sockets. */
static void pose_as_own_host(int32_t rank) {
    char name[32];
    snprintf(name, sizeof name, "ringcheck-rank-%d", rank);
    setenv("NCCL_HOSTID", name, 1);
    setenv("NCCL_NET", "Socket", 0);
    setenv("NCCL_NET_PLUGIN", "none", 0);
    setenv("NCCL_IB_DISABLE", "1", 0);
    setenv("NCCL_MNNVL_ENABLE", "0", 0);
    setenv("NCCL_NVLS_ENABLE", "0", 0);
}

static rc_status prepare(board *b, int32_t rank, rc_error *err) {
    int32_t gpus;
    RC_TRY(b->backend->check_available(err));
    RC_TRY(b->rendezvous->count_gpus(&gpus, err));
    if (gpus < b->ranks)
        pose_as_own_host(rank);
    return rank == 0 ? b->rendezvous->make_id(&b->id, err) : RC_OK;
}

static rc_status run_cases(board *b, int32_t rank, rc_error *err) {
    rc_cluster *cluster;
    RC_TRY(b->rendezvous->join(&b->id, b->ranks, rank, &cluster, err));
    if (rank == 0)
        printf("%s\n", cluster->description);
    rc_status status = RC_OK;
    for (int index = 0; index < CASES && status == RC_OK; index++) {
        rc_pool pool = {0};
        status = run_case(b, index, cluster, &pool, err);
        rc_pool_free(&pool);
    }
    cluster->close(cluster);
    return status;
}

static int run_rank(board *b, int32_t rank) {
    rc_error err;
    rc_status status = prepare(b, rank, &err);
    if (rank == 0) {
        if (status != RC_OK)
            fprintf(stderr, "%s with NCCL is not available: %s\n", b->backend->name, err.message);
        b->id_state = status == RC_OK ? ID_MADE : ID_FAILED;
    }
    while (b->id_state == ID_PENDING)
        usleep(1000);
    if (b->id_state == ID_FAILED)
        return UNAVAILABLE;
    if (status == RC_OK && run_cases(b, rank, &err) == RC_OK)
        return PASSED;
    fprintf(stderr, "FAIL rank %d: %s\n", rank, err.message);
    return FAILED;
}

/* This process must not have touched CUDA or OpenMP, which do not survive a fork. Each rank's
 * alarm ends it, whatever becomes of the others. */
static int run_in_processes(board *b) {
    int outcome = PASSED, started = 0;
    for (; started < b->ranks; started++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(DEADLINE_SECONDS);
            exit(run_rank(b, started));
        }
        if (child < 0) {
            perror("fork");
            outcome = FAILED;
            break;
        }
    }
    for (int state; started > 0 && wait(&state) > 0; started--) {
        if (WIFSIGNALED(state))
            fprintf(stderr, "FAIL a rank %s\n",
                    WTERMSIG(state) == SIGALRM ? "missed the deadline" : "crashed");
        if (outcome != FAILED && state != 0)
            outcome = WIFEXITED(state) && WEXITSTATUS(state) == UNAVAILABLE ? UNAVAILABLE : FAILED;
    }
    return outcome;
}

typedef struct {
    pthread_t thread;
    board *board;
    int32_t rank;
    int outcome;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    w->outcome = run_rank(w->board, w->rank);
    return NULL;
}

static int run_in_threads(board *b) {
    worker workers[MOST_RANKS];
    int started = 0;
    for (; started < b->ranks; started++) {
        workers[started] = (worker){.board = b, .rank = started};
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started]) != 0)
            break;
    }
    int outcome = started == b->ranks ? PASSED : FAILED;
    for (int i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        outcome = outcome == PASSED ? workers[i].outcome : outcome;
    }
    return outcome;
}

static rc_status judge_case(board *b, int index, rc_pool *pool, rc_result *result, rc_error *err) {
    rc_case c = case_of(b, index);
    rc_truth truth;
    rc_problem problem;
    rc_tensors whole, shards[MOST_RANKS];
    RC_TRY(rc_problem_compile(&c, pool, &problem, err));
    RC_TRY(rc_inputs_make(&problem, RC_NORMAL, pool, &whole, err));
    RC_TRY(rc_truth_make(&problem, RC_NORMAL, &(rc_rules){0}, &whole, pool, &truth, err));
    for (int32_t rank = 0; rank < b->ranks; rank++) {
        shards[rank] = rc_tensors_of_rank(&problem.layout, rank, c.dtype);
        place_results(b, index, rank, &shards[rank]);
    }
    const rc_evidence evidence = {&c, &c, &problem.layout, &problem.mask, &truth, shards};
    rc_report report = {0};
    rc_report_add(&report, &evidence, result->figures, rc_judge(&evidence, result->figures));
    rc_report_write(&report, NULL, result);
    return report.failed ? RC_FAIL(err, RC_FAILED, "%s", result->message) : RC_OK;
}

static int judge(board *b) {
    int outcome = PASSED;
    for (int index = 0; index < CASES; index++) {
        rc_pool pool = {0};
        rc_error err;
        rc_result result;
        if (judge_case(b, index, &pool, &result, &err) == RC_OK) {
            printf("PASS %s: worst row at %.2f of its bound\n", case_names[index],
                   rc_result_margin(&result));
        } else {
            printf("FAIL %s: %s\n", case_names[index], err.message);
            outcome = FAILED;
        }
        rc_pool_free(&pool);
    }
    return outcome;
}

int main(int argc, char **argv) {
    bool real = argc >= 2 && strcmp(argv[1], rc_backend_cuda.name) == 0;
    bool modelled = argc >= 2 && strcmp(argv[1], rc_backend_cuda_model.name) == 0;
    char *end = "";
    long ranks = argc == 3 ? strtol(argv[2], &end, 10) : 4;
    if (!(real || modelled) || argc > 3 || *end || ranks < 2 || ranks > MOST_RANKS) {
        fprintf(stderr, "usage: gpu-nccl-ranks cuda|cuda-model [RANKS, 2 to %d]\n", MOST_RANKS);
        return UNAVAILABLE;
    }
    board *b = mmap(NULL, sizeof *b, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (b == MAP_FAILED) {
        perror("mmap");
        return FAILED;
    }
    b->backend = real ? &rc_backend_cuda : &rc_backend_cuda_model;
    b->rendezvous = real ? &rc_rendezvous_cuda : &rc_rendezvous_cuda_model;
    b->ranks = (int32_t)ranks;
    /* All ranks are on this machine, and NCCL's monitor would take a fixed port. */
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    setenv("NCCL_RAS_ENABLE", "0", 0);
    setenv("RINGCHECK_GPU_TIMEOUT", "50", 0);
    int outcome = real ? run_in_processes(b) : run_in_threads(b);
    return outcome == PASSED ? judge(b) : outcome;
}
