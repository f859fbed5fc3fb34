#include "conformance/faults/planted.h"

#include "conformance/faults/pair.h"
#include "conformance/files/case_json.h"
#include "reference/cpu/backend.h"

#include <math.h>

static rc_status case_with(json_t *base, const char *keys, rc_pool *pool, rc_case *c,
                           rc_error *err) {
    json_object_update_new(base, json_loads(keys, 0, NULL));
    rc_status status = rc_case_from_json(base, pool, c, err);
    json_decref(base);
    return status;
}

rc_status rc_fault_other_case(const rc_implementation *self, const rc_plan *plan,
                              const rc_tensors *shards, rc_error *err) {
    const rc_implementation ring = rc_implementation_ring(self->backend);
    rc_pool pool = {0};
    rc_case other;
    rc_plan faulty;
    rc_status status = case_with(rc_case_to_json(&plan->c), self->context, &pool, &other, err);
    if (status == RC_OK)
        status = rc_plan_make(&other, &pool, &faulty, err);
    if (status == RC_OK)
        status = ring.run(&ring, &faulty, shards, err);
    rc_pool_free(&pool);
    return status;
}

typedef struct {
    rc_span (*span)(const rc_case *c, int table, int32_t token, rc_span right);
    void (*localise)(const rc_mask_table *, const rc_shard *, const rc_shard *, rc_span *);
} mask_change;

/* At the interval tables. The context is a mask_change, of which either part may be NULL. */
static rc_status run_changed_mask(const rc_implementation *self, const rc_plan *plan,
                                  const rc_tensors *shards, rc_error *err) {
    const mask_change *change = self->context;
    rc_pool pool = {0};
    rc_mask mask;
    rc_status status = rc_mask_make(&plan->c, &pool, &mask, err);
    for (int t = 0; status == RC_OK && change->span && t < mask.count; t++)
        for (int32_t token = 0, tokens = (int32_t)rc_case_tokens(&plan->c); token < tokens; token++)
            mask.tables[t].spans[token] =
                change->span(&plan->c, t, token, mask.tables[t].spans[token]);
    mask.localise = change->localise ? change->localise : mask.localise;
    const rc_implementation other = {.backend = self->backend, .context = &mask};
    if (status == RC_OK)
        status = rc_fault_other_mask(&other, plan, shards, err);
    rc_pool_free(&pool);
    return status;
}

static rc_span cut_s2_late(const rc_case *c, int table, int32_t token, rc_span right) {
    int64_t cut = (token + c->s2_group / 2 - 1) / c->s2_group * c->s2_group - c->s2_group / 2 + 1;
    return table == 0 ? right : (rc_span){(int32_t)rc_max(cut, 0), right.hi};
}

static rc_span start_one_early(const rc_case *c, int table, int32_t token, rc_span right) {
    (void)c, (void)table, (void)token;
    return (rc_span){(int32_t)rc_max(right.lo - 1, 0), right.hi};
}

static void see_every_row(const rc_mask_table *table, const rc_shard *queries, const rc_shard *keys,
                          rc_span *spans) {
    (void)table;
    for (int64_t row = 0; row < queries->rows; row++)
        spans[row] = (rc_span){0, (int32_t)keys->rows};
}

/* For one causal sequence with no padding. The last token's span gives the window's width. */
static void window_by_rows(const rc_mask_table *table, const rc_shard *queries,
                           const rc_shard *keys, rc_span *spans) {
    const rc_span widest = table->spans[queries->token[queries->rows - 1]];
    int64_t seen = 0;
    for (int64_t row = 0; row < queries->rows; row++) {
        while (seen < keys->rows && keys->token[seen] <= queries->token[row])
            seen++;
        spans[row] =
            (rc_span){(int32_t)rc_clamp(row + 1 - (widest.hi - widest.lo), 0, seen), (int32_t)seen};
    }
}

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

