#include "reference/base/blas.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>

/* Debian builds OpenBLAS for this many threads, and sizes its pool of buffers by that. */
enum { MAX_THREADS = 64 };

static enum CBLAS_TRANSPOSE form_of(rc_operand operand) {
    return operand.transposed ? CblasTrans : CblasNoTrans;
}

void rc_blas_product_f64(rc_product p) {
    cblas_dgemm(CblasRowMajor, form_of(p.a), form_of(p.b), (blasint)p.m, (blasint)p.n, (blasint)p.k,
                1, p.a.data, (blasint)p.a.stride, p.b.data, (blasint)p.b.stride, p.accumulate, p.c,
                (blasint)p.c_stride);
}

void rc_blas_product_f32(rc_product p) {
    cblas_sgemm(CblasRowMajor, form_of(p.a), form_of(p.b), (blasint)p.m, (blasint)p.n, (blasint)p.k,
                1, p.a.data, (blasint)p.a.stride, p.b.data, (blasint)p.b.stride, p.accumulate, p.c,
                (blasint)p.c_stride);
}

void rc_blas_parallel(int threads, void (*work)(void *context), void *context) {
    /* A pthreads OpenBLAS has one setting for the process, and a serial one no locks. So with
     * those, the threads of a program that calls us take turns. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    bool takes_turns = openblas_get_parallel() != OPENBLAS_OPENMP;
    if (takes_turns)
        pthread_mutex_lock(&turn);
    int callers_threads = openblas_get_num_threads();
    bool has_own_threads = openblas_get_parallel() == OPENBLAS_THREAD;
    if (has_own_threads)
        openblas_set_num_threads(1);
#pragma omp parallel num_threads(threads)
    {
        /* An OpenMP OpenBLAS would spread a team of one; this setting ends with the region. */
        omp_set_num_threads(1);
        work(context);
    }
    if (has_own_threads)
        openblas_set_num_threads(callers_threads);
    if (takes_turns)
        pthread_mutex_unlock(&turn);
}

int rc_blas_threads(void) {
    /* A serial OpenBLAS may have no locks around its buffers. */
    if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL)
        return 1;
    return omp_get_max_threads() < MAX_THREADS ? omp_get_max_threads() : MAX_THREADS;
}

const char *rc_blas_description(void) {
    return openblas_get_config();
}
