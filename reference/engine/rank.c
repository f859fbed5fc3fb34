#include "reference/engine/rank.h"

#include "reference/base/integer.h"

/* The keys that a rank holds at some step, if they come that far. */
typedef struct {
    int32_t owner;
    rc_route route;
    int64_t k_elements, v_elements; /* and of dk and dv */
    size_t k_bytes, v_bytes;
    size_t dk_bytes, sum_bytes; /* of dk's sum, and of that and dv's */
    bool present;               /* k and v are here */
    bool summed;                /* dk and dv are here too */
} visit;

static visit visit_at(const rc_rank *rank, int32_t step) {
    const rc_case *c = &rank->plan->c;
    visit v = {.owner = rc_plan_source(rank->plan, rank->index, step)};
    v.route = rank->plan->routes[v.owner];
    int64_t vectors = rank->plan->layout.key_shards[v.owner].rows * c->kv_heads;
    size_t size = rc_dtype_size(c->dtype), wide = rc_dtype_size(rc_dtype_wide(c->dtype));
    v.k_elements = vectors * c->head_dim;
    v.v_elements = vectors * rc_case_v_head_dim(c);
    v.k_bytes = v.k_elements * size;
    v.v_bytes = v.v_elements * size;
    v.dk_bytes = v.k_elements * wide;
    v.sum_bytes = (v.k_elements + v.v_elements) * wide;
    v.present = vectors > 0 && step <= v.route.last;
    v.summed = v.present && (step == 0 || step >= v.route.first);
    return v;
}

static bool has_earlier_share(visit v, int32_t step) {
    return v.summed && step > v.route.first;
}

static int64_t own_rows(const rc_rank *rank) {
    return rank->plan->layout.shards[rank->index].rows;
}

static void *k_at(const rc_rank *rank, int32_t step) {
    return step == 0 ? rank->tensors.data[RC_K] : rank->k[step % 2];
}

static void *v_at(const rc_rank *rank, int32_t step) {
    return step == 0 ? rank->tensors.data[RC_V] : rank->v[step % 2];
}

static void *sums_at(const rc_rank *rank, int32_t step) {
    return step == 0 ? rank->own_sums : rank->passing[step % 2];
}

/* Whether each element of the rank's dk and dv comes from one tile of one block. */
static bool own_keys_need_no_sums(const rc_rank *rank) {
    const rc_case *c = &rank->plan->c;
    const rc_tiling tiling = rank->device->tiling(rank->device, c, rank->plan->listed);
    if (!tiling.rounds_keys || visit_at(rank, 0).route.last > 0)
        return false;
    int64_t rows = rank->plan->layout.key_shards[rank->index].rows;
    int64_t tiles = rc_ceil_div(rows, tiling.keys), heads = 0;
    for (int64_t b = 0; b < rank->schedule.count && rank->schedule.blocks[b].step == 0; b++) {
        const rc_scheduled_block *block = &rank->schedule.blocks[b];
        if (block->keys.tile_count < tiles)
            return false;
        heads += block->heads.hi - block->heads.lo;
    }
    return heads == c->kv_heads;
}

static rc_status allocate_workspace(rc_rank *rank, rc_error *err) {
    const rc_case *c = &rank->plan->c;
    size_t per_row = own_rows(rank) * c->heads * rc_dtype_size(rc_dtype_wide(c->dtype));
    visit own = visit_at(rank, 0);
    visit keys[2] = {0};
    size_t passing[2] = {0}, arriving = 0;
    for (int32_t step = 1; step < rank->plan->steps; step++) {
        visit v = visit_at(rank, step);
        if (v.present && v.k_bytes > keys[step % 2].k_bytes)
            keys[step % 2] = v;
        if (v.summed && v.sum_bytes > passing[step % 2])
            passing[step % 2] = v.sum_bytes;
        if (has_earlier_share(v, step) && v.sum_bytes > arriving)
            arriving = v.sum_bytes;
    }
    const rc_tensors dense = c->row_stride > 0
                                 ? rc_tensors_of_rank(&rank->plan->layout, rank->index, c->dtype)
                                 : (rc_tensors){0};
    const struct {
        void **memory;
        size_t bytes;
    } buffers[] = {
        {&rank->packed[RC_Q], rc_tensor_bytes(c, &dense, RC_Q)},
        {&rank->packed[RC_K], rc_tensor_bytes(c, &dense, RC_K)},
        {&rank->packed[RC_V], rc_tensor_bytes(c, &dense, RC_V)},
        {&rank->k[0], keys[0].k_bytes},
        {&rank->k[1], keys[1].k_bytes},
        {&rank->v[0], keys[0].v_bytes},
        {&rank->v[1], keys[1].v_bytes},
        {&rank->query_sum, per_row * rc_max(c->head_dim, rc_case_v_head_dim(c))},
        {&rank->sink_lse, c->sinks ? per_row : 0},
        {&rank->delta, per_row},
        {&rank->own_sums, own_keys_need_no_sums(rank) ? 0 : own.sum_bytes},
        {&rank->passing[0], passing[0]},
        {&rank->passing[1], passing[1]},
        {&rank->arriving, arriving},
        {&rank->returned, own.route.last > 0 ? own.sum_bytes : 0},
    };
    for (int i = 0; i < RC_COUNT(buffers); i++)
        if (buffers[i].bytes > 0)
            RC_TRY(rank->device->alloc(rank->device, buffers[i].bytes, buffers[i].memory, err));
    return RC_OK;
}

