#include "conformance/faults/results.h"

#include <math.h>
#include <string.h>

static void change_all(const rc_run *run, rc_tensors *shards, int64_t count, rc_tensor tensor,
                       double factor, rc_dtype through) {
    const rc_case *c = &run->problem->c;
    for (rc_tensors *shard = shards; shard < shards + count; shard++)
        for (int64_t vector = 0;
             vector < rc_tensor_rows(shard, tensor) * rc_tensor_heads(c, tensor); vector++) {
            double values[RC_MAX_HEAD_DIM];
            void *stored = rc_tensor_at(c, shard, tensor, 0, vector);
            rc_dtype_convert(values, RC_FP64, stored, c->dtype, c->head_dim);
            for (int64_t channel = 0; channel < c->head_dim; channel++)
                values[channel] *= factor;
            rc_dtype_round(through, values, c->head_dim);
            rc_dtype_convert(stored, c->dtype, values, RC_FP64, c->head_dim);
        }
}

void rc_raise_dk(const rc_run *run, rc_tensors *shards) {
    change_all(run, shards, run->problem->c.ranks, RC_DK, 1.02, RC_FP64);
}

void rc_raise_dq_on_rank_1(const rc_run *run, rc_tensors *shards) {
    change_all(run, shards + 1, 1, RC_DQ, 1.02, RC_FP64);
}

void rc_round_dq_through_bf16(const rc_run *run, rc_tensors *shards) {
    change_all(run, shards, run->problem->c.ranks, RC_DQ, 1, RC_BF16);
}

void rc_skip_last_hop(const rc_run *run, rc_tensors *shards) {
    void *first = shards[0].data[RC_DV];
    for (int64_t rank = 0; rank < run->problem->c.ranks; rank++)
        shards[rank].data[RC_DV] =
            rank + 1 < run->problem->c.ranks ? shards[rank + 1].data[RC_DV] : first;
}

static void put(const rc_run *run, const rc_tensors *shard, rc_tensor tensor, int64_t row,
                double value) {
    rc_dtype_convert(rc_tensor_at(&run->problem->c, shard, tensor, row, 1), shard->dtype, &value,
                     RC_FP64, 1);
}

/* Zigzag puts the padding at the end of rank 0. */
void rc_dirty_padding(const rc_run *run, rc_tensors *shards) {
    put(run, &shards[0], RC_DK, shards[0].rows - 1, 1e-3);
}

void rc_leave_a_nan(const rc_run *run, rc_tensors *shards) {
    put(run, &shards[2], RC_DV, 100, NAN);
}

void rc_lose_a_row(const rc_run *run, rc_tensors *shards) {
    (void)run;
    shards[3].rows--;
    shards[3].key_rows--;
}

void rc_add_dv_to_dk(const rc_run *run, rc_tensors *shards) {
    const rc_case *c = &run->problem->c;
    for (rc_tensors *shard = shards; shard < shards + c->ranks; shard++)
        for (int64_t vector = 0; vector < shard->key_rows * c->kv_heads; vector++) {
            double dk[RC_MAX_HEAD_DIM], dv[RC_MAX_HEAD_DIM];
            void *stored = rc_tensor_at(c, shard, RC_DK, 0, vector);
            rc_dtype_convert(dk, RC_FP64, stored, c->dtype, c->head_dim);
            rc_dtype_convert(dv, RC_FP64, rc_tensor_at(c, shard, RC_DV, 0, vector), c->dtype,
                             c->head_dim);
            for (int64_t channel = 0; channel < c->head_dim; channel++)
                dk[channel] += dv[channel];
            rc_dtype_convert(stored, c->dtype, dk, RC_FP64, c->head_dim);
        }
}

/* `partners` has each token's runs on the other side. All bits set is a NaN in every type. */
static void unwrite_idle_rows(const rc_plan *plan, const rc_tensors *shards, rc_tensor tensor,
                              const rc_runs *partners) {
    const rc_case *c = &plan->c;
    size_t row_bytes =
        rc_tensor_heads(c, tensor) * rc_tensor_channels(c, tensor) * rc_dtype_size(c->dtype);
    for (int64_t rank = 0; rank < c->ranks; rank++) {
        const rc_shard *shard = rc_tensor_shard(&plan->layout, tensor, rank);
        for (int64_t row = 0; row < shard->rows; row++) {
            int64_t token = shard->token[row];
            if (token == RC_PADDING || partners[token].lo == partners[token].hi)
                memset(rc_tensor_at(c, &shards[rank], tensor, row, 0), 0xFF, row_bytes);
        }
    }
}

rc_status rc_fault_idle_rows_unwritten(const rc_implementation *self, const rc_plan *plan,
                                       const rc_tensors *shards, rc_error *err) {
    const rc_implementation ring = rc_implementation_ring(self->backend);
    RC_TRY(ring.run(&ring, plan, shards, err));
    rc_pool pool = {0};
    const rc_runs *of_query = plan->mask.groups->of_query;
    const rc_runs *of_key =
        rc_run_table_transpose(of_query, plan->mask.queries, plan->mask.keys, &pool);
    if (!of_key) {
        rc_pool_free(&pool);
        return RC_OUT_OF_MEMORY(err);
    }
    for (rc_tensor tensor = RC_DQ; tensor < RC_ROW_RESULTS_END; tensor++)
        unwrite_idle_rows(plan, shards, tensor, tensor == RC_DQ ? of_query : of_key);
    rc_pool_free(&pool);
    return RC_OK;
}
