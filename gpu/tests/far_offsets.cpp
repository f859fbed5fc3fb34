/* The block kernels on the last rows of tensors far past 2^32 elements. Only those rows exist: each
 * tensor's address is set back by all that would lie before them, so an offset that wraps is an
 * address outside GPU memory, which the model refuses. */
#include "gpu/host/device.h"
#include "gpu/model/random.h"
#include "gpu/tests/model_check.h"

using namespace rc_model;

namespace {

constexpr int ROWS = 32, HEADS = 8, HEAD = HEADS - 1;
constexpr int FAR = (RC_MAX_ROWS - ROWS) / 384 * 384; /* a multiple of every tile */
constexpr size_t WIDEST = RC_MAX_HEAD_DIM, FULL = (size_t)ROWS * HEADS * WIDEST * sizeof(float);

struct Scene {
    Device device;
    std::vector<void *> results;
    Random random = {1};

    void *upload(const void *bytes, size_t count) {
        rc_error err;
        void *memory;
        require_ok(device.alloc(&device, count, &memory, &err));
        require_ok(device.copy(&device, memory, bytes, count, RC_TO_DEVICE, &err));
        return memory;
    }

    static void *set_back(void *memory, int64_t bytes) {
        return (char *)memory - bytes;
    }

    void *input(int64_t bytes_before) {
        std::vector<Half> values(FULL / sizeof(Half));
        for (Half &value : values)
            value = (Half)narrow<RC_BF16>((float)(random.next() % 65) / 32 - 1);
        return set_back(upload(values.data(), FULL), bytes_before);
    }

    void *result(int64_t bytes_before) {
        results.push_back(upload(std::vector<char>(FULL).data(), FULL));
        return set_back(results.back(), bytes_before);
    }

    /* Causal, from the queries or from the keys. */
    rc_side side(int first, bool of_queries, int flags) {
        rc_span spans[ROWS];
        for (int row = 0; row < ROWS; row++)
            spans[row] =
                of_queries ? rc_span{first, first + row + 1} : rc_span{first + row, first + ROWS};
        const rc_tile tile = {first, flags, {first, first + ROWS}, {}};
        return {first + ROWS,
                (rc_span *)set_back(upload(spans, sizeof spans), first * (int64_t)sizeof(rc_span)),
                1,
                (rc_tile *)upload(&tile, sizeof tile),
                nullptr,
                nullptr};
    }
};

/* All that two forward blocks and two backward ones write, with their rows from `first` on. */
std::vector<char> results_at(int first, rc_family family, KernelKey kernel_key, uint64_t chip) {
    rc_error err;
    Watch watch;
    Scene s;
    power_on(chip);
    require_ok(watch_make(&watch, &err));
    require_ok(device_open(&s.device, 0, family, &watch, &err));
    const int64_t k_before = (int64_t)first * HEADS * kernel_key.head_dim;
    const int64_t v_before = (int64_t)first * HEADS * kernel_key.v_head_dim;
    const int64_t lse_before = HEAD * ((int64_t)first + ROWS) + first;
    rc_block b = {};
    b.dtype = kernel_key.dtype;
    b.heads = b.kv_heads = HEADS;
    b.head_dim = kernel_key.head_dim;
    b.v_head_dim = kernel_key.v_head_dim;
    b.active_heads = {HEAD, HEADS};
    b.scale = 0.125;
    b.keys = s.side(first, false, 0);
    b.q = s.input(2 * k_before);
    b.k = s.input(2 * k_before);
    b.v = s.input(2 * v_before);
    b.dout = s.input(2 * v_before);
    b.out = s.result(2 * v_before);
    b.out_sum = s.result(4 * v_before);
    b.lse = s.result(4 * lse_before);
    b.delta = s.result(4 * lse_before);
    b.dq_sum = s.result(4 * k_before);
    b.dk_sum = s.result(4 * k_before);
    b.dv_sum = s.result(4 * v_before);
    for (int flags : {RC_TILE_FIRST, RC_TILE_LAST}) {
        b.queries = s.side(first, true, flags);
        require_ok(s.device.forward(&s.device, &b, &err));
    }
    require_ok(s.device.backward(&s.device, &b, &err));
    b.dk = s.result(2 * k_before);
    b.dv = s.result(2 * v_before);
    require_ok(s.device.backward(&s.device, &b, &err));

    std::vector<char> all(s.results.size() * FULL);
    for (size_t i = 0; i < s.results.size(); i++)
        require_ok(s.device.copy(&s.device, &all[i * FULL], s.results[i], FULL, RC_TO_HOST, &err));
    device_close(&s.device);
    return all;
}

void require_the_same_far_as_near(rc_family family, KernelKey kernel_key, uint64_t chip) {
    require(results_at(FAR, family, kernel_key, chip) == results_at(0, family, kernel_key, chip),
            "family %d differs at head size %d", family, kernel_key.head_dim);
}

TEST(every_family_reaches_the_last_rows) {
    for (rc_family family : {RC_MMA, RC_HOPPER, RC_DETERMINISTIC})
        for (int dim : {64, 128})
            require_the_same_far_as_near(family, {RC_BF16, dim, dim, false, false}, 0);
}

TEST(the_general_kernels_reach_them_on_every_gpu) {
    for (uint64_t chip = 0; chip < CHIP_KINDS; chip++)
        require_the_same_far_as_near(RC_MMA, {RC_BF16, 200, 72, false, false}, chip);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(every_family_reaches_the_last_rows),
        cmocka_unit_test(the_general_kernels_reach_them_on_every_gpu),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
