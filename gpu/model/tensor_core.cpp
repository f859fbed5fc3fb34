#include "gpu/model/tensor_core.h"

#include "gpu/model/numbers.h"

/* Every index here is a loop counter with fixed bounds, and checking them would stop the
 * vectoriser. */
#define RC_UNCHECKED __attribute__((no_sanitize("address", "undefined")))

namespace rc_model {
namespace {

struct alignas(64) Factors {
    float a[16][16]; /* [k][m] */
    float b[2][64];  /* [k % 2][8 (k / 2) + n] */
};

template <rc_dtype T>
RC_UNCHECKED __attribute__((always_inline)) inline void decode(const Product &p, Factors &f) {
    for (int k = 0; k < 16; k += 2) {
#pragma omp simd
        for (int m = 0; m < 16; m++) {
            f.a[k][m] = widen<T>(p.a[k / 2][m] & 0xffff);
            f.a[k + 1][m] = widen<T>(p.a[k / 2][m] >> 16);
        }
    }
#pragma omp simd
    for (int i = 0; i < 64; i++) {
        f.b[0][i] = widen<T>(p.b[i] & 0xffff);
        f.b[1][i] = widen<T>(p.b[i] >> 16);
    }
}

/* d = c + the products for k = first to first + TERMS - 1. */
template <int TERMS, int FRACTION_BITS>
RC_UNCHECKED __attribute__((always_inline)) inline void
add_terms(const Factors &f, int first, const float (&c)[8][16], float (&d)[8][16]) {
    for (int n = 0; n < 8; n++)
#pragma omp simd
        for (int m = 0; m < 16; m++) {
            float plain = c[n][m];
            uint32_t largest = bits_of(plain) & MAGNITUDE;
#pragma GCC unroll 16
            for (int i = 0; i < TERMS; i++) {
                int k = first + i;
                float term = f.a[k][m] * f.b[k % 2][k / 2 * 8 + n];
                uint32_t size = bits_of(term) & MAGNITUDE;
                largest = size > largest ? size : largest;
                plain += term;
            }
            /* The floor keeps `unit` and its inverse normal. */
            uint32_t floor = (FRACTION_BITS + 1) << 23, top = largest & EXPONENT;
            uint32_t unit = (top > floor ? top : floor) - (FRACTION_BITS << 23);
            float per_unit = float_of(2 * bits_of(1) - unit);

            auto units = (uint32_t)(int32_t)(c[n][m] * per_unit);
#pragma GCC unroll 16
            for (int i = 0; i < TERMS; i++) {
                int k = first + i;
                units += (uint32_t)(int32_t)(f.a[k][m] * f.b[k % 2][k / 2 * 8 + n] * per_unit);
            }
            auto nearest = (float)(int32_t)units;
            bool too_large = __builtin_abs((int32_t)nearest) > __builtin_abs((int32_t)units);
            float truncated = float_of(bits_of(nearest) - too_large) * float_of(unit);
            d[n][m] = top == EXPONENT ? plain : truncated;
        }
}

RC_VECTORISED RC_UNCHECKED void multiply_in_vectors(Product &product, rc_dtype dtype,
                                                    int architecture) {
    Factors factors;
    if (dtype == RC_BF16)
        decode<RC_BF16>(product, factors);
    else
        decode<RC_FP16>(product, factors);
    if (architecture >= 90) {
        add_terms<16, 25>(factors, 0, product.c, product.d);
    } else {
        add_terms<8, 24>(factors, 0, product.c, product.d);
        add_terms<8, 24>(factors, 8, product.d, product.d);
    }
}

} // namespace

void multiply(Product &product, rc_dtype dtype, int architecture) {
    multiply_in_vectors(product, dtype, architecture);
}

} // namespace rc_model