static void change_all(const rc_run *run, rc_tensors *shards, int64_t count, rc_tensor tensor,
                       double factor, rc_dtype through) {
    const rc_case *c = run->c;
    for (rc_tensors *shard = shards; shard < shards + count; shard++)
        for (int64_t vector = 0; vector < shard->rows * rc_tensor_heads(c, tensor); vector++) {
            double values[RC_MAX_HEAD_DIM];
            void *stored = rc_tensor_at(c, shard, tensor, 0, vector);
            rc_dtype_convert(values, RC_FP64, stored, c->dtype, c->head_dim);
            for (int64_t channel = 0; channel < c->head_dim; channel++)
                values[channel] *= factor;
            rc_dtype_round(through, values, c->head_dim);
            rc_dtype_convert(stored, c->dtype, values, RC_FP64, c->head_dim);
        }
}

static void raise_dk(const rc_run *run, rc_tensors *shards) {
    change_all(run, shards, run->c->ranks, RC_DK, 1.02, RC_FP64);
}

static void raise_dq_on_rank_1(const rc_run *run, rc_tensors *shards) {
    change_all(run, shards + 1, 1, RC_DQ, 1.02, RC_FP64);
}

static void round_dq_through_bf16(const rc_run *run, rc_tensors *shards) {
    change_all(run, shards, run->c->ranks, RC_DQ, 1, RC_BF16);
}

static void skip_last_hop(const rc_run *run, rc_tensors *shards) {
    void *first = shards[0].data[RC_DV];
    for (int64_t rank = 0; rank < run->c->ranks; rank++)
        shards[rank].data[RC_DV] = rank + 1 < run->c->ranks ? shards[rank + 1].data[RC_DV] : first;
}

static void put(const rc_run *run, const rc_tensors *shard, rc_tensor tensor, int64_t row,
                double value) {
    rc_dtype_convert(rc_tensor_at(run->c, shard, tensor, row, 1), shard->dtype, &value, RC_FP64, 1);
}

/* Zigzag puts the padding at the end of rank 0. */
static void dirty_padding(const rc_run *run, rc_tensors *shards) {
    put(run, &shards[0], RC_DK, shards[0].rows - 1, 1e-3);
}

static void leave_a_nan(const rc_run *run, rc_tensors *shards) {
    put(run, &shards[2], RC_DV, 100, NAN);
}

static void lose_a_row(const rc_run *run, rc_tensors *shards) {
    (void)run;
    shards[3].rows--;
    shards[3].key_rows--;
}

#define DROPPED(hit)                                                                               \
    "{}", rc_fault_pair, .context = &(const rc_pair) {                                             \
        2500, 17, 1, -1, hit                                                                       \
    }
#define ADDED(hit)                                                                                 \
    "{}", rc_fault_pair, .context = &(const rc_pair) {                                             \
        2500, 2900, 1, 1, hit                                                                      \
    }
#define MASK(...)                                                                                  \
    run_changed_mask, .context = &(const mask_change) {                                            \
        __VA_ARGS__                                                                                \
    }
#define STEPWISE(...)                                                                              \
    rc_fault_stepwise, .context = &(const rc_stepwise) {                                           \
        __VA_ARGS__                                                                                \
    }

