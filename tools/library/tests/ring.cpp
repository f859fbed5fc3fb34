/* The public GPU ring on the CPU model, with a thread for each rank's program. */
#include "gpu/host/watch.h"
#include "gpu/model/nccl.h"
#include "gpu/tests/model_check.h"

extern "C" {
#include "tools/library/ring.h"
}

#include <cstring>
#include <string>
#include <thread>
#include <vector>

using namespace rc_model;

namespace {

const rc_rendezvous *const model = &rc_rendezvous_cuda_model;

ringcheck_case *case_of(const std::string &json) {
    ringcheck_case *c;
    ringcheck_error error;
    require(ringcheck_case_create(json.c_str(), &c, &error) == RINGCHECK_OK, "%s", error.message);
    return c;
}

/* What a program owns on its rank's GPU. A failed call stays in the model, and fails the ring. */
class Program {
  public:
    ringcheck_gpu gpu = {};

    Program(const ringcheck_case *c, int rank, ncclUniqueId id) {
        rc_error err;
        cudaSetDevice(rank);
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        rc_api_workspace_bytes(model, c, rank, &gpu.workspace_bytes, &err);
        if (c->c.ranks > 1) {
            ncclConfig_t config = {0, 0};
            in_group([&] { ncclCommInitRankConfig(&comm, (int)c->c.ranks, id, rank, &config); });
        }
        gpu = {comm, stream, allocate(gpu.workspace_bytes), gpu.workspace_bytes};
    }

    /* The model refuses this if the ring has destroyed any of them. */
    ~Program() {
        wait();
        if (comm) {
            in_group([&] { ncclCommFinalize(comm); });
            ncclCommDestroy(comm);
        }
        for (void *memory : buffers)
            cudaFree(memory);
        cudaStreamDestroy(stream);
    }

    void *allocate(size_t bytes) {
        void *memory = nullptr;
        if (bytes > 0 && cudaMalloc(&memory, bytes) == cudaSuccess)
            buffers.push_back(memory);
        return memory;
    }

    void copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
        wait();
        if (bytes > 0)
            cudaMemcpyAsync(to, from, bytes, kind, stream);
        wait();
    }

  private:
    cudaStream_t stream = nullptr;
    ncclComm_t comm = nullptr;
    std::vector<void *> buffers;

    void wait() const {
        while (cudaStreamQuery(stream) == cudaErrorNotReady)
            std::this_thread::yield();
    }

    template <typename Call>
    void in_group(Call call) {
        ncclGroupStart();
        call();
        ncclGroupEnd();
        ncclResult_t state = ncclInProgress;
        while (ncclCommGetAsyncError(comm, &state) == ncclSuccess && state == ncclInProgress)
            std::this_thread::yield();
    }
};

/* Inputs as the case wants them, or all 0, and room for results. */
rc_tensors upload(Program &program, const rc_case *c, const rc_tensors &host, bool zeros) {
    rc_tensors t = host;
    for (int i = 0; i < RC_TENSORS; i++) {
        if (rc_tensor_is_per_head((rc_tensor)i))
            continue;
        auto rows = (size_t)rc_tensor_rows(&host, (rc_tensor)i);
        size_t bytes = rc_tensor_bytes(c, &host, (rc_tensor)i), row_bytes = rows ? bytes / rows : 0;
        size_t stride = i < RC_DOUT && c->row_stride > 0 ? 2 * c->row_stride : row_bytes;
        std::vector<char> staged(rows * stride);
        for (size_t row = 0; !zeros && row < rows; row++)
            memcpy(&staged[row * stride], (char *)host.data[i] + row * row_bytes, row_bytes);
        t.data[i] = program.allocate(staged.size());
        if (i < RC_OUT)
            program.copy(t.data[i], staged.data(), staged.size(), cudaMemcpyHostToDevice);
    }
    return t;
}

