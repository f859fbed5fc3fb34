/* The GPU ring on the model, against the judge. A case's seed also picks the modelled GPU, and with
 * it the family of kernels. */
#include "conformance/inputs/inputs.h"
#include "conformance/suite/trial.h"
#include "conformance/tests/gpu_variant.h"
#include "gpu/backends.h"
#include "reference/base/integer.h"
#include "reference/engine/job.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>

/* Seeds 0 to VARIANTS - 1 run every kernel on every GPU. */
enum { CHIPS = 3, VARIANTS = CHIPS * 4 };

static rc_case small_case(const int64_t *lengths, int64_t sequences, int64_t ranks, int64_t seed) {
    rc_case c = with_variant(rc_case_default(lengths, sequences), seed);
    c.heads = c.kv_heads = 1;
    c.ranks = ranks;
    return c;
}

static void require_pass_of(const rc_implementation *implementation, const rc_case *c) {
    rc_error err;
    rc_trials trials = {0};
    rc_result result;
    require_ok(rc_case_check(c, &err));
    rc_trials_run(&trials, c, implementation, &result);
    rc_trials_free(&trials);
    require(result.verdict == RC_VERDICT_PASS, "seed %" PRId64 ", first length %" PRId64 ": %s: %s",
            c->seed, c->lengths[0], rc_verdict_names[result.verdict], result.message);
}

static void require_pass(const rc_case *c) {
    rc_implementation ring = rc_implementation_ring(&rc_backend_cuda_model);
    require_pass_of(&ring, c);
}

TEST(random_cases_pass) {
    for (int64_t seed = 0; seed < 48; seed++) {
        int64_t lengths[MOST_SEQUENCES];
        test_random random = random_from(seed);
        rc_case c = with_variant(random_case(&random, 200, lengths), seed);
        c.ranks = rc_min(c.ranks, 1 + seed % 5);
        lengths[0] = rc_max(lengths[0], c.s2_wrap ? c.s2_group : 1);
        c.heads = c.heads / c.kv_heads * rc_min(c.kv_heads, 2);
        c.kv_heads = rc_min(c.kv_heads, 2);
        require_pass(&c);
    }
}

TEST(lengths_at_the_edges_of_tiles_pass) {
    const int64_t edges[] = {1, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257};
    for (int i = 0; i < RC_COUNT(edges); i++)
        for (int64_t variant = 0; variant < 2L * CHIPS; variant++) {
            rc_case c = small_case(&edges[i], 1, 1, 6L * i + variant);
            c.causal = (i + variant / CHIPS) % 2;
            require_pass(&c);
        }
}

TEST(whole_tiles_and_merges_pass_in_every_kernel) {
    for (int64_t seed = 0; seed < VARIANTS; seed++) {
        rc_case c = small_case(&(int64_t){641}, 1, 2, seed);
        c.layout = seed / 4;
        c.window[0] = seed % 5 ? -1 : 400;
        require_pass(&c);
    }
}

TEST(every_scale_passes) {
    const double scales[] = {0, -0.125, 1e-60, 60, -60};
    for (int i = 0; i < RC_COUNT(scales); i++)
        for (int64_t seed = 0; seed < 4; seed++) {
            rc_case c = small_case((int64_t[]){190, 3}, 2, 2, 4L * i + seed);
            c.scale = scales[i];
            c.causal = seed != 1;
            require_pass(&c);
        }
}

/* Each general kernel at its full width and short of it, on every GPU. With one rank the backward
 * rounds dk and dv, and with two it adds to their sums. */
TEST(every_head_size_passes) {
    const struct {
        int64_t dim, v_dim;
    } sizes[] = {{8, 8},     {64, 40}, {80, 80},   {96, 96},   {24, 128},
                 {128, 104}, {136, 8}, {192, 128}, {200, 248}, {256, 256}};
    for (int i = 0; i < RC_COUNT(sizes); i++)
        for (int64_t chip = 0; chip < CHIPS; chip++) {
            rc_case c =
                small_case(&(int64_t){139}, 1, 1 + (i + chip) % 2, (int64_t)CHIPS * i + chip);
            c.head_dim = sizes[i].dim;
            c.v_head_dim = sizes[i].v_dim;
            c.scale = (i % 3 ? 1 : -1) / sqrt((double)c.head_dim);
            c.softcap = (i + chip) % 3 ? 0 : 2;
            c.causal = i % 4 != 0;
            require_pass(&c);
        }
}

