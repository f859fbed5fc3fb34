#include "conformance/faults/merges.h"

#include "conformance/faults/interception.h"
#include "reference/base/integer.h"

#include <math.h>
#include <string.h>

static void lse_to_base_2(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    (void)step, (void)row, (void)head;
    own->lse *= (float)M_LOG2E;
}

/* The context is the type. */
static void round_lse(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    (void)row, (void)head;
    rc_dtype_round_floats(*(const rc_dtype *)step->context, &own->lse, 1);
}

static void mix_under(float lse, rc_partial *running, const rc_partial *own, int64_t dim) {
    rc_partial_mix(running, expf(running->lse - lse), own, expf(own->lse - lse), dim);
    running->lse = lse;
}

static void merge_by_difference(rc_partial *running, const rc_partial *own, int64_t dim) {
    mix_under(running->lse + logf(1 + expf(own->lse - running->lse)), running, own, dim);
}

static void merge_by_sum(rc_partial *running, const rc_partial *own, int64_t dim) {
    mix_under(logf(expf(running->lse) + expf(own->lse)), running, own, dim);
}

static void transpose_lse(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    own->lse = ((const float *)step->alone->lse)[row * step->alone->heads + head];
}

static void mark_empty_with_plus_infinity(const rc_step *step, int64_t row, int64_t head,
                                          rc_partial *own) {
    (void)step, (void)row, (void)head;
    own->lse = own->lse == -INFINITY ? INFINITY : own->lse;
}

/* A right merge of finite partials, and the common one. It gives +inf all the weight. */
static void merge_by_sigmoid(rc_partial *running, const rc_partial *own, int64_t dim) {
    float gap = running->lse - own->lse;
    rc_partial_mix(running, 1 / (1 + expf(-gap)), own, 1 / (1 + expf(gap)), dim);
    running->lse = fmaxf(running->lse, own->lse) + log1pf(expf(-fabsf(gap)));
}

static void leave_empty_unwritten(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    (void)row, (void)head;
    for (int64_t c = 0; own->lse == -INFINITY && c < step->block->head_dim; c++)
        own->out[c] = NAN;
}

const rc_stepwise rc_lse_in_base_2 = {.edit = lse_to_base_2};
const rc_stepwise rc_lse_in_bf16 = {.edit = round_lse, .context = &(const rc_dtype){RC_BF16}};
const rc_stepwise rc_lse_in_fp16 = {.edit = round_lse, .context = &(const rc_dtype){RC_FP16}};
const rc_stepwise rc_lse_transposed = {.edit = transpose_lse};
const rc_stepwise rc_merge_by_difference = {.merge = merge_by_difference};
const rc_stepwise rc_merge_by_sum = {.merge = merge_by_sum};
const rc_stepwise rc_empty_merged = {.merges_empty_rows = true};
const rc_stepwise rc_empty_with_plus_infinity = {
    .edit = mark_empty_with_plus_infinity, .merge = merge_by_sigmoid, .merges_empty_rows = true};
const rc_stepwise rc_empty_unwritten = {.edit = leave_empty_unwritten, .merges_empty_rows = true};

rc_status rc_fault_local_batch(const rc_plan *plan, int32_t rank, rc_pool *pool, rc_batch *batch,
                               rc_error *err) {
    int64_t *lengths = rc_pool_alloc(pool, plan->c.sequences + 1, sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    rc_layout_offsets(&plan->c, rank, lengths);
    *batch = (rc_batch){.samples = plan->c.sequences, .lengths = lengths};
    for (int64_t s = 0; s < batch->samples; s++) {
        lengths[s] = lengths[s + 1] - lengths[s];
        batch->length = rc_max(batch->length, lengths[s]);
    }
    return RC_OK;
}

static rc_status misread_as_padded(const rc_intercepted_device *d, const rc_block *block,
                                   rc_pool *pool, rc_error *err) {
    size_t element = rc_dtype_size(rc_dtype_wide(block->dtype));
    rc_batch batch;
    RC_TRY(rc_fault_local_batch(d->interception->plan, d->rank, pool, &batch, err));
    void *padded = rc_pool_zeros(pool, batch.samples * block->heads * batch.length, element);
    if (!padded)
        return RC_OUT_OF_MEMORY(err);
    memcpy(padded, block->lse, block->heads * block->queries.rows * element);
    rc_batch_copy_lse(&batch, RC_PACK, padded, block->lse, block->heads, element);
    return RC_OK;
}

static rc_status forward_and_misread(rc_device *device, const rc_block *block, rc_error *err) {
    RC_TRY(rc_inner_device(device)->forward(rc_inner_device(device), block, err));
    rc_pool pool = {0};
    rc_status status = misread_as_padded(rc_intercepted(device), block, &pool, err);
    rc_pool_free(&pool);
    return status;
}

rc_status rc_fault_padded_lse(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    static const rc_overrides overrides = {.device.forward = forward_and_misread};
    return rc_interception_run(&overrides, self, plan, shards, err);
}

static rc_status forward_in_fp32(rc_device *device, const rc_block *b, rc_error *err) {
    int64_t vectors = b->queries.rows * b->heads;
    RC_TRY(rc_inner_device(device)->forward(rc_inner_device(device), b, err));
    rc_dtype_round(RC_FP32, b->out_sum, vectors * b->v_head_dim);
    rc_dtype_round(RC_FP32, b->out, vectors * b->v_head_dim);
    rc_dtype_round(RC_FP32, b->lse, vectors);
    return RC_OK;
}

rc_status rc_fault_merge_in_fp32(const rc_implementation *self, const rc_plan *plan,
                                 const rc_tensors *shards, rc_error *err) {
    static const rc_overrides overrides = {.device.forward = forward_in_fp32};
    return rc_interception_run(&overrides, self, plan, shards, err);
}

static rc_status forward_narrowly(rc_device *device, const rc_block *b, rc_error *err) {
    RC_TRY(rc_inner_device(device)->forward(rc_inner_device(device), b, err));
    rc_dtype_round_floats(b->dtype, b->out_sum, b->queries.rows * b->heads * b->v_head_dim);
    return RC_OK;
}

static rc_status backward_narrowly(rc_device *device, const rc_block *b, rc_error *err) {
    RC_TRY(rc_inner_device(device)->backward(rc_inner_device(device), b, err));
    rc_dtype_round_floats(b->dtype, b->dq_sum, b->queries.rows * b->heads * b->head_dim);
    rc_dtype_round_floats(b->dtype, b->dk_sum, b->keys.rows * b->kv_heads * b->head_dim);
    rc_dtype_round_floats(b->dtype, b->dv_sum, b->keys.rows * b->kv_heads * b->v_head_dim);
    return RC_OK;
}

/* dk and dv grow by additions as they pass from rank to rank. */
static rc_status add_narrowly(rc_device *device, const rc_addition *addition, rc_error *err) {
    RC_TRY(rc_inner_device(device)->add(rc_inner_device(device), addition, err));
    if (addition->dtype == RC_FP32)
        rc_dtype_round_floats(rc_intercepted(device)->interception->plan->c.dtype, addition->result,
                              addition->count);
    return RC_OK;
}

rc_status rc_fault_narrow_sums(const rc_implementation *self, const rc_plan *plan,
                               const rc_tensors *shards, rc_error *err) {
    static const rc_overrides overrides = {.device = {.add = add_narrowly,
                                                      .forward = forward_narrowly,
                                                      .backward = backward_narrowly}};
    return rc_interception_run(&overrides, self, plan, shards, err);
}
