#include "conformance/faults/sparse.h"

#include "conformance/faults/forwarding.h"
#include "reference/cpu/backend.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { SPARSE_FROM = 1 << 20 }; /* elements of a stride, and so at least bytes of a view */

typedef struct mapping {
    void *start;
    size_t bytes;
    struct mapping *earlier;
} mapping;

typedef struct {
    rc_forwarding_device outer;
    mapping *newest;
    rc_pool pool;
} sparse_device;

typedef struct {
    rc_forwarding_cluster outer;
    sparse_device device;
    rc_device *of_rank[RC_MAX_RANKS];
} sparse_cluster;

static rc_status reserve(rc_device *device, size_t bytes, void **memory, rc_error *err) {
    sparse_device *d = (sparse_device *)device;
    if (bytes < SPARSE_FROM)
        return d->outer.inner->alloc(d->outer.inner, bytes, memory, err);
    mapping *made = rc_pool_alloc(&d->pool, 1, sizeof *made);
    if (!made)
        return RC_OUT_OF_MEMORY(err);
    *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                   -1, 0);
    if (*memory == MAP_FAILED)
        return RC_FAIL(err, RC_UNAVAILABLE, "cannot reserve %zu bytes of addresses", bytes);
    *made = (mapping){*memory, bytes, d->newest};
    d->newest = made;
    return RC_OK;
}

static void close_cluster(rc_cluster *cluster) {
    sparse_cluster *sparse = (sparse_cluster *)cluster;
    for (const mapping *m = sparse->device.newest; m; m = m->earlier)
        munmap(m->start, m->bytes);
    rc_pool_free(&sparse->device.pool);
    sparse->outer.inner->close(sparse->outer.inner);
    free(sparse);
}

/* All ranks of the CPU backend share one device. */
static rc_status open_cluster(const rc_case *c, rc_cluster **cluster, rc_error *err) {
    rc_cluster *inner;
    RC_TRY(rc_backend_cpu.open(c, &inner, err));
    sparse_cluster *sparse = calloc(1, sizeof *sparse);
    if (!sparse) {
        inner->close(inner);
        return RC_OUT_OF_MEMORY(err);
    }
    sparse->device.outer = rc_forwarding_device_make(inner->device(inner, 0));
    sparse->device.outer.device.alloc = reserve;
    for (int64_t rank = 0; rank < c->ranks; rank++)
        sparse->of_rank[rank] = &sparse->device.outer.device;
    sparse->outer = rc_forwarding_cluster_make(inner, sparse->of_rank);
    sparse->outer.cluster.close = close_cluster;
    *cluster = &sparse->outer.cluster;
    return RC_OK;
}

typedef struct {
    rc_implementation inner;
    int64_t row_stride;
} strided;

static rc_status run_with_stride(const rc_implementation *self, const rc_plan *plan,
                                 const rc_tensors *shards, rc_error *err) {
    const strided *s = self->context;
    rc_plan with_stride = *plan;
    with_stride.c.row_stride = s->row_stride;
    return s->inner.run(&s->inner, &with_stride, shards, err);
}

static void amend(const rc_implementation *self, const rc_run *run, rc_tensors *shards) {
    const strided *s = self->context;
    if (s->inner.amend)
        s->inner.amend(&s->inner, run, shards);
}

/* The trial would refuse the case for its views' size, and its truth does not depend on them. So it
 * judges the dense case, and only the ring is told the stride. */
void rc_sparse_trials_run(rc_trials *trials, const rc_case *c,
                          const rc_implementation *implementation, rc_result *result) {
    if (c->row_stride < SPARSE_FROM) {
        rc_trials_run(trials, c, implementation, result);
        return;
    }
    rc_backend backend = rc_backend_cpu;
    backend.open = open_cluster;
    strided s = {*implementation, c->row_stride};
    s.inner.backend = &backend;
    rc_case dense = *c;
    dense.row_stride = 0;
    rc_trials_run(trials, &dense,
                  &(rc_implementation){run_with_stride, &backend, &s, .amend = amend}, result);
}