const rc_planted rc_planted_faults[] = {
    {"pair-dropped", DROPPED(RC_OUT)},
    {"pair-dropped-in-dq", DROPPED(RC_DQ)},
    {"pair-dropped-in-dk", DROPPED(RC_DK)},
    {"pair-dropped-in-dv", DROPPED(RC_DV)},
    {"pair-added", ADDED(RC_OUT)},
    {"pair-added-in-dq", ADDED(RC_DQ)},
    {"pair-added-in-dk", ADDED(RC_DK)},
    {"pair-added-in-dv", ADDED(RC_DV)},
    {"pair-dropped-at-16384", "{\"lengths\": [16384], \"heads\": 1, \"ranks\": 8}", rc_fault_pair,
     &(const rc_pair){16000, 9000, 0, -1, RC_OUT}, .forward_only = true},
    {"window-off-by-one", "{\"window\": [2047, 0]}", rc_fault_other_case,
     .context = "{\"window\": [2046, 0]}"},
    {"window-per-block", "{\"window\": [255, 0]}", MASK(.localise = window_by_rows)},
    {"s2-cut-off-by-one", "{\"s2_group\": 1024}", MASK(.span = cut_s2_late)},
    {"document-leak", "{\"lengths\": [1496, 1504]}", MASK(.span = start_one_early)},
    {"padding-leak", "{\"lengths\": [2999], \"causal\": false}", MASK(.localise = see_every_row)},
    {"other-layout", "{}", rc_fault_other_case, .context = "{\"layout\": \"striped\"}"},
    {"scale-ignored", "{\"scale\": 0.1}", rc_fault_other_case, .context = "{\"scale\": 0.125}"},
    {"scale-1-percent-high", "{}", rc_fault_other_case, .context = "{\"scale\": 0.12625}"},
    {"kv-heads-by-modulo", "{\"heads\": 4, \"kv_heads\": 2}", STEPWISE(.kv_heads_by_modulo = true)},
    {"lse-in-base-2", "{}", STEPWISE(.edit = lse_to_base_2)},
    {"lse-in-bf16", "{}", STEPWISE(.edit = round_lse, .context = &(const rc_dtype){RC_BF16})},
    {"lse-in-fp16", "{}", STEPWISE(.edit = round_lse, .context = &(const rc_dtype){RC_FP16})},
    {"merge-overflows-on-a-gap", "{}", STEPWISE(.merge = merge_by_difference)},
    {"merge-overflows-on-2-ranks", "{\"ranks\": 2, \"layout\": \"contiguous\"}",
     STEPWISE(.merge = merge_by_difference)},
    {"merge-overflows-on-size", "{}", STEPWISE(.merge = merge_by_sum)},
    {"delta-per-block", "{}", STEPWISE(.delta_per_block = true)},
    {"dk-2-percent-high", "{}", .damage = raise_dk},
    {"dq-2-percent-high-on-1-rank", "{\"ranks\": 8}", .damage = raise_dq_on_rank_1},
    {"dv-one-rank-late", "{}", .damage = skip_last_hop},
    {"fp16-through-bf16", "{\"dtype\": \"fp16\"}", .damage = round_dq_through_bf16},
    {"junk-in-padding", "{\"lengths\": [2999]}", .damage = dirty_padding},
    {"one-nan", "{}", .damage = leave_a_nan},
    {"wrong-shape", "{}", .damage = lose_a_row},
    {0},
};

rc_status rc_planted_case(const rc_planted *fault, rc_pool *pool, rc_case *c, rc_error *err) {
    return case_with(json_pack("{s[i] si}", "lengths", 3000, "heads", 2), fault->keys, pool, c,
                     err);
}

static rc_status run_planted(const rc_implementation *self, const rc_plan *plan,
                             const rc_tensors *shards, rc_error *err) {
    const rc_planted *fault = self->context;
    rc_implementation inner = rc_implementation_ring(self->backend);
    inner.context = fault->context;
    return (fault->run ? fault->run : inner.run)(&inner, plan, shards, err);
}

static void amend(const rc_implementation *self, const rc_run *run, rc_tensors *shards) {
    const rc_planted *fault = self->context;
    if (fault->damage)
        fault->damage(run, shards);
    for (int64_t rank = 0; rank < run->c->ranks; rank++)
        shards[rank].data[RC_LSE] = NULL;
}

rc_implementation rc_planted_implementation(const rc_planted *fault) {
    return (rc_implementation){run_planted, &rc_backend_cpu, fault, .amend = amend};
}

void rc_planted_judge(const rc_planted *fault, const rc_case *c, rc_result *result) {
    const rc_implementation implementation = rc_planted_implementation(fault);
    rc_trials trials = {
        .rules = {.forward_only = fault->forward_only, .narrow_sums = true, .narrow_scores = true}};
    rc_trials_run(&trials, c, &implementation, result);
    rc_trials_free(&trials);
}
