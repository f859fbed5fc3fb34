#include "conformance/faults/planted.h"

#include "conformance/faults/masks.h"
#include "conformance/faults/merges.h"
#include "conformance/faults/pair.h"
#include "conformance/faults/sharding.h"
#include "conformance/faults/simulated/ring.h"
#include "reference/cpu/backend.h"

#define DROPPED(hit)                                                                               \
    "{}", rc_fault_pair, .context = &(const rc_pair) {                                             \
        2500, 17, 1, -1, hit                                                                       \
    }
#define ADDED(hit)                                                                                 \
    "{}", rc_fault_pair, .context = &(const rc_pair) {                                             \
        2500, 2900, 1, 1, hit                                                                      \
    }
#define STEPWISE(...)                                                                              \
    rc_fault_stepwise, .context = &(const rc_stepwise) {                                           \
        __VA_ARGS__                                                                                \
    }

/* A fault in a kernel like FlashAttention-2's. By default each of 4 ranks has 4 tiles of 64. */
#define SHORT(keys) "{\"lengths\": [1024]" keys "}"
#define DECODING(keys)                                                                             \
    "{\"lengths\": [1], \"heads\": 1, \"layout\": \"striped\", \"uneven\": \"split\", " keys "}"
#define SIMULATED(...)                                                                             \
    rc_simulated_ring, .context = &(const rc_simulation) {                                         \
        __VA_ARGS__                                                                                \
    }
#define KERNEL(...) SIMULATED({RC_FLASH_STYLE}, {.quantity = __VA_ARGS__})
#define ONE_TILE .ranks = {1, 2}, .rows = {128, 192}
#define ONE_BLOCK ONE_TILE, .steps = {1, 2}, .key_rows = {64, 128}
#define ONE_PAIR                                                                                   \
    .ranks = {1, 2}, .rows = {200, 201}, .steps = {1, 2}, .key_rows = {17, 18}, .heads = {1, 2}
