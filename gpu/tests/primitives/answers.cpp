/* The layouts here are spelt element by element, as in the PTX manual, and share no code with the
 * model or the kernels. */
#include "gpu/tests/primitives/answers.h"

#include "gpu/tests/primitives/checks.h"
#include "gpu/tests/primitives/kernels.h"

#include <cmath>
#include <cstring>

namespace RC_PLATFORM {
namespace {

/* Sets the ith 16-bit element of a thread's registers. */
void put(Vector16 &vector, int i, uint32_t half) {
    vector.word[i / 2] |= half << (i % 2 * 16);
}

/* Each of the following gives thread t's operands, and the result that it must get. */

Slot indices(int t) {
    return {{}, {}, {}, {{(uint32_t)t % PRIMITIVE_THREADS, (uint32_t)t / PRIMITIVE_THREADS, 0, 0}}};
}

Slot shuffle(int t) {
    return {{{bits(t)}}, {}, {}, {{bits(t ^ 1), bits(t ^ 2), bits(t ^ 4), bits(t ^ 8)}}};
}

/* Eight elements that no other thread has, and none of them 0. */
uint32_t element(int t, int i) {
    return 8 * t + i + 1;
}

Vector16 numbered(int t) {
    Vector16 vector = {};
    for (int i = 0; i < 8; i++)
        put(vector, i, element(t, i));
    return vector;
}

int mirrored(int t) {
    return t ^ (PRIMITIVE_THREADS - 1);
}

Slot barrier(int t) {
    return {numbered(t), {}, {}, numbered(mirrored(t))};
}

template <int WORDS>
Slot copy(int t) {
    const Vector16 stale = {{7, 7, 7, 7}};
    Slot slot = {numbered(t), stale, {}, stale};
    for (int w = 0; w < WORDS; w++)
        slot.result.word[w] =
            mirrored(t) % PRIMITIVE_THREADS % 3 ? numbered(mirrored(t)).word[w] : 0;
    return slot;
}

/* Threads 0 to 7 give the rows of the first matrix, and so on. Four successive threads load a
 * whole row, or with .trans a whole column. */
template <bool TRANSPOSE>
Slot matrices(int t) {
    Slot slot = {numbered(t), {}, {}, {}};
    int lane = t % 32;
    for (int i = 0; i < 8; i++) {
        int line = lane / 4, along = lane % 4 * 2 + i % 2;
        int giver = i / 2 * 8 + (TRANSPOSE ? along : line);
        put(slot.result, i, element(t - lane + (31 - giver), TRANSPOSE ? line : along));
    }
    return slot;
}

/* Integers that bf16 holds, no two alike within a matrix, whose sums are exact in fp32. */
struct Integers {
    static double a(int m, int k) {
        return (16 * m + k) * 37 % 256 - 128;
    }
    static double b(int k, int n) {
        return (8 * k + n) * 29 % 128 - 60;
    }
    static double c(int m, int n) {
        return 8 * m + n;
    }
    static double d(int m, int n) {
        double sum = c(m, n);
        for (int k = 0; k < 16; k++)
            sum += a(m, k) * b(k, n);
        return sum;
    }
};

/* 1 plus three quarters of its ulp, of either sign. Rounding to nearest would move the 1. */
struct Truncation {
    static double a(int m, int k) {
        return k == m ? 0x3p-12 : 0;
    }
    static double b(int, int n) {
        return n % 2 ? -0x1p-13 : 0x1p-13;
    }
    static double c(int, int n) {
        return n % 2 ? -1 : 1;
    }
    static double d(int m, int n) {
        return c(m, n);
    }
};

template <rc_dtype T, typename Matrices>
Slot product(int t) {
    Slot slot = {};
    int group = t % 32 >> 2, in_group = t % 4;
    for (int i = 0; i < 8; i++) {
        int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
        put(slot.a, i, half_of(Matrices::a(row, in_group * 2 + (i & 1) + (i < 4 ? 0 : 8)), T));
    }
    for (int i = 0; i < 4; i++) {
        put(slot.b, i, half_of(Matrices::b(in_group * 2 + (i & 1) + (i < 2 ? 0 : 8), group), T));
        int row = i < 2 ? group : group + 8, col = in_group * 2 + (i & 1);
        slot.c.word[i] = bits(Matrices::c(row, col));
        slot.result.word[i] = bits(Matrices::d(row, col));
    }
    return slot;
}

struct Number {
    double value;
    uint32_t bf16, fp16;
};

const Number EXACT[] = {{1, 0x3f80, 0x3c00},         {-2.5, 0xc020, 0xc100},
                        {-0.0, 0x8000, 0x8000},      {0x3p-24, 0x3440, 0x0003},
                        {-HUGE_VAL, 0xff80, 0xfc00}, {0x1p15, 0x4700, 0x7800}};

/* Ties to even, both ways and in both types; then fp16's overflow and underflow. */
const Number ROUNDED[] = {{1 + 0x1p-8, 0x3f80, 0x3c04},  {1 + 0x3p-8, 0x3f82, 0x3c0c},
                          {1 + 0x1p-11, 0x3f80, 0x3c00}, {-1 - 0x3p-11, 0xbf80, 0xbc02},
                          {65519, 0x4780, 0x7bff},       {65520, 0x4780, 0x7c00},
                          {0x1p-25, 0x3300, 0x0000},     {0x3p-25, 0x33c0, 0x0002}};

Slot packing(int t) {
    Number x = ROUNDED[t % RC_COUNT(ROUNDED)], y = EXACT[t % RC_COUNT(EXACT)];
    return {{{bits(x.value), bits(y.value), bits(x.value), bits(y.value)}},
            {},
            {},
            {{x.bf16 | y.bf16 << 16, x.fp16 | y.fp16 << 16}}};
}

Slot unpacking(int t) {
    Number x = EXACT[t % RC_COUNT(EXACT)], y = EXACT[(t + 1) % RC_COUNT(EXACT)];
    return {{{x.bf16 | y.bf16 << 16, x.fp16 | y.fp16 << 16}},
            {},
            {},
            {{bits(x.value), bits(y.value), bits(x.value), bits(y.value)}}};
}

Slot fast_math(int t) {
    double x = t == 0 ? -HUGE_VAL : 20 - 1.25 * t;
    return {{{bits(x), 0, bits(t), bits(t + 7)}},
            {},
            {},
            {{x < -126 ? 0 : bits(exp2(x)), bits(t / (t + 7.0))}}};
}

/* The four warps add into the slots of the first. */
Slot atomics(int t) {
    Slot slot = {};
    for (int i = 0; i < 4; i++) {
        slot.a.word[i] = bits(t + 1000 * i);
        slot.result.word[i] = t < 32 ? bits(4 * t + (32 + 64 + 96) + 4000 * i) : 0;
    }
    return slot;
}

struct Answer {
    const char *name;
    Slot (*slot)(int t);
    Primitive primitive;
    int ulps = 0;
};

const Answer ANSWERS[] = {
    {"indices and shared base", indices, Primitive::INDICES},
    {"shfl.bfly", shuffle, Primitive::SHUFFLE},
    {"shared memory and barrier", barrier, Primitive::BARRIER},
    {"cp.async, 16 bytes", copy<4>, Primitive::COPY_16},
    {"cp.async, 4 bytes", copy<1>, Primitive::COPY_4},
    {"ldmatrix", matrices<false>, Primitive::LDMATRIX},
    {"ldmatrix.trans", matrices<true>, Primitive::LDMATRIX_TRANS},
    {"mma bf16", product<RC_BF16, Integers>, Primitive::MMA_BF16},
    {"mma fp16", product<RC_FP16, Integers>, Primitive::MMA_FP16},
    {"mma bf16 truncates", product<RC_BF16, Truncation>, Primitive::MMA_BF16},
    {"mma fp16 truncates", product<RC_FP16, Truncation>, Primitive::MMA_FP16},
    {"cvt to 16 bits", packing, Primitive::PACK},
    {"cvt from 16 bits", unpacking, Primitive::UNPACK},
    {"ex2.approx and div.approx", fast_math, Primitive::FAST_MATH, 2},
    {"red.add", atomics, Primitive::ATOMICS},
};

rc_status check(const Answer &answer, Device *device, rc_error *err) {
    Slot slots[PRIMITIVE_SLOTS];
    for (int t = 0; t < PRIMITIVE_SLOTS; t++) {
        slots[t] = answer.slot(t);
        slots[t].result = {};
    }
    void *memory;
    RC_TRY(device->alloc(device, sizeof slots, &memory, err));
    RC_TRY(device->copy(device, memory, slots, sizeof slots, RC_TO_DEVICE, err));
    RC_TRY_CUDA(launch_primitive(answer.primitive, (Slot *)memory, device->stream));
    RC_TRY(device->copy(device, slots, memory, sizeof slots, RC_TO_HOST, err));
    for (int t = 0; t < PRIMITIVE_SLOTS; t++)
        for (int w = 0; w < 4; w++) {
            uint32_t got = slots[t].result.word[w], expected = answer.slot(t).result.word[w];
            if (std::abs((int64_t)got - expected) > (expected ? answer.ulps : 0))
                return RC_FAIL(err, RC_FAILED, "thread %d, register %d: got %08x, expected %08x", t,
                               w, got, expected);
        }
    return RC_OK;
}

} // namespace

int check_primitives() {
    int failures = 0;
    for (const Answer &answer : ANSWERS)
        failures += report(
            answer.name, [&](Device *device, rc_error *err) { return check(answer, device, err); });
    rc_error lacking;
    rc_family family = RC_HOPPER;
    return failures +
           (settle_family(&family, 0, &lacking) == RC_OK ? check_hopper_primitives() : 0);
}

} // namespace RC_PLATFORM
