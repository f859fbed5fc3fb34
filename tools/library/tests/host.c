/* The public functions that need no GPU, through the public header alone. */
#include "reference/tests/check.h"
#include "tools/library/ringcheck.h"

#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>

int openblas_get_num_threads(void);

enum { ROWS = 37, HEADS = 2, DIM = 16, ELEMENTS = ROWS * HEADS * DIM };

#define CASE(keys) case_of("{\"lengths\": [30, 7], \"heads\": 2, \"head_dim\": 16, " keys "}")

static ringcheck_case *case_of(const char *json) {
    ringcheck_case *c;
    ringcheck_error error;
    require(ringcheck_case_create(json, &c, &error) == RINGCHECK_OK, "%s", error.message);
    return c;
}

#define require_invalid(call, text)                                                                \
    do {                                                                                           \
        assert_int_equal(call, RINGCHECK_INVALID);                                                 \
        require_text(error.message, text);                                                         \
    } while (0)

typedef struct {
    double q[ELEMENTS], k[ELEMENTS], v[ELEMENTS], dout[ELEMENTS];
    double out[ELEMENTS], lse[ROWS * HEADS], dq[ELEMENTS], dk[ELEMENTS], dv[ELEMENTS];
} storage;

/* The inputs are exact in every dtype. */
static ringcheck_tensors tensors_in(storage *s) {
    for (int i = 0; i < ELEMENTS; i++) {
        s->q[i] = round(32 * sin(i * i)) / 32;
        s->k[i] = round(32 * cos(3 * i * i)) / 32;
        s->v[i] = round(32 * sin(5 * i * i + 1)) / 32;
        s->dout[i] = round(32 * cos(7 * i * i)) / 32;
    }
    return (ringcheck_tensors){RINGCHECK_FP64, ROWS,   ROWS,  s->q,  s->k,  s->v, s->dout,
                               s->out,         s->lse, s->dq, s->dk, s->dv, NULL, NULL};
}

TEST(a_bad_case_gets_a_message) {
    ringcheck_case *c;
    ringcheck_error error;
    require_invalid(ringcheck_case_create("{\"lengths\": [4], \"head\": 2}", &c, &error), "heads");
    assert_null(c);
    require_invalid(ringcheck_case_create("{\"lengths\": [4], \"kv_heads\": 3}", &c, &error),
                    "divide");
    require_invalid(ringcheck_case_create("{", &c, &error), "line 1");
    require_invalid(ringcheck_case_create(NULL, &c, &error), "json is NULL");
    assert_int_equal(ringcheck_case_create("[]", &c, NULL), RINGCHECK_INVALID);
    ringcheck_case_free(NULL);
}

TEST(a_case_that_cannot_fit_is_refused) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* ASan cannot work under a limit on address space. */
#endif
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)4 << 30, before.rlim_max});
    ringcheck_case *c;
    ringcheck_error error;
    ringcheck_status status = ringcheck_case_create("{\"lengths\": [1000000000]}", &c, &error);
    setrlimit(RLIMIT_AS, &before);
    assert_int_equal(status, RINGCHECK_UNAVAILABLE);
    require_text(error.message, "GiB of memory");
}

TEST(a_rank_has_its_tokens_and_offsets) {
    ringcheck_case *c = case_of("{\"lengths\": [3, 4], \"kv_lengths\": [8, 4], \"ranks\": 2}");
    ringcheck_error error;
    ringcheck_shard shard;
    int64_t queries[3], keys[3];
    assert_int_equal(ringcheck_case_shard(c, 0, &shard, &error), RINGCHECK_OK);
    assert_true(shard.rows == 4 && shard.key_rows == 6);
    assert_memory_equal(shard.token, ((int64_t[]){0, -1, 3, 6}), 4 * sizeof(int64_t));
    assert_memory_equal(shard.key_token, ((int64_t[]){0, 1, 6, 7, 8, 11}), 6 * sizeof(int64_t));
    assert_int_equal(ringcheck_case_cu_seqlens(c, 0, queries, keys, 3, &error), RINGCHECK_OK);
    assert_memory_equal(queries, ((int64_t[]){0, 2, 4}), sizeof queries);
    assert_memory_equal(keys, ((int64_t[]){0, 4, 6}), sizeof keys);
    require_invalid(ringcheck_case_cu_seqlens(c, 0, queries, NULL, 2, &error), "has 3 numbers");
    require_invalid(ringcheck_case_shard(c, 2, &shard, &error), "no rank 2");
    ringcheck_case_free(c);
}

