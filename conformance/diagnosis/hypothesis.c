#include "conformance/diagnosis/hypothesis.h"

#include "conformance/inputs/inputs.h"
#include "reference/base/vector.h"

#include <math.h>
#include <string.h>

typedef struct {
    const rc_hypothesis *h;
    const rc_evidence *e;
    int64_t dim, v_dim;
    double padding[RC_OUT][RC_MAX_HEAD_DIM];
} setting;

rc_hypothesis rc_hypothesis_right(const rc_evidence *e) {
    return (rc_hypothesis){.sees = rc_hypothesis_sees,
                           .mask = e->mask,
                           .believed = e->layout,
                           .scale = e->c->scale,
                           .softcap = e->c->softcap,
                           .sinks = e->c->sinks,
                           .q_factor = 1,
                           .score_type = RC_FP64,
                           .merge_power = 1,
                           .lse_factor = 1,
                           .lse_type = RC_FP64,
                           .factor = 1};
}

bool rc_hypothesis_sees(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    int64_t i = rc_hypothesis_query(h, query);
    int64_t j = rc_hypothesis_key(h, key);
    return i != RC_PADDING && j != RC_PADDING && rc_mask_sees(h->mask, head, i, j);
}

/* Only inputs may be padding. */
static const double *at(const setting *o, rc_tensor tensor, rc_row where, int64_t head) {
    int64_t token = rc_tensor_shard(o->e->layout, tensor, where.rank)->token[where.row];
    return tensor < RC_OUT && token == RC_PADDING
               ? o->padding[tensor]
               : rc_tensor_at(o->e->c, &o->e->truth->exact, tensor, token, head);
}

static void round_values(rc_rounding rounding, double *values, int64_t count) {
    if (rounding < RC_TF32_ROUNDED)
        rc_dtype_round(RC_BF16 + (rounding - RC_TO_BF16), values, count);
    for (int64_t i = 0; rounding >= RC_TF32_ROUNDED && i < count; i++)
        values[i] = rc_tf32_rounded(values[i], rounding == RC_TF32_TRUNCATED);
}

/* An input as the products take it. It may be written to `room`. */
static const double *operand(const setting *o, rc_tensor tensor, rc_row where, int64_t head,
                             double *room) {
    const double *row = at(o, tensor, where, head);
    if (o->h->operands[tensor] == RC_UNROUNDED)
        return row;
    int64_t channels = rc_tensor_channels(o->e->c, tensor);
    double factor = tensor == RC_Q && o->h->q_factor != 0 ? o->h->q_factor : 1;
    for (int64_t i = 0; i < channels; i++)
        room[i] = row[i] * factor;
    round_values(o->h->operands[tensor], room, channels);
    for (int64_t i = 0; i < channels; i++)
        room[i] /= factor;
    return room;
}

static int64_t kv_head_of(const rc_case *c, rc_head_map map, int64_t head) {
    int64_t right = head / (c->heads / c->kv_heads);
    return map == RC_HEADS_BY_MODULO ? head % c->kv_heads
           : map == RC_HEADS_FIRST   ? 0
           : map == RC_HEADS_NEXT    ? (right + 1) % c->kv_heads
                                     : right;
}

