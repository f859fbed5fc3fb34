/* Host code with one mistake each, in its use of streams, memory or NCCL. */
#include "gpu/model/nccl.h"
#include "gpu/tests/model_check.h"

using namespace rc_model;

namespace {

constexpr size_t BYTES = 256;

/* A further stream, on the GPU that it makes current. */
struct SideStream {
    cudaStream_t stream = nullptr;
    int gpu;

    explicit SideStream(int on) : gpu(on) {
        cudaSetDevice(gpu);
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    }

    ~SideStream() {
        cudaSetDevice(gpu);
        cudaStreamQuery(stream);
        cudaStreamDestroy(stream);
    }
};

void order(cudaStream_t first, cudaStream_t second) {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
}

/* Ranks 0 and 1 on GPUs 0 and 1, each with a stream and a buffer of twice BYTES. */
struct TwoRanks {
    SideStream on[2] = {SideStream(0), SideStream(1)};
    ncclComm_t comm[2] = {};
    char *buffer[2] = {};

    TwoRanks() {
        ncclUniqueId id;
        ncclConfig_t config = {};
        ncclGetUniqueId(&id);
        ncclGroupStart();
        for (int rank : {1, 0}) {
            cudaSetDevice(rank);
            buffer[rank] = allocate(2 * BYTES);
            ncclCommInitRankConfig(&comm[rank], 2, id, rank, &config);
        }
        end_group();
    }

    ~TwoRanks() {
        for (int rank : {0, 1}) {
            cudaSetDevice(rank);
            cudaStreamQuery(on[rank].stream);
        }
        for (ncclComm_t c : comm)
            ncclCommAbort(c);
    }

    void settle() const {
        for (ncclComm_t c : comm)
            for (ncclResult_t state = ncclInProgress; state == ncclInProgress;)
                if (ncclCommGetAsyncError(c, &state) != ncclSuccess)
                    return;
    }

    void end_group() const {
        ncclGroupEnd();
        settle();
    }

    void send(int rank, size_t bytes = BYTES) const {
        ncclSend(buffer[rank], bytes, ncclUint8, 1 - rank, comm[rank], on[rank].stream);
    }

    void receive(int rank, size_t offset = BYTES) const {
        ncclRecv(buffer[rank] + offset, BYTES, ncclUint8, 1 - rank, comm[rank], on[rank].stream);
    }

