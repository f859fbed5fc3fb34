/* Kernels for sm_90a with one mistake each. Most would give the right answer on some run. */
#include "gpu/tests/model_check.h"

using namespace rc_model;

namespace {

constexpr int THREADS = 2 * WARPGROUP, ROWS = 64, TILE = ROWS * BOX_BYTES;

struct Arguments {
    TensorMap map; /* of one tile of fp32 */
    bool sound;
    uint32_t *words; /* two zeros */
};
using Kernel = void (*)(Arguments);

/* Returns the kernel's `words`. */
uint32_t *launch(Kernel kernel, int threads, bool sound, cudaStream_t stream) {
    Arguments a = {{}, sound, (uint32_t *)allocate(8)};
    cudaMemsetAsync(a.words, 0, 8, stream);
    make_tensor_map(&a.map, {allocate(TILE), ROWS, 1, BOX_BYTES / 4, 4, ROWS});
    prepare_kernel(kernel, TILE + 16);
    launch_kernel(kernel, 1, threads, TILE + 16, stream, a);
    return a.words;
}

void require_refused(const char *words, Kernel kernel, int threads = THREADS) {
    require_refusal(
        [&](bool sound, cudaStream_t stream) { launch(kernel, threads, sound, stream); }, words);
}

int warp() {
    return thread_index() / WARP;
}

bool computes() {
    return thread_index() >= WARPGROUP;
}

Shared full() {
    return shared_base() + TILE;
}

Shared freed() {
    return full() + 8;
}

/* Warp 0 fills the tile, and the second warpgroup frees it. */
void set_up() {
    if (warp() == 0) {
        init_barrier(full(), 1);
        init_barrier(freed(), 4);
        fence_async();
    }
    sync_block();
}

void load(const Arguments &a, int bytes = TILE) {
    arrive_expecting(full(), bytes);
    load_box(shared_base(), a.map, {}, full());
}

/* Sets up, and has the tile loaded for all. */
void load_for_all(const Arguments &a) {
    set_up();
    if (warp() == 0)
        load(a);
    wait_phase(full(), 0);
}

/* Each warp writes its share of the tile. */
void fill() {
    for (int byte = 4 * thread_index(); byte < TILE; byte += 4 * THREADS)
        store_shared(shared_base() + byte, 0.0F);
}

using Sums = Pair[2][1];

Described<1, ALONG_ROWS> tile(uint64_t more = 0) {
    return {{0x4000004000010000 + shared_base() / 16 + more}};
}

template <typename Left>
void start(Sums &sums, Left &&left) {
    start_product<RC_BF16, false>(sums, left, tile());
}

void multiply(Described<1, ALONG_ROWS> left = tile()) {
    Sums sums;
    start(sums, left);
    wait_products<0>(sums);
}

TEST(a_box_must_be_waited_for) {
    require_refused("target of a copy that was not waited for", [](Arguments a) {
        set_up();
        if (warp() == 0)
            load(a);
        sync_block();
        if (a.sound || !computes())
            wait_phase(full(), 0);
        multiply();
    });
    require_refused("returns with a box", [](Arguments a) {
        set_up();
        if (warp() == 0)
            load(a);
        if (a.sound)
            wait_phase(full(), 0);
    });
}

TEST(wrong_byte_counts_are_refused) {
    require_refused("a hang", [](Arguments a) {
        set_up();
        if (warp() == 0)
            load(a, a.sound ? TILE : TILE + 16);
        wait_phase(full(), 0);
    });
    require_refused("a hang", [](Arguments a) {
        set_up();
        if (warp() == 0)
            load(a, a.sound ? TILE : TILE / 2);
        wait_phase(full(), 0);
    });
    require_refused("too few bytes were expected", [](Arguments a) {
        set_up();
        if (warp() == 0) {
            load_box(shared_base(), a.map, {}, full());
            arrive_expecting(full(), a.sound ? TILE : 0);
        }
        wait_phase(full(), 0);
        wait_phase(full(), !a.sound);
    });
}

/* Warp 0 loads the tile twice, and the second warpgroup uses it in between. */
template <typename Use>
void reload(const Arguments &a, Use use) {
    load_for_all(a);
    sync_block();
    if (computes()) {
        use();
    } else if (warp() == 0) {
        wait_phase(freed(), 0);
        load(a);
        wait_phase(full(), 1);
    }
}

TEST(a_tile_must_not_be_freed_too_soon) {
    require_refused("a race", [](Arguments a) {
        reload(a, [&] {
            Sums sums;
            start(sums, tile());
            if (!a.sound)
                arrive(freed());
            wait_products<0>(sums);
            if (a.sound)
                arrive(freed());
        });
    });
    require_refused("a race", [](Arguments a) {
        fill();
        fence_async();
        sync_block();
        if (warp() == 0) {
            add_box(a.map, {}, shared_base());
            if (a.sound)
                wait_boxes_read();
        }
        sync_block();
        fill();
    });
}

TEST(a_missing_proxy_fence_is_refused) {
    require_refused("a missing proxy fence", [](Arguments a) {
        fill();
        if (a.sound || warp() != 5)
            fence_async();
        sync_block();
        multiply();
    });
    require_refused("a missing proxy fence", [](Arguments a) {
        if (!a.sound)
            fence_async();
        fill();
        if (a.sound)
            fence_async();
        sync_block();
        if (warp() == 0)
            add_box(a.map, {}, shared_base());
        wait_boxes_read();
    });
    require_refused("a missing proxy fence", [](Arguments a) {
        reload(a, [&] {
            load_shared<float>(shared_base());
            if (a.sound)
                fence_async();
            arrive(freed());
        });
    });
    require_refused("a missing proxy fence", [](Arguments a) {
        if (warp() == 0) {
            init_barrier(full(), 1);
            if (a.sound)
                fence_async();
            load(a);
            wait_phase(full(), 0);
        }
    });
}

TEST(misuse_of_an_mbarrier_is_refused) {
    require_refused("not known to have been initialised", [](Arguments a) {
        if (warp() == 0)
            init_barrier(full(), 1);
        if (a.sound)
            sync_block();
        wait_phase(full(), 1);
    });
    require_refused("the bytes of an mbarrier", [](Arguments a) {
        if (warp() < 1 + !a.sound)
            init_barrier(full(), 1);
    });
    require_refused("the bytes of an mbarrier", [](Arguments a) {
        load_for_all(a);
        load_shared<float>(full() - (a.sound ? 4 : 0));
    });
    require_refused("an arrival too many", [](Arguments a) {
        set_up();
        if (warp() < (a.sound ? 4 : 5))
            arrive(freed());
    });
    require_refused("an arrival too many", [](Arguments a) {
        set_up();
        if (warp() == 0)
            a.sound ? arrive(freed()) : arrive_each(freed());
    });
    require_refused("before the last phase is known to have ended", [](Arguments a) {
        set_up();
        if (warp() == 0) {
            arrive(full());
            if (a.sound)
                wait_phase(full(), 0);
            arrive(full());
        }
    });
    require_refused("a hang", [](Arguments a) {
        set_up();
        wait_phase(full(), a.sound);
    });
}

TEST(a_products_registers_are_out_of_bounds) {
    require_refused("changed while it was in flight", [](Arguments a) {
        load_for_all(a);
        Sums sums;
        start(sums, tile());
        if (!a.sound && thread_index() == 77)
            sums[1][0].y = 0;
        wait_products<0>(sums);
    });
    require_refused("changed while it was in flight", [](Arguments a) {
        load_for_all(a);
        Sums sums;
        Held<1> left = {};
        start(sums, left);
        left.step[0].word[3] = !a.sound;
        wait_products<0>(sums);
    });
    require_refused("sums of one that is in flight", [](Arguments a) {
        load_for_all(a);
        Sums first, second;
        start(first, tile());
        start(a.sound ? second : first, tile());
        wait_products<0>(first, second);
    });
}

TEST(a_wait_must_end_the_products_that_it_names) {
    require_refused("whose product it does not end", [](Arguments a) {
        load_for_all(a);
        Sums sums;
        start(sums, tile());
        a.sound ? wait_products<0>(sums) : wait_products<1>(sums);
    });
    require_refused("whose sums it does not name", [](Arguments a) {
        load_for_all(a);
        Sums first, second;
        start(first, tile());
        start(second, tile());
        wait_products<1>(a.sound ? first : second);
        wait_products<0>(second);
    });
    require_refused("returns with a product", [](Arguments a) {
        load_for_all(a);
        Sums sums;
        start(sums, tile());
        if (a.sound)
            wait_products<0>(sums);
    });
}

TEST(sums_are_nan_until_the_wait) {
    Kernel kernel = [](Arguments a) {
        fill();
        fence_async();
        sync_block();
        Sums sums = {};
        start(sums, tile());
        const float before = sums[0][0].x;
        wait_products<0>(sums);
        if (thread_index() == 0)
            store_global((Pair *)a.words, {before, sums[0][0].x});
    };
    Pair seen = {};
    auto scenario = [&](bool, cudaStream_t stream) {
        uint32_t *result = launch(kernel, THREADS, true, stream);
        cudaMemcpyAsync(&seen, result, sizeof seen, cudaMemcpyDeviceToHost, stream);
    };
    std::string refusal = refusal_of(scenario, true, 0);
    require(std::isnan(seen.x) && seen.y == 0, "%g, then %g. %s", seen.x, seen.y, refusal.c_str());
}

void add(const Arguments &a, BoxCorner corner) {
    fill();
    fence_async();
    sync_block();
    add_box(a.map, corner, shared_base());
    wait_boxes_read();
}

TEST(bad_descriptors_boxes_and_addresses_are_refused) {
    require_refused("a descriptor with", [](Arguments a) {
        load_for_all(a);
        multiply(tile(a.sound ? 0 : (uint64_t)1 << 49));
    });
    require_refused("a descriptor with", [](Arguments a) {
        load_for_all(a);
        multiply(tile(a.sound ? 0 : (uint64_t)1 << 63));
    });
    require_refused("out of range", [](Arguments a) {
        load_for_all(a);
        multiply(tile(a.sound ? 0 : (TILE + 1024) / 16));
    });
    require_refused("a misaligned box", [](Arguments a) { add(a, {0, 0, a.sound ? 4 : 2}); });
    require_refused("starts before the tensor", [](Arguments a) {
        add(a, {a.sound ? 1 : -1, 0, 0});
    });
    require_refused("a prefetch outside", [](Arguments a) {
        if (!a.sound)
            prefetch(a.words);
    });
    require_refused("never made", [](Arguments a) {
        a.map = a.sound ? a.map : TensorMap{};
        load_for_all(a);
    });
}

TEST(divergence_is_refused) {
    require_refused("a divergent warpgroup", [](Arguments a) {
        load_for_all(a);
        multiply(tile(!a.sound && warp() == 6 ? 2 : 0));
    });
    require_refused("a hang", [](Arguments a) {
        load_for_all(a);
        if (a.sound || warp() != 6)
            multiply();
    });
    require_refused("has other operands",
                    [](Arguments a) { uniform(thread_index() / (a.sound ? WARP : 16)); });
}

TEST(misuse_of_a_named_barrier_is_refused) {
    require_refused("a bad barrier", [](Arguments a) { wait_named(a.sound ? 15 : 16, THREADS); });
    require_refused("a bad barrier", [](Arguments a) { wait_named(a.sound, THREADS); });
    require_refused("two counts", [](Arguments a) {
        if (warp() < 2)
            signal_named(1, a.sound || warp() == 0 ? THREADS : WARPGROUP);
    });
    require_refused("arrives twice", [](Arguments a) {
        if (warp() == 0) {
            signal_named(1, THREADS);
            signal_named(1 + a.sound, THREADS);
        }
    });
    require_refused("a race", [](Arguments a) {
        fill();
        sync_block();
        if (thread_index() == 0)
            store_shared(shared_base(), 1.0F);
        a.sound ? wait_named(1, THREADS) : signal_named(1, THREADS);
        load_shared<float>(shared_base());
    });
}

template <int COUNT>
void grow_two_groups() {
    computes() ? grow_registers<COUNT>() : shrink_registers<24>();
}

TEST(registers_must_add_up) {
    require_refused(
        "a hang", [](Arguments a) { a.sound ? grow_two_groups<240>() : grow_two_groups<248>(); },
        3 * WARPGROUP);
    require_refused(
        "cannot grow from 168 to 160",
        [](Arguments a) { a.sound ? grow_two_groups<176>() : grow_two_groups<160>(); },
        3 * WARPGROUP);
}

TEST(a_launch_must_take_all_its_tickets) {
    require_refused("takes 1 tickets of 2", [](Arguments a) {
        if (warp() == 0)
            take_ticket(a.words, a.sound ? 1 : 2);
    });
}

void idle(int) {}

TEST(only_sm_90_takes_these_kernels) {
    auto scenario = [](bool, cudaStream_t) { prepare_hopper_kernel(idle, THREADS, 0); };
    std::string sm_90 = refusal_of(scenario, true, 0), sm_80 = refusal_of(scenario, true, 1);
    assert_string_equal(sm_90.c_str(), "");
    require_text(sm_80.c_str(), "a kernel for sm_90a on sm_80");
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_box_must_be_waited_for),
        cmocka_unit_test(wrong_byte_counts_are_refused),
        cmocka_unit_test(a_tile_must_not_be_freed_too_soon),
        cmocka_unit_test(a_missing_proxy_fence_is_refused),
        cmocka_unit_test(misuse_of_an_mbarrier_is_refused),
        cmocka_unit_test(a_products_registers_are_out_of_bounds),
        cmocka_unit_test(a_wait_must_end_the_products_that_it_names),
        cmocka_unit_test(sums_are_nan_until_the_wait),
        cmocka_unit_test(bad_descriptors_boxes_and_addresses_are_refused),
        cmocka_unit_test(divergence_is_refused),
        cmocka_unit_test(misuse_of_a_named_barrier_is_refused),
        cmocka_unit_test(registers_must_add_up),
        cmocka_unit_test(a_launch_must_take_all_its_tickets),
        cmocka_unit_test(only_sm_90_takes_these_kernels),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