/* log(exp(a) + exp(b)), where b is finite. */
static double log_add(double a, double b) {
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static double score_of(const setting *o, const double *q, const double *k, double *cap_derivative) {
    double score = rc_vector_dot(q, k, o->dim), cap = o->h->softcap;
    score =
        o->h->scale * (o->h->rounds_product ? rc_dtype_rounded(o->h->score_type, score) : score);
    score = o->h->score_type == RC_FP64 ? score : rc_dtype_rounded(o->h->score_type, score);
    double t = cap > 0 ? tanh(score / cap) : 0;
    *cap_derivative = o->h->flat_softcap ? 1 : 1 - t * t;
    return cap > 0 ? cap * t : score;
}

/* Whose k and v a query is given for those of `rank`. */
static int64_t rank_read(const setting *o, rc_row query, int64_t rank) {
    const rc_stale_step stale = o->h->stale;
    int64_t ranks = o->e->layout->ranks;
    if (stale.step == RC_ALL)
        return query.rank;
    return (query.rank - rank + ranks) % ranks == stale.step ? (rank + stale.lag) % ranks : rank;
}

static void attend(const setting *o, rc_row query, int64_t head, int64_t rank, bool for_dq,
                   rc_hypothesis_block *b) {
    int64_t kv_head = kv_head_of(o->e->c, o->h->head_map, head), source = rank_read(o, query, rank);
    double room[RC_OUT][RC_MAX_HEAD_DIM];
    const double *q = operand(o, RC_Q, query, head, room[RC_Q]),
                 *dout = operand(o, RC_DOUT, query, head, room[RC_DOUT]);
    double top = -INFINITY, total = 0, cap_derivative;
    *b = (rc_hypothesis_block){0};
    for (rc_row key = {rank, 0}; key.row < o->e->layout->key_shards[rank].rows; key.row++) {
        if (!o->h->sees(o->h, head, query, key))
            continue;
        const rc_row read = {source, key.row};
        const double *k = operand(o, RC_K, read, kv_head, room[RC_K]),
                     *v = operand(o, RC_V, read, kv_head, room[RC_V]);
        double score = score_of(o, q, k, &cap_derivative), less = exp(-fabs(score - top));
        double earlier = score > top ? total * less : total, own = score > top ? 1 : less;
        top = fmax(top, score);
        total = earlier + own;
        rc_vector_blend(b->out, earlier / total, own / total, v, o->v_dim);
        if (for_dq) {
            rc_vector_blend(b->mean_k, earlier / total, own / total * cap_derivative, k, o->dim);
            rc_vector_blend(b->mean_dp_k, earlier / total,
                            own / total * cap_derivative * rc_vector_dot(dout, v, o->v_dim), k,
                            o->dim);
        }
    }
    b->lse = top + log(total);
}

static double zero_keys_in(const setting *o, const rc_hypothesis_block *blocks) {
    const rc_zero_keys *zero = &o->h->zero_keys;
    int64_t count = zero->in_all;
    for (int64_t rank = 0; rank < o->e->layout->ranks; rank++) {
        int64_t rows = o->e->layout->key_shards[rank].rows;
        if (blocks[rank].lse != -INFINITY || zero->in_empty_blocks)
            count +=
                zero->in_each_block + (zero->tile > 0 ? rc_round_up(rows, zero->tile) - rows : 0);
    }
    return (double)count;
}

/* Returns lse. */
static double merge(const setting *o, int64_t head, const rc_hypothesis_block *blocks,
                    double *out) {
    double lse = o->h->sinks > 0
                     ? rc_tensor_doubles(&o->e->truth->exact, RC_SINKS)[head] + log(o->h->sinks)
                     : -INFINITY;
    double zero_keys = zero_keys_in(o, blocks);
    lse = zero_keys > 0 ? log_add(lse, log(zero_keys)) : lse;
    for (const rc_hypothesis_block *b = blocks; b < blocks + o->e->layout->ranks; b++) {
        if (b->lse == -INFINITY)
            continue;
        double own = b->lse * o->h->merge_power, both = log_add(lse, own);
        rc_vector_blend(out, exp(lse - both), exp(own - both), b->out, o->v_dim);
        lse = both;
    }
    return lse;
}

/* Moves a query to the row and head that are read for it. For padding, it stays. */
static void misread(const setting *o, rc_misread by, rc_row *query, int64_t *head) {
    const rc_shard *shard = &o->e->layout->shards[query->rank];
    int64_t row = (query->row + by.rows + shard->rows) % shard->rows;
    query->row = shard->token[row] == RC_PADDING ? query->row : row;
    *head = (*head + by.heads + o->e->c->heads) % o->e->c->heads;
}

static double lse_as_read(const setting *o, rc_row query, int64_t head) {
    misread(o, o->h->lse_from, &query, &head);
    return rc_dtype_rounded(o->h->lse_type, *at(o, RC_LSE, query, head) * o->h->lse_factor);
}

static double delta_as_read(const setting *o, rc_row query, int64_t head) {
    double room[RC_MAX_HEAD_DIM];
    misread(o, o->h->delta_from, &query, &head);
    return rc_vector_dot(operand(o, RC_DOUT, query, head, room), at(o, RC_OUT, query, head),
                         o->v_dim);
}

static void sum_dq(const setting *o, rc_row query, int64_t head, const rc_hypothesis_block *blocks,
                   double *dq) {
    rc_saved saved = o->h->saved;
    const double *dout = at(o, RC_DOUT, query, head);
    double faulty_out[RC_MAX_HEAD_DIM] = {0}, faulty_lse = merge(o, head, blocks, faulty_out);
    bool faulty = saved == RC_FROM_FAULTY_FORWARD;
    double lse = faulty ? faulty_lse : lse_as_read(o, query, head);
    double whole_delta =
        faulty ? rc_vector_dot(dout, faulty_out, o->v_dim) : delta_as_read(o, query, head);
    for (const rc_hypothesis_block *b = blocks; b < blocks + o->e->layout->ranks; b++) {
        if (b->lse == -INFINITY)
            continue;
        bool own_lse = saved == RC_LSE_FROM_BLOCK || saved == RC_BOTH_FROM_BLOCK;
        double weight = own_lse ? 1 : exp(b->lse - lse),
               own_delta = rc_vector_dot(dout, b->out, o->v_dim);
        double delta = saved == RC_DELTA_FROM_BLOCK || saved == RC_BOTH_FROM_BLOCK ? own_delta
                       : saved == RC_DELTA_FROM_BLOCK_TERMS ? weight * own_delta
                       : saved == RC_DELTA_LEFT_OUT         ? 0
                                                            : whole_delta;
        rc_vector_blend(dq, 1, o->h->scale * weight, b->mean_dp_k, o->dim);
        rc_vector_blend(dq, 1, -o->h->scale * weight * delta, b->mean_k, o->dim);
    }
}

static void query_row(const setting *o, rc_tensor tensor, rc_row query, int64_t head,
                      rc_hypothesis_block *blocks, double *row) {
    for (int64_t rank = 0; rank < o->e->layout->ranks; rank++)
        attend(o, query, head, rank, tensor == RC_DQ, &blocks[rank]);
    double unused[RC_MAX_HEAD_DIM] = {0};
    if (tensor == RC_DQ)
        sum_dq(o, query, head, blocks, row);
    else if (tensor == RC_OUT)
        merge(o, head, blocks, row);
    else
        *row = merge(o, head, blocks, unused);
}

/* Adds one query head's share. The forward was right, so that head read the right KV head. */
static void add_to_key_row(const setting *o, rc_tensor tensor, rc_row key, int64_t head,
                           double *row) {
    const rc_layout *layout = o->e->layout;
    int64_t kv_head = kv_head_of(o->e->c, RC_HEADS_GROUPED, head);
    double room[RC_OUT][RC_MAX_HEAD_DIM];
    const double *k = operand(o, RC_K, key, kv_head, room[RC_K]),
                 *v = operand(o, RC_V, key, kv_head, room[RC_V]);
    for (rc_row query = {0, 0}; query.rank < layout->ranks; query.rank++)
        for (query.row = 0; query.row < layout->shards[query.rank].rows; query.row++) {
            int64_t token = layout->shards[query.rank].token[query.row];
            if (token == RC_PADDING || !rc_truth_is_exact(o->e->truth, RC_OUT, token) ||
                !o->h->sees(o->h, head, query, key))
                continue;
            const double *q = operand(o, RC_Q, query, head, room[RC_Q]),
                         *dout = operand(o, RC_DOUT, query, head, room[RC_DOUT]);
            double cap_derivative,
                p = exp(score_of(o, q, k, &cap_derivative) - lse_as_read(o, query, head));
            double delta = delta_as_read(o, query, head);
            if (tensor == RC_DV)
                rc_vector_blend(row, 1, p, dout, o->v_dim);
            else
                rc_vector_blend(row, 1,
                                o->h->scale * p * cap_derivative *
                                    (rc_vector_dot(dout, v, o->v_dim) - delta),
                                q, o->dim);
        }
}

static void true_row(const setting *o, rc_tensor tensor, rc_row where, int64_t head, double *row) {
    const rc_layout *layout = o->e->layout;
    where.rank = (where.rank + o->h->ranks_away) % layout->ranks;
    const rc_shard *shard = rc_tensor_shard(layout, tensor, where.rank);
    if (o->h->halves_swapped)
        where.row = (where.row + shard->rows / 2) % shard->rows;
    if (where.row < shard->rows && shard->token[where.row] != RC_PADDING)
        memcpy(row, at(o, tensor, where, head), rc_tensor_channels(o->e->c, tensor) * sizeof *row);
}

void rc_hypothesis_row(const rc_hypothesis *h, const rc_evidence *e, rc_tensor tensor,
                       const rc_place *place, rc_hypothesis_block *blocks, double *row) {
    setting o = {h, e, e->c->head_dim, rc_case_v_head_dim(e->c), {{0}}};
    int64_t channels = rc_tensor_channels(e->c, tensor);
    for (rc_tensor input = RC_Q; input < RC_ROW_INPUTS_END; input++)
        for (int64_t channel = 0; channel < rc_tensor_channels(e->c, input); channel++)
            o.padding[input][channel] = rc_inputs_padding(e->c, e->truth->kind, input);
    const rc_row where = {place->rank, place->row};
    memset(row, 0, channels * sizeof *row);
    if (!h->sees)
        true_row(&o, tensor, where, place->head, row);
    else if (tensor < RC_DK)
        query_row(&o, tensor, where, place->head, blocks, row);
    else
        for (int64_t head = 0; head < e->c->heads; head++)
            if (kv_head_of(e->c, h->head_map, head) == place->head)
                add_to_key_row(&o, tensor, where, head, row);
    for (int64_t channel = 0; channel < channels; channel++)
        row[channel] *= h->factor;
}
