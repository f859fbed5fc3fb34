/* OpenBLAS as we use it: one thread per product, inside our own OpenMP regions. */
#ifndef RC_BASE_BLAS_H
#define RC_BASE_BLAS_H

#include <stdbool.h>
#include <stdint.h>

/* A row-major matrix, or the transpose of one. */
typedef struct {
    const void *data;
    int64_t stride;
    bool transposed;
} rc_operand;

/* C[m, n] = A[m, k] B[k, n], plus C itself if `accumulate`. A transposed B is a third slower. */
typedef struct {
    int64_t m, n, k;
    rc_operand a, b;
    void *c;
    int64_t c_stride;
    bool accumulate;
} rc_product;

/* Call these from inside rc_blas_parallel. */
void rc_blas_product_f64(rc_product p);
void rc_blas_product_f32(rc_product p);

/* Runs `work` on every thread of a team of at most `threads`. It may use OpenMP's worksharing. */
void rc_blas_parallel(int threads, void (*work)(void *context), void *context);

/* The most threads that a team may have. */
int rc_blas_threads(void);

/* OpenBLAS's version, and the kernels that it chose. */
const char *rc_blas_description(void);

#endif