rc_status rc_rank_make(const rc_plan *plan, int32_t index, rc_device *device, rc_pool *pool,
                       rc_rank *rank, rc_error *err) {
    *rank = (rc_rank){.plan = plan, .index = index, .device = device};
    RC_TRY(rc_schedule_make(plan, index, device, pool, &rank->schedule, err));
    return allocate_workspace(rank, err);
}

void rc_rank_set_tensors(rc_rank *rank, const rc_tensors *tensors) {
    rank->tensors = *tensors;
    for (rc_tensor t = RC_Q; rank->plan->c.row_stride > 0 && t < RC_DOUT; t++) {
        rank->views[t] = tensors->data[t];
        rank->tensors.data[t] = rank->packed[t];
    }
}

int rc_rank_messages(const rc_rank *rank, rc_pass pass, int32_t step, rc_message *messages) {
    int32_t self = rank->index, ranks = (int32_t)rank->plan->c.ranks;
    int32_t next = (self + 1) % ranks, previous = (self + ranks - 1) % ranks;
    visit held = visit_at(rank, step), coming = visit_at(rank, step + 1);
    int count = 0;
    if (step < held.route.last) {
        messages[count++] = (rc_message){true, self, next, k_at(rank, step), held.k_bytes};
        messages[count++] = (rc_message){true, self, next, v_at(rank, step), held.v_bytes};
    }
    if (coming.present) {
        messages[count++] =
            (rc_message){false, self, previous, k_at(rank, step + 1), coming.k_bytes};
        messages[count++] =
            (rc_message){false, self, previous, v_at(rank, step + 1), coming.v_bytes};
    }
    if (pass == RC_FORWARD || step < 2)
        return count;

    visit done = visit_at(rank, step - 1), own = visit_at(rank, 0);
    if (done.summed) {
        int32_t to = step - 1 == done.route.last ? done.owner : next;
        messages[count++] = (rc_message){true, self, to, sums_at(rank, step - 1), done.sum_bytes};
    }
    if (has_earlier_share(held, step))
        messages[count++] = (rc_message){false, self, previous, rank->arriving, held.sum_bytes};
    if (step - 1 == own.route.last) {
        int32_t from = (self + own.route.last) % ranks;
        messages[count++] = (rc_message){false, self, from, rank->returned, own.sum_bytes};
    }
    return count;
}

/* The parts of a block that are the same at every step. */
static rc_block query_block(const rc_rank *rank) {
    const rc_case *c = &rank->plan->c;
    void *const *data = rank->tensors.data;
    return (rc_block){
        .dtype = c->dtype,
        .heads = (int32_t)c->heads,
        .kv_heads = (int32_t)c->kv_heads,
        .head_dim = (int32_t)c->head_dim,
        .v_head_dim = (int32_t)rc_case_v_head_dim(c),
        .active_heads = {0, (int32_t)c->heads},
        .scale = c->scale,
        .softcap = c->softcap,
        .queries.rows = own_rows(rank),
        .q = data[RC_Q],
        .out = data[RC_OUT],
        .out_sum = rank->query_sum,
        .lse = data[RC_LSE],
        .dout = data[RC_DOUT],
        .delta = rank->delta,
        .dq_sum = rank->query_sum,
    };
}

