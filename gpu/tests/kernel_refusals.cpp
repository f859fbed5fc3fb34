/* Kernels with one mistake each. Every one would give the right answer on some run. */
#include "gpu/tests/model_check.h"

using namespace rc_model;

namespace {

constexpr int THREADS = 64, BYTES = THREADS * sizeof(Vector16);

struct Arguments {
    bool sound;
    Vector16 *global; /* one vector for each thread of a block */
};
using Kernel = void (*)(Arguments);

void require_refused(const char *words, Kernel kernel, int blocks = 1) {
    auto scenario = [&](bool sound, cudaStream_t stream) {
        prepare_kernel(kernel, BYTES);
        launch_kernel(kernel, blocks, THREADS, BYTES, stream, {sound, (Vector16 *)allocate(BYTES)});
    };
    require_refusal(scenario, words);
}

Shared own() {
    return shared_base() + thread_index() * (int)sizeof(Vector16);
}

/* That of a thread in the other warp. */
Shared other() {
    return shared_base() + (thread_index() ^ WARP) * (int)sizeof(Vector16);
}

void fill() {
    store_shared(own(), Vector16{});
    sync_block();
}

void start_copy(Arguments a) {
    copy_async(own(), a.global + thread_index(), true);
}

TEST(a_missing_barrier_is_refused) {
    require_refused("a race", [](Arguments a) {
        fill();
        store_shared(own(), 1.0F);
        if (a.sound)
            sync_block();
        load_shared<float>(other());
    });
    require_refused("a race", [](Arguments a) {
        fill();
        store_shared(own(), 1.0F);
        if (a.sound)
            sync_block();
        store_shared(other(), 2.0F);
    });
    require_refused("a race", [](Arguments a) {
        fill();
        load_matrices<false>(other());
        if (a.sound)
            sync_block();
        store_shared(own() + 12, 1.0F);
    });
}

TEST(a_wait_covers_only_the_threads_own_copies) {
    require_refused("a race", [](Arguments a) {
        start_copy(a);
        commit_copies();
        wait_copies();
        if (a.sound)
            sync_block();
        load_matrices<false>(own());
    });
}

TEST(a_missing_wait_or_commit_is_refused) {
    require_refused("target of a copy that was not waited for", [](Arguments a) {
        start_copy(a);
        commit_copies();
        a.sound ? wait_copies<0>() : wait_copies<1>();
        sync_block();
        load_shared<Vector16>(own());
    });
    require_refused("target of a copy that was not waited for", [](Arguments a) {
        start_copy(a);
        if (a.sound)
            commit_copies();
        wait_copies();
        store_shared(own(), 1.0F);
    });
    require_refused("returns with a copy", [](Arguments a) {
        start_copy(a);
        commit_copies();
        if (a.sound)
            wait_copies();
    });
}

TEST(unwritten_shared_memory_is_refused) {
    require_refused("nobody wrote", [](Arguments a) {
        store_shared(own(), Pair{});
        load_shared<float>(own() + (a.sound ? 4 : 8));
    });
}

TEST(bad_shared_addresses_are_refused) {
    require_refused("misaligned",
                    [](Arguments a) { store_shared(own() + (a.sound ? 8 : 4), Pair{}); });
    require_refused("out of range",
                    [](Arguments a) { store_shared(own() + (a.sound ? 12 : 16), 1.0F); });
    require_refused("out of range",
                    [](Arguments a) { store_shared(own() - (a.sound ? 0 : 4), 1.0F); });
    require_refused("misaligned", [](Arguments a) {
        fill();
        load_matrices<true>(own() + (a.sound ? 0 : 8));
    });
    require_refused("bank conflict", [](Arguments a) {
        fill();
        load_matrices<false>(shared_base() + thread_index() % 8 * (a.sound ? 16 : 128));
    });
}

TEST(bad_global_addresses_are_refused) {
    require_refused("out of range",
                    [](Arguments a) { load_global(a.global + thread_index() + !a.sound); });
    require_refused("outside GPU memory", [](Arguments a) {
        Vector16 on_host = {};
        load_global(a.sound ? a.global : &on_host);
    });
    require_refused("misaligned", [](Arguments a) {
        load_global((Pair *)((float *)a.global + (a.sound ? 2 : 1)));
    });
    require_refused("out of range", [](Arguments a) {
        copy_async(own(), a.global + THREADS, !a.sound);
        commit_copies();
        wait_copies();
    });
}

TEST(races_in_global_memory_are_refused) {
    Kernel plain_stores = [](Arguments a) {
        auto *target = (float *)(a.global + thread_index());
        a.sound ? atomic_add(target, 1) : store_global(target, 1.0F);
    };
    require_refused("a race", plain_stores, 3);
    require_refused("a race", [](Arguments a) {
        load_global(a.global);
        if (thread_index() == 5)
            store_global(a.global + a.sound, Vector16{});
    });
}

TEST(divergence_is_refused) {
    require_refused("a divergent warp", [](Arguments a) {
        if (a.sound || thread_index() != 7)
            shuffle_xor(0, 1);
    });
    require_refused("a divergent warp", [](Arguments a) {
        if (a.sound || thread_index() % 2)
            shuffle_xor(0, 1);
        else
            shuffle_xor(1, 1);
    });
    require_refused("a divergent barrier", [](Arguments a) {
        if (a.sound || thread_index() < WARP)
            sync_block();
    });
}

void idle(int) {}

TEST(bad_launches_are_refused) {
    require_refusal(
        [](bool sound, cudaStream_t) { prepare_kernel(idle, (sound ? 99 : 228) << 10); },
        "too much shared memory");
    auto without_opting_in = [](bool sound, cudaStream_t stream) {
        prepare_kernel(idle, sound ? 64 << 10 : 0);
        launch_kernel(idle, 1, THREADS, 64 << 10, stream, 0);
    };
    require_refusal(without_opting_in, "too much shared memory");
    auto with_no_blocks = [](bool sound, cudaStream_t stream) {
        prepare_kernel(idle, 0);
        launch_kernel(idle, sound, THREADS, 0, stream, 0);
    };
    require_refusal(with_no_blocks, "a launch of 0 blocks");
}

TEST(each_chip_has_its_own_limits) {
    Kernel add_pair = [](Arguments a) { atomic_add((Pair *)a.global, {}); };
    auto scenario = [&](bool, cudaStream_t stream) {
        prepare_kernel(add_pair, 100 << 10);
        launch_kernel(add_pair, 1, THREADS, 0, stream, {true, (Vector16 *)allocate(BYTES)});
    };
    std::string sm_90 = refusal_of(scenario, true, 0), sm_80 = refusal_of(scenario, true, 1),
                sm_86 = refusal_of(scenario, true, 2);
    assert_string_equal(sm_90.c_str(), "");
    require_text(sm_80.c_str(), "a vector atomic on sm_80");
    require_text(sm_86.c_str(), "too much shared memory");
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_barrier_is_refused),
        cmocka_unit_test(a_wait_covers_only_the_threads_own_copies),
        cmocka_unit_test(a_missing_wait_or_commit_is_refused),
        cmocka_unit_test(unwritten_shared_memory_is_refused),
        cmocka_unit_test(bad_shared_addresses_are_refused),
        cmocka_unit_test(bad_global_addresses_are_refused),
        cmocka_unit_test(races_in_global_memory_are_refused),
        cmocka_unit_test(divergence_is_refused),
        cmocka_unit_test(bad_launches_are_refused),
        cmocka_unit_test(each_chip_has_its_own_limits),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