TEST(every_softcap_passes_in_every_family) {
    const double caps[] = {1e-6, 0.5, 30, 1e6};
    for (rc_family family = 0; family < RC_FAMILIES; family++)
        for (int64_t i = 0; i < RC_COUNT(caps); i++) {
            rc_implementation ring = rc_implementation_ring(&rc_families_cuda_model[family]);
            rc_case c = small_case(&(int64_t){270}, 1, 1, i + family);
            c.softcap = caps[i];
            c.scale *= i == family ? -1 : 1;
            c.causal = i % 2;
            require_pass_of(&ring, &c);
        }
}

/* In chunks, in halves, and with rows past 2^31 elements. */
TEST(strided_views_pass) {
    const struct { int64_t length, stride; } views[] = {{40, 192}, {40, 67}, {4, RC_MAX_ROWS}};
    for (int i = 0; i < RC_COUNT(views); i++) {
        rc_case c = small_case(&views[i].length, 1, 1, 2L * i);
        c.row_stride = views[i].stride;
        require_pass(&c);
    }
}

/* More heads than a batch of them, in one table and in S2's two. */
TEST(many_heads_pass) {
    for (int64_t group = 0; group <= 50; group += 50) {
        rc_case c = small_case(&(int64_t){140}, 1, 1, 0);
        c.heads = 18;
        c.kv_heads = 3;
        c.s2_group = group;
        require_pass(&c);
    }
}

TEST(ranks_with_no_rows_and_ranks_that_share_a_gpu_pass) {
    const struct { int64_t length, ranks; } rings[] = {{3, 8}, {40, 16}, {40, 17}, {5, 100}};
    for (int i = 0; i < RC_COUNT(rings); i++) {
        rc_case c = small_case(&rings[i].length, 1, rings[i].ranks, 2L * i);
        c.layout = RC_CONTIGUOUS;
        c.uneven = RC_SPLIT;
        require_pass(&c);
    }
}

/* Products with these overflow fp32, so only a mask that overwrites can hide them. */
static rc_status run_with_huge_padding(const rc_implementation *self, const rc_plan *plan,
                                       const rc_tensors *shards, rc_error *err) {
    double huge[RC_MAX_HEAD_DIM];
    for (int i = 0; i < RC_MAX_HEAD_DIM; i++)
        huge[i] = 3e38;
    for (int64_t rank = 0; rank < plan->c.ranks; rank++)
        for (int64_t row = 0; row < shards[rank].rows; row++)
            if (plan->layout.shards[rank].token[row] == RC_PADDING)
                for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++)
                    rc_dtype_convert(rc_tensor_at(&plan->c, &shards[rank], t, row, 0), RC_BF16,
                                     huge, RC_FP64, plan->c.head_dim);
    rc_implementation ring = rc_implementation_ring(self->backend);
    return ring.run(&ring, plan, shards, err);
}

TEST(huge_padding_stays_hidden) {
    for (int64_t seed = 0; seed < 2L * RC_FAMILIES; seed++) {
        rc_implementation ring = {.run = run_with_huge_padding,
                                  .backend = &rc_families_cuda_model[seed / 2]};
        rc_case c = small_case((int64_t[]){61, 2, 130}, 3, 3, seed % 2);
        require_pass_of(&ring, &c);
    }
}

/* A whole tile of queries sees a short tile of keys, with an lse so low that exp(-lse) overflows.
 */