/* Another layer's forward comes between this one's two passes. */
rc_status run_rank(const ringcheck_case *c, int rank, ncclUniqueId id,
                   const ringcheck_tensors &shard, rc_error *err) {
    Program program(c, rank, id);
    rc_tensors host = rc_tensors_of_rank(&c->layout, rank, c->c.dtype);
    RC_TRY(rc_api_take_tensors(&c->c, &shard, RC_API_ALL, &host, err));
    const rc_tensors own = upload(program, &c->c, host, false),
                     zeros = upload(program, &c->c, host, true);
    const ringcheck_tensors layer = rc_api_show_tensors(&own), other = rc_api_show_tensors(&zeros);
    ringcheck_ring *ring;
    ringcheck_error error;
    RC_TRY(rc_api_ring_create(model, c, &program.gpu, &ring, err));
    bool failed = ringcheck_ring_forward(ring, &layer, &error) ||
                  ringcheck_ring_forward(ring, &other, &error) ||
                  ringcheck_ring_backward(ring, &layer, &error);
    for (int i = RC_OUT; i < RC_ROW_RESULTS_END; i++)
        program.copy(host.data[i], own.data[i], rc_tensor_bytes(&c->c, &host, (rc_tensor)i),
                     cudaMemcpyDeviceToHost);
    ringcheck_ring_free(ring);
    return failed ? RC_FAIL(err, RC_FAILED, "%s", error.message) : RC_OK;
}

ringcheck_status run_ranks(void *context, ringcheck_tensors *shards, int ranks,
                           ringcheck_error *why) {
    const auto *c = (const ringcheck_case *)context;
    power_on(c->c.seed);
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    std::vector<rc_error> errors(ranks);
    std::vector<rc_status> statuses(ranks);
    std::vector<std::thread> threads(ranks);
    for (int rank = 0; rank < ranks; rank++)
        threads[rank] = std::thread(
            [&, rank] { statuses[rank] = run_rank(c, rank, id, shards[rank], &errors[rank]); });
    for (std::thread &thread : threads)
        thread.join();
    for (int rank = 0; rank < ranks; rank++)
        if (statuses[rank] != RC_OK)
            return rc_api_return(RC_FAILED, &errors[rank], why);
    rc_error err;
    cudaError_t last_word = cudaFree(allocate(4));
    return rc_api_return(cuda_status(last_word, "cleaning up", &err), &err, why);
}

TEST(the_ring_is_right_on_a_callers_communicator_stream_and_workspace) {
    for (const char *keys :
         {R"("ranks": 1)", R"("ranks": 2, "head_dim": 80, "softcap": 3)",
          R"("ranks": 3, "row_stride": 200, "seed": 1)",
          R"("ranks": 2, "sinks": true, "kv_lengths": [1, 0], "uneven": "split")"}) {
        ringcheck_case *c =
            case_of(std::string(R"({"lengths": [70, 9], "heads": 2, )") + keys + "}");
        ringcheck_result result;
        ringcheck_verify(c, RINGCHECK_FP32_SUMS | RINGCHECK_WIDE_SCORES, run_ranks, c, &result,
                         nullptr);
        require(result.verdict == RINGCHECK_VERDICT_PASS, "%s: %s", keys, result.message);
        ringcheck_case_free(c);
    }
}

TEST(a_loan_that_does_not_fit_is_refused) {
    ringcheck_case *c = case_of(R"({"lengths": [70], "ranks": 1})"),
                   *two = case_of(R"({"lengths": [70], "ranks": 2})");
    power_on(0);
    Program program(c, 0, {});
    rc_error err;
    ringcheck_ring *ring;
    ringcheck_gpu small = program.gpu, askew = program.gpu;
    small.workspace_bytes /= 2;
    askew.workspace = (char *)askew.workspace + 16;
    require_error(rc_api_ring_create(model, c, &small, &ring, &err), RC_INVALID, "too small");
    assert_null(ring);
    require_error(rc_api_ring_create(model, c, &askew, &ring, &err), RC_INVALID, "aligned to 256");
    require_error(rc_api_ring_create(model, two, &program.gpu, &ring, &err), RC_INVALID,
                  "comm is NULL");

    require_ok(rc_api_ring_create(model, c, &program.gpu, &ring, &err));
    const rc_tensors t = upload(program, &c->c, rc_tensors_of_rank(&c->layout, 0, RC_BF16), true);
    ringcheck_tensors shard = rc_api_show_tensors(&t);
    ringcheck_error error;
    cudaSetDevice(1);
    assert_int_equal(ringcheck_ring_forward(ring, &shard, &error), RINGCHECK_INVALID);
    require_text(error.message, "GPU 1 is current");
    cudaSetDevice(0);
    shard.k = (const char *)shard.k + 2;
    assert_int_equal(ringcheck_ring_forward(ring, &shard, &error), RINGCHECK_INVALID);
    require_text(error.message, "k is not aligned");
    ringcheck_ring_free(ring);
    ringcheck_case_free(two);
    ringcheck_case_free(c);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_ring_is_right_on_a_callers_communicator_stream_and_workspace),
        cmocka_unit_test(a_loan_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
