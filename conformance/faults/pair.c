#include "conformance/faults/pair.h"

#include <math.h>

typedef struct {
    int64_t query_row, query_vector, key_vector;
    float q[RC_MAX_HEAD_DIM], k[RC_MAX_HEAD_DIM], v[RC_MAX_HEAD_DIM];
    float score;
} operands;

static int64_t row_of(const rc_shard *shard, int64_t token) {
    int64_t row = shard->rows - 1;
    while (row >= 0 && shard->token[row] != token)
        row--;
    return row;
}

static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
    for (int64_t c = 0; c < count; c++)
        sum += a[c] * b[c];
    return sum;
}

/* False if the pair is not in this step's block. */
static bool find_pair(const rc_step *step, operands *o) {
    const rc_pair *pair = step->context;
    const rc_block *b = step->block;
    int64_t key_row = row_of(step->keys, pair->key);
    o->query_row = row_of(step->queries, pair->query);
    if (key_row < 0 || o->query_row < 0 || pair->head < b->active_heads.lo ||
        pair->head >= b->active_heads.hi)
        return false;
    o->query_vector = o->query_row * b->heads + pair->head;
    o->key_vector = key_row * b->kv_heads + pair->head / (b->heads / b->kv_heads);
    rc_block_read(b, b->q, o->query_vector, o->q);
    rc_block_read(b, b->k, o->key_vector, o->k);
    rc_block_read(b, b->v, o->key_vector, o->v);
    o->score = (float)b->scale * dot(o->q, o->k, b->head_dim);
    return true;
}

static void edit(const rc_step *step, int64_t row, int64_t head, rc_partial *own) {
    const rc_pair *pair = step->context;
    operands o;
    if (pair->hit != RC_OUT || step->queries->token[row] != pair->query || head != pair->head ||
        !find_pair(step, &o))
        return;
    float top = fmaxf(own->lse, o.score), kept = expf(own->lse - top);
    float weight = (float)pair->sign * expf(o.score - top);
    for (int64_t c = 0; c < step->block->head_dim; c++)
        own->out[c] = (kept * own->out[c] + weight * o.v[c]) / (kept + weight);
    own->lse = top + logf(kept + weight);
}

static void after_backward(const rc_step *step) {
    const rc_pair *pair = step->context;
    const rc_block *b = step->block;
    operands o;
    if (!find_pair(step, &o))
        return;
    float dout[RC_MAX_HEAD_DIM];
    rc_block_read(b, b->dout, o.query_vector, dout);
    int64_t index = pair->head * b->queries.rows + o.query_row;
    float p = (float)pair->sign * expf(o.score - ((float *)b->lse)[index]);
    float ds = (float)b->scale * p * (dot(dout, o.v, b->head_dim) - ((float *)b->delta)[index]);
    const struct {
        float *sum, weight;
        const float *term;
    } gradients[] = {{(float *)b->dq_sum + o.query_vector * b->head_dim, ds, o.k},
                     {(float *)b->dk_sum + o.key_vector * b->head_dim, ds, o.q},
                     {(float *)b->dv_sum + o.key_vector * b->head_dim, p, dout}};
    for (rc_tensor t = RC_DQ; t < RC_ROW_RESULTS_END; t++)
        for (int64_t c = 0; (pair->hit == RC_OUT || pair->hit == t) && c < b->head_dim; c++)
            gradients[t - RC_DQ].sum[c] +=
                gradients[t - RC_DQ].weight * gradients[t - RC_DQ].term[c];
}

rc_status rc_fault_pair(const rc_implementation *self, const rc_plan *plan,
                        const rc_tensors *shards, rc_error *err) {
    const rc_stepwise fault = {
        .edit = edit, .after_backward = after_backward, .context = self->context};
    const rc_implementation stepwise = {.backend = self->backend, .context = &fault};
    return rc_fault_stepwise(&stepwise, plan, shards, err);
}
