/* How the simulated kernel reads, rounds and multiplies its rows. */
#include "conformance/faults/simulated/kernel.h"

#include "reference/base/vector.h"

#include <math.h>
#include <string.h>

rc_key_run rc_kernel_turn(const rc_kernel *kernel, int64_t turn, rc_site *site) {
    int64_t ranks = kernel->c->ranks, parts = rc_kernel_parts(kernel), part = turn % parts;
    site->step = turn / parts;
    site->key_rank = kernel->style.order == RC_ORDER_RING
                         ? (site->rank - site->step + ranks) % ranks
                     : kernel->style.order == RC_ORDER_BY_RANK ? site->step
                                                               : ranks - 1 - site->step;
    int64_t rows = kernel->layout->key_shards[site->key_rank].rows, first = part * rows / parts;
    return (rc_key_run){first, (part + 1) * rows / parts - first};
}

float *rc_kernel_at(const rc_kernel *kernel, const rc_tensors *ranks, rc_tensor tensor,
                    int64_t rank, int64_t row, int64_t query_head) {
    int64_t group = kernel->c->heads / rc_tensor_heads(kernel->c, tensor);
    return rc_tensor_at(kernel->c, &ranks[rank], tensor, row, query_head / group);
}

static int64_t wrapped(int64_t index, int64_t count) {
    return (index % count + count) % count;
}

static const float *misread(const rc_kernel *kernel, rc_tensor tensor, int64_t rank, int64_t row,
                            int64_t head) {
    const rc_kernel_fault *f = &kernel->fault;
    const rc_case *c = kernel->c;
    int64_t by = (int64_t)f->by, group = c->heads / rc_tensor_heads(c, tensor);
    int64_t other = f->change == RC_RANKS_AWAY ? wrapped(rank + by, c->ranks) : rank;
    rank = rc_tensor_rows(&kernel->ranks[other], tensor) > 0 ? other : rank;
    row = wrapped(row + (f->change == RC_ROWS_AWAY ? by : 0),
                  rc_tensor_rows(&kernel->ranks[rank], tensor));
    head = wrapped(head + (f->change == RC_HEADS_AWAY ? by * group : 0), c->heads);
    return rc_kernel_at(kernel, kernel->last_call ? kernel->last_call : kernel->ranks, tensor, rank,
                        row, head);
}

void rc_kernel_read(const rc_kernel *kernel, rc_quantity quantity, const rc_site *site,
                    float *row) {
    rc_tensor tensor =
        quantity < RC_AT_OUT ? RC_Q + (quantity - RC_AT_Q) : RC_OUT + (quantity - RC_AT_OUT);
    bool of_key = rc_tensor_is_per_key(tensor);
    int64_t rank = of_key ? site->key_rank : site->rank, index = of_key ? site->key_row : site->row;
    int64_t channels = rc_tensor_channels(kernel->c, tensor);
    memcpy(row, rc_kernel_at(kernel, kernel->ranks, tensor, rank, index, site->head),
           channels * sizeof *row);
    if (!rc_kernel_fault_strikes(&kernel->fault, quantity, site, of_key))
        return;
    const float *other = misread(kernel, tensor, rank, index, site->head);
    for (int64_t i = 0; i < channels; i++)
        if (rc_kernel_fault_has_channel(&kernel->fault, i))
            row[i] = rc_kernel_fault_change(&kernel->fault, other[i]);
}

void rc_kernel_touch(const rc_kernel *kernel, rc_quantity quantity, const rc_site *site,
                     float *values, int64_t count) {
    if (rc_kernel_fault_strikes(&kernel->fault, quantity, site, true))
        for (int64_t i = 0; i < count; i++)
            if (rc_kernel_fault_has_channel(&kernel->fault, i))
                values[i] = rc_kernel_fault_change(&kernel->fault, values[i]);
}

