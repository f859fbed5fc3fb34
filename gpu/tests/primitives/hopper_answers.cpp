/* As in answers.cpp, the layouts are spelt element by element and share no code with the model or
 * the kernels. */
#include "gpu/tests/primitives/checks.h"
#include "gpu/tests/primitives/hopper_kernels.h"

#include <cstring>
#include <memory>
#include <string>

namespace RC_PLATFORM {
namespace {

/* What a primitive starts from, and the result that it must leave. */
struct Question {
    Board board;
    uint32_t expected[BOARD_WORDS];
    HopperArguments arguments;
    BoxedTensor tensor; /* if it has rows; `data` is in `board` */
};

/* Within each 8 rows of 128 bytes, vector c of row r lies in place c xor r. */
int swizzled(int row, int byte) {
    return 128 * row + 16 * (byte / 16 ^ row % 8) + byte % 16;
}

void put(void *memory, int byte, uint32_t half) {
    const auto narrow = (Half)half;
    memcpy((char *)memory + byte, &narrow, sizeof narrow);
}

void votes(Question &q) {
    for (int t = 0; t < WARPGROUP; t++)
        q.expected[t] = 10 * (t / 32) + (t / 32 != 2);
}

void tickets(Question &q) {
    for (int ticket = 0; ticket < 10; ticket++)
        q.expected[1 + ticket] = 100 + ticket;
}

void registers(Question &q) {
    for (int t = 0; t < 3 * WARPGROUP; t++)
        q.expected[t] = t < WARPGROUP ? 24 : 240;
}

void named_barrier(Question &q) {
    for (int lane = 0; lane < 32; lane++)
        q.expected[lane] = 96 + lane;
}

void mbarrier(Question &q) {
    for (int i = 0; i < 5 * 32; i++)
        q.expected[i] = 100 * (i / 32) + 31 - i % 32;
}

constexpr int ROWS = 21, HEADS = 3;

/* The second half of the rows of head 1, into bytes 1024 on. */
template <int FIRST>
void load_box(Question &q) {
    q.tensor = {q.board.input, ROWS, HEADS, 128, 2, BOX_ROWS};
    q.arguments.corner = {FIRST, 1, 64};
    for (int i = 0; i < 2 * BOARD_WORDS; i++)
        put(q.board.input, 2 * i, i + 1);
    memset(q.board.image, 7, sizeof q.board.image);
    memset(q.expected, 7, sizeof q.expected);
    for (int down = 0, row = FIRST; down < BOX_ROWS; down++, row++)
        for (int col = 0; col < 64; col++)
            put(q.expected, 1024 + swizzled(down, 2 * col),
                row >= 0 && row < ROWS ? (row * HEADS + 1) * 128 + 64 + col + 1 : 0);
}

/* Its last rows lie outside the tensor, over memory that must not change. */
void add_box(Question &q) {
    q.tensor = {q.board.result, ROWS, HEADS, 64, 4, BOX_ROWS};
    q.arguments.corner = {9, 2, 32};
    for (int i = 0; i < BOARD_WORDS; i++)
        q.board.result[i] = q.expected[i] = bits(0.5);
    for (int down = 0; down < BOX_ROWS; down++)
        for (int col = 0; col < 32; col++) {
            q.board.image[(1024 + swizzled(down, 4 * col)) / 4] = bits(100 * down + col + 1);
            if (9 + down < ROWS)
                q.expected[((9 + down) * HEADS + 2) * 64 + 32 + col] = bits(100 * down + col + 1.5);
        }
}

/* Threads 0 to 7 give the rows of the first matrix, and so on. Four successive threads hold a whole
 * column. */
void store_matrices(Question &q) {
    for (int t = 0; t < WARPGROUP; t++)
        for (int i = 0, lane = t % 32; i < 8; i++) {
            const int giver = i / 2 * 8 + lane % 4 * 2 + i % 2;
            put(q.board.input, 16 * t + 2 * i, 8 * t + i + 1);
            put(q.expected, 16 * (t - lane + 31 - giver) + 2 * (lane / 4), 8 * t + i + 1);
        }
}

/* Integers that both types hold, whose sums are exact in fp32. */
struct Integers {
    static double a(int m, int k) {
        return (32 * m + k) * 37 % 251 - 125;
    }
    static double b(int k, int n) {
        return (128 * k + n) * 29 % 241 - 120;
    }
    static double c(int m, int n) {
        return 128 * m + n;
    }
    static double d(int m, int n, bool adds) {
        double sum = adds ? c(m, n) : 0;
        for (int k = 0; k < 16 * PRODUCT_STEPS; k++)
            sum += a(m, k) * b(k, n);
        return sum;
    }
};

/* 1 plus three quarters of its ulp, of either sign. Rounding to nearest would move the 1. */
struct Truncation {
    static double a(int m, int k) {
        return k == m % 32 ? 0x3p-12 : 0;
    }
    static double b(int, int n) {
        return n % 2 ? -0x1p-13 : 0x1p-13;
    }
    static double c(int, int n) {
        return n % 2 ? -1 : 1;
    }
    static double d(int m, int n, bool) {
        return c(m, n);
    }
};

/* Lays out `count` rows or columns of a factor from byte `start`, and describes its steps. Summed
 * down columns, each 64 of them are a panel of 4096 bytes. */
template <typename Element>
void lay_out(Question &q, int start, int count, Summed summed, uint64_t *steps, Element element) {
    for (int outer = 0; outer < count; outer++)
        for (int k = 0; k < 16 * PRODUCT_STEPS; k++)
            put(q.board.image,
                start + (summed == ALONG_ROWS ? swizzled(outer, 2 * k)
                                              : outer / 64 * 4096 + swizzled(k, outer % 64 * 2)),
                element(outer, k));
    for (int s = 0; s < PRODUCT_STEPS; s++)
        steps[s] = 0x4000004001000000 + (start + (summed == ALONG_ROWS ? 32 : 2048) * s) / 16;
}

template <typename Matrices>
void product(Question &q, ProductForm form, bool adds) {
    auto a = [&](int m, int k) { return half_of(Matrices::a(m, k), form.dtype); };
    auto b = [&](int n, int k) { return half_of(Matrices::b(k, n), form.dtype); };
    q.arguments.adds = adds;
    if (!form.holds_left)
        lay_out(q, 0, 64, form.a, q.arguments.a, a);
    lay_out(q, 9 * 1024, form.width, form.b, q.arguments.b, b);
    for (int t = 0; t < WARPGROUP; t++) {
        const int row = t / 32 * 16 + t % 32 / 4, col = t % 4 * 2;
        for (int i = 0; form.holds_left && i < 8 * PRODUCT_STEPS; i++)
            put(q.board.input, 16 * PRODUCT_STEPS * t + 2 * i,
                a(row + i / 2 % 2 * 8, i / 4 * 8 + col + i % 2));
        for (int i = 0; i < form.width / 2; i++) {
            const int m = row + i / 2 % 2 * 8, n = i / 4 * 8 + col + i % 2;
            q.board.result[t * form.width / 2 + i] = bits(Matrices::c(m, n));
            q.expected[t * form.width / 2 + i] = bits(Matrices::d(m, n, adds));
        }
    }
}

template <typename Pose, typename Launch>
rc_status ask(Pose pose, Launch launch, Device *device, rc_error *err) {
    const auto q = std::make_unique<Question>();
    pose(*q);
    void *memory;
    RC_TRY(device->alloc(device, sizeof(Board), &memory, err));
    RC_TRY(device->copy(device, memory, &q->board, sizeof(Board), RC_TO_DEVICE, err));
    q->arguments.board = (Board *)memory;
    if (q->tensor.rows > 0) {
        q->tensor.data = (char *)memory + ((const char *)q->tensor.data - (const char *)&q->board);
        RC_TRY_CUDA(make_tensor_map(&q->arguments.map, q->tensor));
    }
    RC_TRY_CUDA(launch(q->arguments, device->stream));
    RC_TRY(device->copy(device, &q->board, memory, sizeof(Board), RC_TO_HOST, err));
    for (int word = 0; word < BOARD_WORDS; word++)
        if (q->board.result[word] != q->expected[word])
            return RC_FAIL(err, RC_FAILED, "word %d: got %08x, expected %08x", word,
                           q->board.result[word], q->expected[word]);
    return RC_OK;
}

rc_status check_map_limits(Device *device, rc_error *err) {
    char *memory;
    RC_TRY(device->alloc(device, 1024, (void **)&memory, err));
    const struct {
        BoxedTensor tensor;
        bool valid;
    } maps[] = {
        {{memory + 16, 1, 1, 64, 2, 256}, true}, {{memory + 8, 1, 1, 64, 2, 8}, false},
        {{memory, 0, 1, 64, 2, 8}, false},       {{memory, 1, 1, 68, 2, 8}, false},
        {{memory, 1, 1, 64, 2, 257}, false},
    };
    for (int i = 0; i < RC_COUNT(maps); i++)
        if (TensorMap map; (make_tensor_map(&map, maps[i].tensor) == cudaSuccess) != maps[i].valid)
            return RC_FAIL(err, RC_FAILED, "map %d is %s", i, maps[i].valid ? "refused" : "taken");
    return RC_OK;
}

const struct {
    const char *name;
    void (*pose)(Question &);
    HopperPrimitive primitive;
} ANSWERS[] = {
    {"vote and shfl.idx, after a prefetch", votes, HopperPrimitive::VOTES},
    {"atom.inc", tickets, HopperPrimitive::TICKETS},
    {"setmaxnreg", registers, HopperPrimitive::REGISTERS},
    {"named barrier", named_barrier, HopperPrimitive::NAMED_BARRIER},
    {"mbarrier phases", mbarrier, HopperPrimitive::MBARRIER},
    {"TMA load", load_box<3>, HopperPrimitive::LOAD_BOX},
    {"TMA load, from before the tensor", load_box<-5>, HopperPrimitive::LOAD_BOX},
    {"TMA load, partly past the end", load_box<ROWS - 2>, HopperPrimitive::LOAD_BOX},
    {"TMA load, wholly past the end", load_box<ROWS>, HopperPrimitive::LOAD_BOX},
    {"TMA add, partly past the end", add_box, HopperPrimitive::ADD_BOX},
    {"stmatrix.trans", store_matrices, HopperPrimitive::STMATRIX_TRANS},
};

/* Afresh, onto its sums, and with the rounding of its sums. */
rc_status check_product(int index, Device *device, rc_error *err) {
    const ProductForm form = PRODUCT_FORMS[index];
    auto launch = [=](const HopperArguments &a, cudaStream_t stream) {
        return launch_product_primitive(index, a, stream);
    };
    RC_TRY(ask([=](Question &q) { product<Integers>(q, form, false); }, launch, device, err));
    RC_TRY(ask([=](Question &q) { product<Integers>(q, form, true); }, launch, device, err));
    return ask([=](Question &q) { product<Truncation>(q, form, true); }, launch, device, err);
}

std::string name_of(ProductForm form) {
    auto way = [](Summed summed) { return summed == ALONG_ROWS ? "K-major" : "MN-major"; };
    return std::string("wgmma ") + rc_dtype_names[form.dtype] + " n" + std::to_string(form.width) +
           ", " + (form.holds_left ? "registers" : way(form.a)) + " by " + way(form.b);
}

} // namespace

int check_hopper_primitives() {
    int failures = report("tensor map limits", check_map_limits);
    for (const auto &answer : ANSWERS)
        failures += report(answer.name, [&](Device *device, rc_error *err) {
            auto launch = [&](const HopperArguments &a, cudaStream_t stream) {
                return launch_hopper_primitive(answer.primitive, a, stream);
            };
            return ask(answer.pose, launch, device, err);
        });
    for (int form = 0; form < RC_COUNT(PRODUCT_FORMS); form++)
        failures +=
            report(name_of(PRODUCT_FORMS[form]).c_str(),
                   [=](Device *device, rc_error *err) { return check_product(form, device, err); });
    return failures;
}

} // namespace RC_PLATFORM