static rc_status pack_views(const rc_rank *rank, rc_error *err) {
    const rc_case *c = &rank->plan->c;
    size_t size = rc_dtype_size(c->dtype);
    for (rc_tensor t = RC_Q; t < RC_DOUT; t++) {
        size_t row_bytes = rc_tensor_heads(c, t) * rc_tensor_channels(c, t) * size;
        const rc_row_copy copy = {.to = rank->packed[t],
                                  .from = rank->views[t],
                                  .to_stride = row_bytes,
                                  .from_stride = c->row_stride * size,
                                  .row_bytes = row_bytes,
                                  .rows = rc_tensor_rows(&rank->tensors, t)};
        if (copy.rows > 0)
            RC_TRY(rank->device->copy_rows(rank->device, &copy, err));
    }
    return RC_OK;
}

static rc_status start_from_sinks(const rc_rank *rank, rc_error *err) {
    const rc_case *c = &rank->plan->c;
    size_t lse_bytes = rc_tensor_bytes(c, &rank->tensors, RC_LSE);
    RC_TRY(
        rank->device->zero(rank->device, rank->query_sum, lse_bytes * rc_case_v_head_dim(c), err));
    return rank->device->copy(rank->device, rank->tensors.data[RC_LSE], rank->sink_lse, lse_bytes,
                              RC_WITHIN_DEVICE, err);
}

rc_status rc_rank_begin(rc_rank *rank, rc_pass pass, rc_error *err) {
    rank->next_block = 0;
    if (rank->plan->c.row_stride > 0)
        RC_TRY(pack_views(rank, err));
    if (own_rows(rank) == 0)
        return RC_OK;
    if (pass == RC_FORWARD)
        return rank->sink_lse ? start_from_sinks(rank, err) : RC_OK;
    rc_block block = query_block(rank);
    return rank->device->begin_backward(rank->device, &block, err);
}

rc_status rc_rank_compute(rc_rank *rank, rc_pass pass, int32_t step, rc_error *err) {
    rc_device *device = rank->device;
    visit held = visit_at(rank, step);
    rc_block block = query_block(rank);
    block.k = k_at(rank, step);
    block.v = v_at(rank, step);
    if (pass == RC_BACKWARD && step == 0 && !rank->own_sums) {
        block.dk = rank->tensors.data[RC_DK];
        block.dv = rank->tensors.data[RC_DV];
    } else if (pass == RC_BACKWARD && held.summed) {
        block.dk_sum = sums_at(rank, step);
        block.dv_sum = (char *)block.dk_sum + held.dk_bytes;
        RC_TRY(device->zero(device, block.dk_sum, held.sum_bytes, err));
    }
    for (; rank->next_block < rank->schedule.count; rank->next_block++) {
        const rc_scheduled_block *scheduled = &rank->schedule.blocks[rank->next_block];
        if (scheduled->step != step)
            break;
        block.active_heads = scheduled->heads;
        block.queries = scheduled->queries;
        block.keys = scheduled->keys;
        if (pass == RC_FORWARD)
            RC_TRY(device->forward(device, &block, err));
        else if (block.keys.tile_count > 0)
            RC_TRY(device->backward(device, &block, err));
    }
    return RC_OK;
}

rc_status rc_rank_absorb(const rc_rank *rank, int32_t step, rc_error *err) {
    visit held = visit_at(rank, step);
    if (!has_earlier_share(held, step))
        return RC_OK;
    void *sums = sums_at(rank, step);
    rc_addition addition = {sums, rc_dtype_wide(rank->plan->c.dtype), sums, rank->arriving,
                            held.k_elements + held.v_elements};
    return rank->device->add(rank->device, &addition, err);
}

rc_status rc_rank_round_gradients(const rc_rank *rank, rc_error *err) {
    const rc_case *c = &rank->plan->c;
    visit own = visit_at(rank, 0);
    void *const *data = rank->tensors.data;
    rc_addition dq = {data[RC_DQ], c->dtype, rank->query_sum, NULL,
                      own_rows(rank) * c->heads * c->head_dim};
    if (dq.count > 0)
        RC_TRY(rank->device->add(rank->device, &dq, err));
    if (!rank->own_sums)
        return RC_OK;
    const char *own_dk = rank->own_sums, *returned_dk = rank->returned;
    const char *returned_dv = returned_dk ? returned_dk + own.dk_bytes : NULL;
    rc_addition dk = {data[RC_DK], c->dtype, own_dk, returned_dk, own.k_elements};
    rc_addition dv = {data[RC_DV], c->dtype, own_dk + own.dk_bytes, returned_dv, own.v_elements};
    RC_TRY(rank->device->add(rank->device, &dk, err));
    return rank->device->add(rank->device, &dv, err);
}