TEST(the_zeros_after_the_last_key_stay_hidden) {
    rc_error err;
    rc_pool pool = {0};
    rc_plan plan;
    rc_case c = small_case(&(int64_t){130}, 1, 1, 0);
    c.causal = false;
    c.scale = -8;
    require_ok(rc_plan_make(&c, &pool, &plan, &err));
    rc_tensors t = rc_tensors_alloc(&c, rc_tensors_of_rank(&plan.layout, 0, c.dtype), &pool);
    require(!pool.exhausted, "out of memory");
    for (rc_tensor input = RC_Q; input < RC_ROW_INPUTS_END; input++)
        memset(t.data[input], 0x3f, rc_tensor_bytes(&c, &t, input)); /* about 0.75 */
    for (rc_family family = 0; family < RC_FAMILIES; family++) {
        rc_implementation ring = rc_implementation_ring(&rc_families_cuda_model[family]);
        require_ok(ring.run(&ring, &plan, &t, &err));
        float dq;
        rc_dtype_convert(&dq, RC_FP32, t.data[RC_DQ], c.dtype, 1);
        require(fabsf(dq) < 0.01F, "dq is %g, though all keys are alike", dq);
    }
    rc_pool_free(&pool);
}

static rc_status run_twice(const rc_implementation *self, const rc_plan *plan,
                           const rc_tensors *shards, rc_error *err) {
    rc_cluster *cluster;
    rc_job *job;
    RC_TRY(self->backend->open(&plan->c, &cluster, err));
    rc_status status = rc_job_create_shared(cluster, plan, shards, &job, err);
    for (int pass = 0; pass < 2 && status == RC_OK; pass++)
        status = rc_job_run(job, err);
    if (status == RC_OK)
        status = rc_job_fetch(job, err);
    rc_job_free(job);
    cluster->close(cluster);
    return status;
}

TEST(a_job_can_run_again) {
    rc_implementation ring = {.run = run_twice, .backend = &rc_backend_cuda_model};
    rc_case c = small_case(&(int64_t){150}, 1, 4, 0);
    require_pass_of(&ring, &c);
}

/* The inputs are always the same, so the seed changes only the model's choices. */
static void *dk_of(int64_t seed, int threads, rc_pool *pool, size_t *bytes) {
    rc_error err;
    rc_plan plan;
    rc_case c = small_case(&(int64_t){200}, 1, 1, 2);
    c.heads = 8;
    rc_tensors t = rc_tensors_alloc(&c, rc_tensors_whole(&c, c.dtype), pool);
    require(!pool->exhausted, "out of memory");
    rc_inputs_fill(&c, &t);
    c.seed = seed;
    require_ok(rc_plan_make(&c, pool, &plan, &err));
    rc_implementation ring = rc_implementation_ring(&rc_backend_cuda_model);
    omp_set_num_threads(threads);
    require_ok(ring.run(&ring, &plan, &t, &err));
    *bytes = rc_tensor_bytes(&c, &t, RC_DK);
    return t.data[RC_DK];
}

TEST(the_order_of_atomics_follows_the_seed_and_not_the_threads) {
    rc_pool pool = {0};
    size_t bytes;
    int threads = omp_get_max_threads();
    const void *first = dk_of(0, 1, &pool, &bytes), *again = dk_of(0, 3, &pool, &bytes);
    const void *other = dk_of(CHIPS, threads, &pool, &bytes);
    assert_memory_equal(first, again, bytes);
    assert_memory_not_equal(first, other, bytes);
    rc_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_cases_pass),
        cmocka_unit_test(lengths_at_the_edges_of_tiles_pass),
        cmocka_unit_test(whole_tiles_and_merges_pass_in_every_kernel),
        cmocka_unit_test(every_scale_passes),
        cmocka_unit_test(every_head_size_passes),
        cmocka_unit_test(every_softcap_passes_in_every_family),
        cmocka_unit_test(strided_views_pass),
        cmocka_unit_test(many_heads_pass),
        cmocka_unit_test(ranks_with_no_rows_and_ranks_that_share_a_gpu_pass),
        cmocka_unit_test(huge_padding_stays_hidden),
        cmocka_unit_test(the_zeros_after_the_last_key_stay_hidden),
        cmocka_unit_test(a_job_can_run_again),
        cmocka_unit_test(the_order_of_atomics_follows_the_seed_and_not_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
