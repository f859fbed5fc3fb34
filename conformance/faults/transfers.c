#include "conformance/faults/transfers.h"

#include "conformance/faults/interception.h"
#include "reference/base/integer.h"

#include <string.h>

/* The forward is enough: it meets every mismatch that the backward would. */
static rc_status receive_own_size(rc_interception *interception, rc_message *messages,
                                  int64_t *count, rc_error *err) {
    (void)err;
    const rc_shard *keys = interception->plan->layout.key_shards;
    for (rc_message *m = messages; !interception->backward && m < messages + *count; m++)
        if (!m->sends) {
            int32_t owner = rc_plan_source(interception->plan, m->rank, interception->step + 1);
            m->bytes = m->bytes / keys[owner].rows * keys[m->rank].rows;
        }
    return RC_OK;
}

rc_status rc_fault_receive_own_size(const rc_implementation *self, const rc_plan *plan,
                                    const rc_tensors *shards, rc_error *err) {
    return rc_interception_run(&(rc_overrides){.exchange = receive_own_size}, self, plan, shards,
                               err);
}

static rc_status skip_idle_ranks(rc_interception *interception, rc_message *messages,
                                 int64_t *count, rc_error *err) {
    (void)err;
    int64_t kept = 0;
    for (int64_t i = 0; i < *count; i++)
        if (interception->shards[messages[i].rank].rows > 0)
            messages[kept++] = messages[i];
    *count = kept;
    return RC_OK;
}

rc_status rc_fault_idle_rank_skips(const rc_implementation *self, const rc_plan *plan,
                                   const rc_tensors *shards, rc_error *err) {
    return rc_interception_run(&(rc_overrides){.exchange = skip_idle_ranks}, self, plan, shards,
                               err);
}

/* A buffer of dk and dv, and what it held when a kernel started on it. */
typedef struct {
    const void *buffer;
    char before[];
} snapshot;

static rc_status remember_sums(rc_device *device, const rc_block *b, rc_error *err) {
    rc_intercepted_device *d = rc_intercepted(device);
    size_t bytes = b->keys.rows * b->kv_heads * (b->head_dim + b->v_head_dim) *
                   rc_dtype_size(rc_dtype_wide(b->dtype));
    snapshot *taken = rc_pool_alloc(&d->interception->pool, 1, sizeof *taken + bytes);
    if (!taken)
        return RC_OUT_OF_MEMORY(err);
    taken->buffer = b->dk_sum;
    memcpy(taken->before, b->dk_sum, bytes);
    d->kept = taken;
    return rc_inner_device(device)->backward(rc_inner_device(device), b, err);
}

static rc_status send_snapshots(rc_interception *interception, rc_message *messages, int64_t *count,
                                rc_error *err) {
    (void)err;
    for (rc_message *m = messages; m < messages + *count; m++) {
        snapshot *taken = interception->devices[m->rank].kept;
        if (m->sends && taken && m->data == taken->buffer) {
            m->data = taken->before;
            interception->devices[m->rank].kept = NULL;
        }
    }
    return RC_OK;
}

rc_status rc_fault_send_before_kernel(const rc_implementation *self, const rc_plan *plan,
                                      const rc_tensors *shards, rc_error *err) {
    static const rc_overrides overrides = {.device.backward = remember_sums,
                                           .exchange = send_snapshots};
    return rc_interception_run(&overrides, self, plan, shards, err);
}

/* Only a rank's own keys, which leave at step 0, are views. */
static rc_status send_views(rc_interception *interception, rc_message *messages, int64_t *count,
                            rc_error *err) {
    const rc_case *c = &interception->plan->c;
    int64_t stride = c->row_stride * (int64_t)rc_dtype_size(c->dtype);
    for (rc_message *m = messages; interception->step == 0 && m < messages + *count; m++) {
        if (!m->sends)
            continue;
        int64_t bytes = (int64_t)m->bytes,
                row_bytes = bytes / interception->shards[m->rank].key_rows;
        char *view = rc_pool_zeros(&interception->pool, bytes, 1);
        if (!view)
            return RC_OUT_OF_MEMORY(err);
        for (int64_t row = 0; row * stride < bytes; row++)
            memcpy(view + row * stride, (char *)m->data + row * row_bytes,
                   rc_min(row_bytes, bytes - row * stride));
        m->data = view;
    }
    return RC_OK;
}

rc_status rc_fault_send_view_as_dense(const rc_implementation *self, const rc_plan *plan,
                                      const rc_tensors *shards, rc_error *err) {
    return rc_interception_run(&(rc_overrides){.exchange = send_views}, self, plan, shards, err);
}

static rc_status backward_with_own_keys(rc_device *device, const rc_block *block, rc_error *err) {
    const rc_tensors *own =
        &rc_intercepted(device)->interception->shards[rc_intercepted(device)->rank];
    rc_block stale = *block;
    stale.k = own->data[RC_K];
    stale.v = own->data[RC_V];
    return rc_inner_device(device)->backward(rc_inner_device(device), &stale, err);
}

rc_status rc_fault_stale_keys(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    return rc_interception_run(&(rc_overrides){.device.backward = backward_with_own_keys}, self,
                               plan, shards, err);
}