    /* Opens a group, and posts a transfer to this rank. */
    void begin_transfer_to(int rank) const {
        ncclGroupStart();
        send(1 - rank);
        receive(rank);
    }
};

void read_vector(const Vector16 *vector) {
    load_global(vector);
}

void read_in_kernel(const char *memory, cudaStream_t stream) {
    prepare_kernel(read_vector, 0);
    launch_kernel(read_vector, 1, WARP, 0, stream, (const Vector16 *)memory);
}

TEST(a_missing_event_is_refused) {
    auto scenario = [](bool sound, cudaStream_t stream) {
        SideStream side(0);
        char *memory = allocate(BYTES);
        cudaMemsetAsync(memory, 0, BYTES, stream);
        if (sound)
            order(stream, side.stream);
        read_in_kernel(memory + 16, side.stream);
    };
    require_refusal(scenario, "unordered access");
}

TEST(a_write_must_follow_every_earlier_read) {
    auto scenario = [](bool sound, cudaStream_t stream) {
        SideStream side(0);
        char *memory = allocate(BYTES);
        read_in_kernel(memory, side.stream);
        if (sound)
            cudaStreamQuery(side.stream);
        read_in_kernel(memory, stream);
        cudaMemsetAsync(memory, 0, BYTES, stream);
    };
    require_refusal(scenario, "unordered access");
}

TEST(misused_memory_is_refused) {
    auto too_long = [](bool sound, cudaStream_t stream) {
        cudaMemsetAsync(allocate(BYTES), 0, BYTES + !sound, stream);
    };
    require_refusal(too_long, "out of range");
    auto freed_in_use = [](bool sound, cudaStream_t stream) {
        char *memory = allocate(BYTES);
        cudaMemsetAsync(memory, 0, BYTES, stream);
        if (sound)
            cudaStreamQuery(stream);
        cudaFree(memory);
    };
    require_refusal(freed_in_use, "cudaFree before");
    auto on_another_gpu = [](bool sound, cudaStream_t) {
        char *memory = allocate(BYTES);
        SideStream side(sound ? 0 : 1);
        read_in_kernel(memory, side.stream);
    };
    require_refusal(on_another_gpu, "an address on GPU 0, used on GPU 1");
    auto with_another_gpu_current = [](bool sound, cudaStream_t stream) {
        cudaSetDevice(sound ? 0 : 1);
        read_in_kernel(allocate(BYTES), stream);
    };
    require_refusal(with_another_gpu_current, "work for GPU 1 on a stream of GPU 0");
}

TEST(fresh_memory_is_nan) {
    float value = 0;
    auto scenario = [&](bool, cudaStream_t stream) {
        cudaMemcpyAsync(&value, allocate(BYTES), sizeof value, cudaMemcpyDeviceToHost, stream);
    };
    assert_true(refusal_of(scenario, true, 0).empty() && std::isnan(value));
}

TEST(a_send_of_another_size_is_refused) {
    auto scenario = [](bool sound, cudaStream_t) {
        TwoRanks ring;
        ncclGroupStart();
        ring.send(0, sound ? BYTES : BYTES - 2);
        ring.receive(1);
        ring.end_group();
    };
    require_refusal(scenario, "sizes differ");
}

TEST(a_send_with_no_receive_is_refused) {
    auto scenario = [](bool sound, cudaStream_t) {
        TwoRanks ring;
        ring.begin_transfer_to(1);
        if (!sound)
            ring.send(0, 8);
        ring.end_group();
    };
    require_refusal(scenario, "rank 0's send of 8 bytes to rank 1 has no partner");
}

TEST(sends_are_not_buffered) {
    auto scenario = [](bool sound, cudaStream_t) {
        TwoRanks ring;
        ncclGroupStart();
        ring.send(0);
        ring.send(1);
        if (!sound) {
            ring.end_group();
            ncclGroupStart();
        }
        ring.receive(0);
        ring.receive(1);
        ring.end_group();
    };
    require_refusal(scenario, "a hang");
}

TEST(a_receive_over_a_send_is_refused) {
    auto scenario = [](bool sound, cudaStream_t) {
        TwoRanks ring;
        ring.begin_transfer_to(1);
        ring.send(1);
        ring.receive(0, sound ? BYTES : BYTES - 1);
        ring.end_group();
    };
    require_refusal(scenario, "unordered access");
}

TEST(an_event_does_not_cover_a_group_in_progress) {
    auto scenario = [](bool sound, cudaStream_t stream) {
        TwoRanks ring;
        ring.begin_transfer_to(0);
        ncclGroupEnd();
        if (sound)
            ring.settle();
        order(ring.on[0].stream, stream);
        ring.settle();
        read_in_kernel(ring.buffer[0] + BYTES, stream);
    };
    require_refusal(scenario, "unordered access");
}

TEST(a_call_during_another_is_refused) {
    auto scenario = [](bool sound, cudaStream_t) {
        TwoRanks ring;
        ring.begin_transfer_to(0);
        ncclGroupEnd();
        if (sound)
            ring.settle();
        ring.begin_transfer_to(1);
        ring.end_group();
    };
    require_refusal(scenario, "still in progress");
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_event_is_refused),
        cmocka_unit_test(a_write_must_follow_every_earlier_read),
        cmocka_unit_test(misused_memory_is_refused),
        cmocka_unit_test(fresh_memory_is_nan),
        cmocka_unit_test(a_send_of_another_size_is_refused),
        cmocka_unit_test(a_send_with_no_receive_is_refused),
        cmocka_unit_test(sends_are_not_buffered),
        cmocka_unit_test(a_receive_over_a_send_is_refused),
        cmocka_unit_test(an_event_does_not_cover_a_group_in_progress),
        cmocka_unit_test(a_call_during_another_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