TEST(a_rank_has_its_key_lists) {
    ringcheck_case *c = case_of("{\"lengths\": [3], \"ranks\": 2, \"top_k\": 2}");
    ringcheck_error error;
    int32_t lists[4];
    assert_int_equal(ringcheck_case_key_indices(c, 0, lists, 4, &error), RINGCHECK_OK);
    assert_memory_equal(lists, ((int32_t[]){0, -1, -1, -1}),
                        sizeof lists); /* token 0, and padding */
    assert_int_equal(ringcheck_case_key_indices(c, 1, lists, 4, &error), RINGCHECK_OK);
    assert_true(lists[0] + lists[1] == 1 && lists[0] * lists[1] == 0);
    assert_true(lists[2] != lists[3] && (unsigned)lists[2] <= 2 && (unsigned)lists[3] <= 2);
    require_invalid(ringcheck_case_key_indices(c, 1, lists, 3, &error), "2 rows of 2");
    ringcheck_case_free(c);
}

TEST(the_reference_refuses_tensors_that_do_not_fit) {
    ringcheck_case *c = CASE("\"ranks\": 1");
    ringcheck_error error;
    storage s;
    const ringcheck_tensors right = tensors_in(&s);
    ringcheck_tensors t[5] = {right, right, right, right, right};
    t[0].rows--;
    require_invalid(ringcheck_reference(c, &t[0], &error), "36 rows");
    t[1].dk = NULL;
    require_invalid(ringcheck_reference(c, &t[1], &error), "dk is NULL");
    t[2].dtype = RINGCHECK_FP32;
    require_invalid(ringcheck_reference(c, &t[2], &error), "not fp32");
    t[3].dtype = 0;
    require_invalid(ringcheck_reference(c, &t[3], &error), "no ringcheck_dtype");
    t[4].sinks = s.q;
    require_invalid(ringcheck_reference(c, &t[4], &error), "\"sinks\": false");
    t[1].dout = NULL;
    assert_int_equal(ringcheck_reference(c, &t[1], &error), RINGCHECK_OK);
    assert_memory_equal(&s.out[30L * HEADS * DIM], &s.v[30L * HEADS * DIM], DIM * sizeof(double));
    s.k[DIM] = NAN;
    require_invalid(ringcheck_reference(c, &right, &error), "token 0, head 1, dim 0");
    ringcheck_case_free(c);
}

static ringcheck_result compared(const ringcheck_case *c, unsigned rules,
                                 const ringcheck_tensors *t) {
    ringcheck_error error;
    ringcheck_result result;
    require(ringcheck_compare(c, rules, t, &result, &error) == RINGCHECK_OK, "%s", error.message);
    return result;
}

TEST(compare_judges_tensors_of_a_narrower_type) {
    ringcheck_case *c = CASE("\"dtype\": \"fp32\"");
    storage s;
    const ringcheck_tensors wide = tensors_in(&s);
    assert_int_equal(ringcheck_reference(c, &wide, NULL), RINGCHECK_OK);
    float narrow[8][ELEMENTS];
    const double *from[8] = {s.q, s.k, s.v, s.dout, s.out, s.dq, s.dk, s.dv};
    for (int i = 0; i < 8 * ELEMENTS; i++)
        narrow[i / ELEMENTS][i % ELEMENTS] = (float)from[i / ELEMENTS][i % ELEMENTS];
    const ringcheck_tensors t = {RINGCHECK_FP32, ROWS,      ROWS,      narrow[0], narrow[1],
                                 narrow[2],      narrow[3], narrow[4], NULL,      narrow[5],
                                 narrow[6],      narrow[7], NULL,      NULL};
    assert_int_equal(compared(c, 0, &t).verdict, RINGCHECK_VERDICT_PASS);
    narrow[7][5L * HEADS * DIM] += 0.01F;
    const ringcheck_result result = compared(c, 0, &t);
    assert_true(result.verdict == RINGCHECK_VERDICT_FAIL && result.margin > 1);
    require_text(result.message, "dv is wrong in 1 of");
    assert_int_equal(compared(c, RINGCHECK_FORWARD_ONLY, &t).verdict, RINGCHECK_VERDICT_PASS);
    ringcheck_case_free(c);
}