#define ONE_KEY .ranks = {1, 2}, .steps = {1, 2}, .key_rows = {17, 18}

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
    {"window-per-block", "{\"window\": [255, 0]}", RC_AT_PLAN(rc_window_by_rows)},
    {"s2-cut-off-by-one", "{\"s2_group\": 1024}", RC_AT_PLAN(rc_s2_cut_late)},
    {"document-leak", "{\"lengths\": [1496, 1504]}", RC_AT_PLAN(rc_start_one_early)},
    {"padding-leak", "{\"lengths\": [2999], \"causal\": false}", RC_AT_PLAN(rc_padding_as_real)},
    {"other-layout", "{}", rc_fault_other_case, .context = "{\"layout\": \"striped\"}"},
    {"scale-ignored", "{\"scale\": 0.1}", rc_fault_other_case, .context = "{\"scale\": 0.125}"},
    {"scale-1-percent-high", "{}", rc_fault_other_case, .context = "{\"scale\": 0.12625}"},
    {"kv-heads-by-modulo", "{\"heads\": 4, \"kv_heads\": 2}", STEPWISE(.kv_heads_by_modulo = true)},
    {"lse-in-base-2", "{}", RC_AT_MERGE(rc_lse_in_base_2)},
    {"lse-in-bf16", "{}", RC_AT_MERGE(rc_lse_in_bf16)},
    {"lse-in-fp16", "{}", RC_AT_MERGE(rc_lse_in_fp16)},
    {"merge-overflows-on-a-gap", "{}", RC_AT_MERGE(rc_merge_by_difference)},
    {"merge-overflows-on-2-ranks", "{\"ranks\": 2, \"layout\": \"contiguous\"}",
     RC_AT_MERGE(rc_merge_by_difference)},
    {"merge-overflows-on-size", "{}", RC_AT_MERGE(rc_merge_by_sum)},
    {"delta-per-block", "{}", STEPWISE(.delta_per_block = true)},
    {"dk-2-percent-high", "{}", .damage = rc_raise_dk},
    {"dq-2-percent-high-on-1-rank", "{\"ranks\": 8}", .damage = rc_raise_dq_on_rank_1},
    {"dv-one-rank-late", "{}", .damage = rc_skip_last_hop},
    {"fp16-through-bf16", "{\"dtype\": \"fp16\"}", .damage = rc_round_dq_through_bf16},
    {"junk-in-padding", "{\"lengths\": [2999]}", .damage = rc_dirty_padding},
    {"one-nan", "{}", .damage = rc_leave_a_nan},
    {"wrong-shape", "{}", .damage = rc_lose_a_row},
    {"zero-slot", DECODING("\"kv_lengths\": 1024"), KERNEL(RC_AT_ZERO_SLOT), .forward_only = true},
    {"score-left-0", SHORT(""), KERNEL(RC_AT_SCORES, RC_SET_TO, 0, ONE_PAIR)},
    {"low-lse-taken-for-empty", SHORT(""), KERNEL(RC_AT_LSE, RC_BELOW_IS_INFINITE, -100)},
    {"ds-in-fp16", SHORT(", \"causal\": false"), KERNEL(RC_AT_DS, RC_ROUNDED_TO, RC_FP16)},
    {"v-in-fp16", SHORT(""), KERNEL(RC_AT_V, RC_ROUNDED_TO, RC_FP16)},
    {"k-in-fp16", SHORT(""), KERNEL(RC_AT_K, RC_ROUNDED_TO, RC_FP16)},
    {"dout-in-fp16", SHORT(""), KERNEL(RC_AT_DOUT, RC_ROUNDED_TO, RC_FP16)},
    {"dk-travels-in-fp16", SHORT(""), KERNEL(RC_AT_BLOCK_DK, RC_ROUNDED_TO, RC_FP16)},
    {"saved-lse-in-fp16", SHORT(""), KERNEL(RC_AT_LSE, RC_ROUNDED_TO, RC_FP16)},
    {"delta-in-fp16", SHORT(""), KERNEL(RC_AT_DELTA, RC_ROUNDED_TO, RC_FP16)},
    {"partials-in-bf16", SHORT(", \"dtype\": \"fp16\", \"ranks\": 8"),
     KERNEL(RC_AT_BLOCK_OUT, RC_ROUNDED_TO, RC_BF16)},
    {"maximum-of-masked-scores", SHORT(""), KERNEL(RC_AT_MAXIMUM_UNMASKED)},
    {"maximum-starts-at-0", SHORT(""), KERNEL(RC_AT_MAXIMUM, RC_AT_LEAST, 0)},
    {"maximum-of-first-tile", SHORT(""),
     KERNEL(RC_AT_MAXIMUM, RC_SET_TO, -1e30, .key_rows = {64, 256})},
    {"small-weights-dropped", SHORT(""), KERNEL(RC_AT_P, RC_BELOW_IS_0, 1e-3, RC_IN_FORWARD)},
    {"backward-drops-small-weights", SHORT(""),
     KERNEL(RC_AT_P, RC_BELOW_IS_0, 1e-5, RC_IN_BACKWARD)},
    {"small-ds-dropped", SHORT(""), KERNEL(RC_AT_DS, RC_BELOW_IS_0, 1e-7)},
    {"scores-clamped", SHORT(""), KERNEL(RC_AT_SCORES, RC_AT_LEAST, -80)},
    {"mask-by-product", SHORT(""), KERNEL(RC_AT_MASK_BY_PRODUCT)},
    {"cap-after-mask", SHORT(", \"softcap\": 50"), KERNEL(RC_AT_CAP_AFTER_MASK)},
    {"cap-before-scale", SHORT(", \"softcap\": 50"), KERNEL(RC_AT_CAP_BEFORE_SCALE)},
    {"ring-skipped", SHORT(", \"ranks\": 2, \"layout\": \"contiguous\""),
     KERNEL(RC_AT_MASK, RC_SET_TO, 0, .steps = {1, 2})},
    {"block-skipped", SHORT(""), KERNEL(RC_AT_MASK, RC_SET_TO, 0, ONE_BLOCK)},
    {"stale-k-row", SHORT(""), KERNEL(RC_AT_K, RC_ROWS_AWAY, -1, ONE_KEY)},
    {"stale-k-tile", SHORT(""), KERNEL(RC_AT_K, RC_ROWS_AWAY, -64, ONE_BLOCK)},
    {"stale-k-tile-in-dq", SHORT(""), KERNEL(RC_AT_K, RC_ROWS_AWAY, -64, RC_IN_DQ, ONE_BLOCK)},
    {"stale-v-tile", SHORT(""), KERNEL(RC_AT_V, RC_ROWS_AWAY, -64, ONE_BLOCK)},
    {"stale-q-tile-in-dk", SHORT(""), KERNEL(RC_AT_Q, RC_ROWS_AWAY, -64, RC_IN_DK_DV, ONE_TILE)},
    {"stale-dout-row-in-dk", SHORT(""),
     KERNEL(RC_AT_DOUT, RC_ROWS_AWAY, -1, RC_IN_DK_DV, .ranks = {1, 2}, .rows = {200, 201})},
    {"k-of-last-step", SHORT(""),
     KERNEL(RC_AT_K, RC_RANKS_AWAY, 1, .steps = {3, 4}, .key_rows = {0, 64})},
    {"k-channels-lost", SHORT(""), KERNEL(RC_AT_K, RC_SET_TO, 0, .channels = {56, 64})},
    {"v-channels-of-next-head", SHORT(""), KERNEL(RC_AT_V, RC_HEADS_AWAY, 1, .channels = {48, 64})},
    {"out-not-rescaled", SHORT(""), KERNEL(RC_AT_OUT_RESCALING, RC_SET_TO, 1, ONE_TILE)},
    {"total-not-rescaled", SHORT(""), KERNEL(RC_AT_TOTAL_RESCALING, RC_SET_TO, 1)},
    {"small-rescalings-dropped", SHORT(""), KERNEL(RC_AT_TOTAL_RESCALING, RC_BELOW_IS_0, 1e-3)},
    {"tile-left-out-of-total", SHORT(""), KERNEL(RC_AT_TILE_TOTAL, RC_SET_TO, 0, ONE_BLOCK)},
    {"total-plus-1", SHORT(""), KERNEL(RC_AT_TOTAL, RC_PLUS, 1)},
    {"tile-scale-2-percent-high", SHORT(""), KERNEL(RC_AT_PRODUCTS, RC_TIMES, 1.02, ONE_TILE)},
    {"tile-dq-2-percent-high", SHORT(""), KERNEL(RC_AT_BLOCK_DQ, RC_TIMES, 1.02, ONE_TILE)},
    {"lse-of-next-row", SHORT(""), KERNEL(RC_AT_LSE, RC_ROWS_AWAY, 1, ONE_TILE)},
    {"lse-of-next-row-in-dk", SHORT(""),
     KERNEL(RC_AT_LSE, RC_ROWS_AWAY, 1, RC_IN_DK_DV, .ranks = {1, 2}, .rows = {200, 201})},
    {"lse-of-next-head", SHORT(""), KERNEL(RC_AT_LSE, RC_HEADS_AWAY, 1)},
    {"delta-of-next-row", SHORT(""), KERNEL(RC_AT_DELTA, RC_ROWS_AWAY, 1, ONE_TILE)},
    {"delta-of-next-row-in-dk", SHORT(""),
     KERNEL(RC_AT_DELTA, RC_ROWS_AWAY, 1, RC_IN_DK_DV, ONE_TILE)},
    {"delta-of-half-the-channels", SHORT(""),
     KERNEL(RC_AT_OUT, RC_SET_TO, 0, .channels = {32, 64})},
    {"delta-left-out-at-a-step", SHORT(""), KERNEL(RC_AT_DELTA, RC_SET_TO, 0, .steps = {2, 3})},
    {"lse-of-last-call", SHORT(""), KERNEL(RC_AT_LSE, RC_OF_LAST_CALL, .ranks = {2, 3})},
    {"k-of-last-call", SHORT(""),
     KERNEL(RC_AT_K, RC_OF_LAST_CALL, .steps = {1, 2}, .key_rows = {0, 64})},
    {"sums-not-cleared", SHORT(""), KERNEL(RC_AT_SUMS_NOT_CLEARED, .ranks = {3, 4})},
    {"causal-edge-off-by-2", "{\"lengths\": [1022], \"kv_lengths\": 1023}", rc_fault_other_case,
     .context = "{\"causal\": false, \"window\": [-1, 2]}", .forward_only = true},
    {"scores-in-bf16", SHORT(""), SIMULATED(.style = {RC_FLASH_STYLE, .scores = RC_SCORES_INPUT})},
    {"tf32-products", SHORT(", \"dtype\": \"fp32\""),
     SIMULATED(.style = {RC_FLASH_STYLE, .scores = RC_SCORES_TF32})},
    {0},
};

rc_status rc_planted_case(const rc_planted *fault, rc_pool *pool, rc_case *c, rc_error *err) {
    return rc_fault_case_with(json_pack("{s[i] si}", "lengths", 3000, "heads", 2), fault->keys,
                              pool, c, err);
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
    rc_trials trials = {.rules = {.forward_only = fault->forward_only,
                                  .narrow_sums = true,
                                  .narrow_scaling = true}};
    rc_trials_run(&trials, c, &implementation, result);
    rc_trials_free(&trials);
}
