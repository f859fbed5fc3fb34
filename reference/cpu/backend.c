#include "reference/cpu/backend.h"

#include "reference/cpu/kernel.h"
#include "reference/cpu/nans.h"
#include "reference/engine/in_process.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    rc_device device;
    const rc_cpu_kernel *kernel;
    rc_nans memory;
    rc_pool scratch_pool;
    void *scratch; /* grows to the largest block, and then stays */
    size_t scratch_bytes;
} cpu_device;

typedef struct {
    rc_cluster cluster;
    cpu_device device;
    rc_in_process transport;
} cpu_cluster;

static rc_tiling tiling(rc_device *device, const rc_case *c, bool listed) {
    (void)listed;
    (void)device, (void)c;
    return (rc_tiling){RC_CPU_QUERY_TILE, RC_CPU_KEY_TILE, false};
}

static rc_status alloc(rc_device *device, size_t bytes, void **memory, rc_error *err) {
    *memory = rc_nans_alloc(&((cpu_device *)device)->memory, bytes);
    return *memory ? RC_OK : RC_OUT_OF_MEMORY(err);
}

static rc_status copy(rc_device *device, void *to, const void *from, size_t bytes,
                      rc_direction direction, rc_error *err) {
    (void)device, (void)direction, (void)err;
    memcpy(to, from, bytes);
    return RC_OK;
}

static rc_status copy_rows(rc_device *device, const rc_row_copy *rows, rc_error *err) {
    (void)device, (void)err;
    for (int64_t row = 0; row < rows->rows; row++)
        memcpy((char *)rows->to + row * rows->to_stride,
               (const char *)rows->from + row * rows->from_stride, rows->row_bytes);
    return RC_OK;
}

static rc_status zero(rc_device *device, void *memory, size_t bytes, rc_error *err) {
    (void)device, (void)err;
    memset(memory, 0, bytes);
    return RC_OK;
}

static rc_status add(rc_device *device, const rc_addition *addition, rc_error *err) {
    (void)err;
    ((cpu_device *)device)->kernel->add(addition);
    return RC_OK;
}

static rc_status reserve_scratch(cpu_device *cpu, const rc_block *block, rc_error *err) {
    size_t bytes = cpu->kernel->scratch_bytes(block);
    if (bytes > cpu->scratch_bytes) {
        rc_pool_free(&cpu->scratch_pool);
        cpu->scratch = rc_pool_alloc(&cpu->scratch_pool, 1, bytes);
        cpu->scratch_bytes = cpu->scratch ? bytes : 0;
    }
    return cpu->scratch ? RC_OK : RC_OUT_OF_MEMORY(err);
}

static rc_status forward(rc_device *device, const rc_block *block, rc_error *err) {
    cpu_device *cpu = (cpu_device *)device;
    RC_TRY(reserve_scratch(cpu, block, err));
    cpu->kernel->forward(block, cpu->scratch);
    return RC_OK;
}

static rc_status begin_backward(rc_device *device, const rc_block *block, rc_error *err) {
    (void)err;
    ((cpu_device *)device)->kernel->begin_backward(block);
    return RC_OK;
}

static rc_status backward(rc_device *device, const rc_block *block, rc_error *err) {
    cpu_device *cpu = (cpu_device *)device;
    RC_TRY(reserve_scratch(cpu, block, err));
    cpu->kernel->backward(block, cpu->scratch);
    return RC_OK;
}

static rc_device *device_of(rc_cluster *cluster, int32_t rank) {
    (void)rank;
    return &((cpu_cluster *)cluster)->device.device;
}

/* Each call has done its work by the time it returns. */
static rc_status finish(rc_cluster *cluster, rc_error *err) {
    (void)cluster, (void)err;
    return RC_OK;
}

static void close_cluster(rc_cluster *cluster) {
    cpu_device *cpu = &((cpu_cluster *)cluster)->device;
    rc_nans_free(&cpu->memory);
    rc_pool_free(&cpu->scratch_pool);
    free(cluster);
}

static rc_status check_available(rc_error *err) {
    (void)err;
    return RC_OK;
}

static rc_status takes(const rc_case *c, rc_error *err) {
    (void)c, (void)err;
    return RC_OK;
}

static rc_status open_cluster(const rc_case *c, rc_cluster **cluster, rc_error *err) {
    cpu_cluster *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return RC_OUT_OF_MEMORY(err);
    *cpu = (cpu_cluster){
        .cluster = {.transport = &cpu->transport.transport,
                    .device = device_of,
                    .finish = finish,
                    .close = close_cluster},
        .device = {.device = {tiling, alloc, copy, copy_rows, zero, add, forward, begin_backward,
                              backward},
                   .kernel = c->dtype == RC_FP64 ? &rc_cpu_kernel_f64 : &rc_cpu_kernel_f32},
        .transport = rc_in_process_make(&cpu->device.device, c->ranks),
    };
    snprintf(cpu->cluster.description, sizeof cpu->cluster.description,
             "%" PRId64 " ranks on the CPU, in-process transport", c->ranks);
    *cluster = &cpu->cluster;
    return RC_OK;
}

const rc_backend rc_backend_cpu = {"cpu", check_available, takes, open_cluster, false};