typedef struct {
    const ringcheck_case *computed;
    ringcheck_status status;
    int calls;
} subject;

static ringcheck_status attend(void *context, ringcheck_tensors *shards, int ranks,
                               ringcheck_error *why) {
    subject *s = context;
    assert_int_equal(ranks, 1);
    if (s->computed)
        assert_int_equal(ringcheck_reference(s->computed, shards, why), RINGCHECK_OK);
    memset(shards->lse, 0, ROWS * sizeof(double));
    shards->lse = NULL;
    snprintf(why->message, sizeof why->message, "as told");
    return ++s->calls == 2 ? s->status : RINGCHECK_OK;
}

static void require_verdict(const ringcheck_case *c, subject s, ringcheck_verdict verdict,
                            const char *text) {
    ringcheck_result result;
    assert_int_equal(ringcheck_verify(c, 0, attend, &s, &result, NULL), RINGCHECK_OK);
    require(result.verdict == verdict, "%s", result.message);
    require_text(result.message, text);
}

TEST(verify_gives_each_verdict) {
    ringcheck_case *c =
        CASE("\"ranks\": 1, \"uneven\": \"split\", \"dtype\": \"fp64\", \"window\": [9, 0]");
    ringcheck_case *other = CASE("\"window\": [8, 0]");
    require_verdict(c, (subject){.computed = c}, RINGCHECK_VERDICT_PASS, "");
    require_verdict(c, (subject){.computed = other}, RINGCHECK_VERDICT_FAIL,
                    "window is off by one");
    require_verdict(c, (subject){0}, RINGCHECK_VERDICT_FAIL, "never written");
    require_verdict(c, (subject){c, RINGCHECK_UNAVAILABLE, 0}, RINGCHECK_VERDICT_REFUSED,
                    "as told");
    require_verdict(c, (subject){c, RINGCHECK_FAILED, 0}, RINGCHECK_VERDICT_CRASH, "as told");
    ringcheck_error error;
    ringcheck_result result = {.verdict = RINGCHECK_VERDICT_PASS};
    require_invalid(ringcheck_verify(c, 64, attend, NULL, &result, &error), "rules is 64");
    assert_int_equal(result.verdict, RINGCHECK_VERDICT_SKIPPED);
    ringcheck_case_free(other);
    ringcheck_case_free(c);
}

typedef struct {
    const ringcheck_case *c;
    storage s;
    bool kept_its_threads;
} caller;

static void *call_often(void *argument) {
    caller *self = argument;
    const ringcheck_tensors t = tensors_in(&self->s);
    omp_set_num_threads(3);
    for (int i = 0; i < 200; i++)
        ringcheck_reference(self->c, &t, NULL);
    self->kept_its_threads = omp_get_max_threads() == 3;
    return NULL;
}

TEST(threads_share_a_case_and_keep_their_settings) {
    ringcheck_case *c = CASE("\"ranks\": 1");
    int blas_threads = openblas_get_num_threads();
    static caller callers[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        callers[i].c = c;
        assert_int_equal(pthread_create(&threads[i], NULL, call_often, &callers[i]), 0);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        assert_true(callers[i].kept_its_threads);
    }
    assert_memory_equal(&callers[0].s, &callers[1].s, sizeof(storage));
    assert_true(callers[0].s.dv[0] != 0);
    assert_int_equal(openblas_get_num_threads(), blas_threads);
    ringcheck_case_free(c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_case_gets_a_message),
        cmocka_unit_test(a_case_that_cannot_fit_is_refused),
        cmocka_unit_test(a_rank_has_its_tokens_and_offsets),
        cmocka_unit_test(a_rank_has_its_key_lists),
        cmocka_unit_test(the_reference_refuses_tensors_that_do_not_fit),
        cmocka_unit_test(compare_judges_tensors_of_a_narrower_type),
        cmocka_unit_test(verify_gives_each_verdict),
        cmocka_unit_test(threads_share_a_case_and_keep_their_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
