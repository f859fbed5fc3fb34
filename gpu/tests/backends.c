#include "gpu/backends.h"
#include "reference/tests/check.h"

static rc_case case_of(const int64_t *length, int64_t heads, int64_t head_dim) {
    rc_case c = rc_case_default(length, 1);
    c.heads = c.kv_heads = heads;
    c.head_dim = head_dim;
    return c;
}

TEST(the_model_declines_what_the_kernels_lack) {
    rc_error err;
    rc_case c = case_of(&(int64_t){100}, 2, 100);
    require_error(rc_backend_cuda_model.takes(&c, &err), RC_UNAVAILABLE, "bf16 with head_dim 100");
    c.head_dim = 64;
    c.v_head_dim = 20;
    require_error(rc_backend_cuda_model.takes(&c, &err), RC_UNAVAILABLE, "v_head_dim 20");
    c.v_head_dim = 0;
    c.dtype = RC_FP32;
    require_error(rc_backend_cuda_model.takes(&c, &err), RC_UNAVAILABLE, "not fp32");
}

TEST(a_named_family_declines_what_another_would_run) {
    rc_error err;
    rc_cluster *cluster;
    rc_case c = case_of(&(int64_t){100}, 2, 128);
    c.v_head_dim = 64;
    require_ok(rc_backend_cuda_model.takes(&c, &err));
    require_ok(rc_families_cuda_model[RC_MMA].takes(&c, &err));
    require_error(rc_families_cuda_model[RC_HOPPER].takes(&c, &err), RC_UNAVAILABLE, "needs mma");
    require_error(rc_families_cuda_model[RC_DETERMINISTIC].open(&c, &cluster, &err), RC_UNAVAILABLE,
                  "needs mma");
}

static int32_t query_tile_of(rc_cluster *cluster, int64_t head_dim) {
    rc_case c = case_of(&(int64_t){100}, 2, head_dim);
    rc_device *device = cluster->device(cluster, 0);
    return device->tiling(device, &c, false).queries;
}

/* Only the Hopper forward has tiles of 192 queries, and only mma's has tiles of 64. */
TEST(one_device_picks_the_family_by_the_case) {
    rc_error err;
    rc_cluster *cluster;
    rc_case c = case_of(&(int64_t){100}, 2, 96);
    require_ok(rc_backend_cuda_model.open(&c, &cluster, &err));
    assert_int_equal(query_tile_of(cluster, 64), 192);
    assert_int_equal(query_tile_of(cluster, 256), 64);
    cluster->close(cluster);
}

TEST(the_model_declines_too_much_work) {
    rc_error err;
    rc_case c = case_of(&(int64_t){2999}, 4, 128);
    require_ok(rc_backend_cuda_model.takes(&c, &err));
    c = case_of(&(int64_t){50341}, 1, 64);
    require_error(rc_backend_cuda_model.takes(&c, &err), RC_UNAVAILABLE, "too large");
    c = case_of(&(int64_t){10000000}, 1, 64);
    c.window[0] = 0;
    require_error(rc_backend_cuda_model.takes(&c, &err), RC_UNAVAILABLE, "too large");
    c = case_of(&(int64_t){1000}, 1, 64);
    c.ranks = 1000;
    require_error(rc_backend_cuda_model.takes(&c, &err), RC_UNAVAILABLE, "too large");
}

static void require_description(int64_t ranks, int64_t seed, const char *words) {
    rc_error err;
    rc_cluster *cluster;
    rc_case c = case_of(&(int64_t){100}, 2, 64);
    c.ranks = ranks;
    c.seed = seed;
    require_ok(rc_backend_cuda_model.open(&c, &cluster, &err));
    assert_string_equal(cluster->description, words);
    cluster->close(cluster);
}

TEST(ranks_share_a_gpu_only_when_they_must) {
    require_description(1, 0, "1 rank on one modelled sm_90 GPU");
    require_description(16, 1, "16 ranks, each on its own modelled sm_80 GPU, NCCL");
    require_description(17, 2, "17 ranks on one modelled sm_86 GPU, in-process transport");
}

TEST(cuda_says_why_it_sees_no_gpu) {
    rc_error err;
    rc_cluster *cluster;
    rc_case c = case_of(&(int64_t){100}, 2, 64);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_int_equal(rc_backend_cuda.check_available(&err), RC_UNAVAILABLE);
    require(strstr(err.message, "no NVIDIA driver") || strstr(err.message, "no usable GPU") ||
                strstr(err.message, "built without CUDA"),
            "%s", err.message);
    assert_int_equal(rc_backend_cuda.open(&c, &cluster, &err), RC_UNAVAILABLE);
    assert_null(cluster);
}

static void require_no_nccl_at(const char *path, const char *words) {
    rc_error err;
    rc_ring_id id;
    setenv("RINGCHECK_NCCL", path, 1);
    assert_int_equal(rc_rendezvous_cuda.make_id(&id, &err), RC_UNAVAILABLE);
    require(strstr(err.message, words) || strstr(err.message, "built without"), "%s", err.message);
}

TEST(a_wrong_nccl_library_is_named) {
    require_no_nccl_at("./absent-nccl.so", "absent-nccl.so");
    require_no_nccl_at("libm.so.6", "libm.so.6 has no nccl");
}

TEST(a_bad_deadline_or_rank_is_named) {
    rc_error err;
    rc_cluster *cluster;
    rc_ring_id id;
    require_ok(rc_rendezvous_cuda_model.make_id(&id, &err));
    require_error(rc_rendezvous_cuda_model.join(&id, 2, 2, &cluster, &err), RC_INVALID,
                  "no rank 2 in a ring of 2");
    setenv("RINGCHECK_GPU_TIMEOUT", "soon", 1);
    require_error(rc_rendezvous_cuda_model.join(&id, 1, 0, &cluster, &err), RC_INVALID,
                  "RINGCHECK_GPU_TIMEOUT is \"soon\"");
    unsetenv("RINGCHECK_GPU_TIMEOUT");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_declines_what_the_kernels_lack),
        cmocka_unit_test(a_named_family_declines_what_another_would_run),
        cmocka_unit_test(one_device_picks_the_family_by_the_case),
        cmocka_unit_test(the_model_declines_too_much_work),
        cmocka_unit_test(ranks_share_a_gpu_only_when_they_must),
        cmocka_unit_test(cuda_says_why_it_sees_no_gpu),
        cmocka_unit_test(a_wrong_nccl_library_is_named),
        cmocka_unit_test(a_bad_deadline_or_rank_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