void rc_kernel_touch_keys(const rc_kernel *kernel, rc_quantity quantity, rc_site site,
                          rc_key_run keys, float *values) {
    for (int64_t j = 0; kernel->fault.quantity == quantity && j < keys.count; j++) {
        site.key_row = keys.first + j;
        rc_kernel_touch(kernel, quantity, &site, values + j, 1);
    }
}

void rc_kernel_round_if(const rc_kernel *kernel, bool rounds, float *x, int64_t count) {
    if (rounds)
        rc_dtype_round_floats(kernel->c->dtype, x, count);
}

void rc_kernel_round_operand(const rc_kernel *kernel, bool rounds, float *x, int64_t count) {
    rc_kernel_round_if(kernel, rounds, x, count);
    for (int64_t i = 0; kernel->style.scores == RC_SCORES_TF32 && i < count; i++)
        x[i] = (float)rc_tf32_rounded(x[i], kernel->style.truncates_to_tf32);
}

void rc_kernel_multiply(float *x, float factor, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        x[i] *= factor;
}

RC_VECTORISED static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

float rc_kernel_dot(const float *a, const float *b, int64_t count) {
    return dot(a, b, count);
}

RC_VECTORISED static void add_scaled(float *sum, float weight, const float *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sum[i] += weight * x[i];
}

void rc_kernel_add_scaled(float *sum, float weight, const float *x, int64_t count) {
    if (weight != 0)
        add_scaled(sum, weight, x, count);
}

void rc_kernel_mix(const rc_kernel *kernel, float *sum, float kept, float *x, float added,
                   int64_t count) {
    bool rounds_terms = kernel->style.sums == RC_SUMS_AND_TERMS_ROUNDED;
    rc_kernel_multiply(sum, kept, count);
    rc_kernel_round_if(kernel, rounds_terms, sum, count);
    rc_kernel_multiply(x, added, count);
    rc_kernel_round_if(kernel, rounds_terms, x, count);
    rc_kernel_add_scaled(sum, 1, x, count);
    rc_kernel_round_if(kernel, kernel->style.sums != RC_SUMS_WIDE, sum, count);
}

float rc_kernel_q_factor(const rc_kernel *kernel, const rc_site *site) {
    switch (kernel->style.scaling) {
    case RC_SCALE_Q:
    case RC_SCALE_Q_BY_ROUNDED:
        return (float)kernel->c->scale;
    case RC_SCALE_Q_IN_FORWARD:
        return site->kernels == RC_IN_FORWARD ? (float)(kernel->c->scale * M_LOG2E) : 1;
    case RC_SCALE_Q_FOR_EXP2:
        return (float)(kernel->c->scale * M_LOG2E);
    default:
        return 1;
    }
}

float rc_kernel_k_factor(const rc_kernel *kernel, const rc_site *site) {
    return site->kernels != RC_IN_FORWARD && kernel->style.scaling == RC_SCALE_K_IN_BACKWARD
               ? (float)(kernel->c->scale * M_LOG2E)
               : 1;
}

bool rc_kernel_reloads_at(const rc_kernel *kernel, int64_t row) {
    return row == 0 || row == kernel->fault.rows.lo || row == kernel->fault.rows.hi;
}

void rc_kernel_load_keys(const rc_kernel *kernel, rc_site site, rc_key_run keys) {
    for (int64_t j = 0; j < keys.count; j++) {
        site.key_row = keys.first + j;
        rc_kernel_read(kernel, RC_AT_K, &site, kernel->k + j * kernel->dim);
        rc_kernel_read(kernel, RC_AT_V, &site, kernel->v + j * kernel->v_dim);
    }
    float factor = rc_kernel_k_factor(kernel, &site);
    rc_kernel_multiply(kernel->k, factor, keys.count * kernel->dim);
    rc_kernel_round_operand(kernel, factor != 1, kernel->k, keys.count * kernel->dim);
    rc_kernel_round_operand(kernel, false, kernel->v, keys.count * kernel->v_dim);
}
