#include "conformance/faults/planted.h"

#include "conformance/faults/masks.h"
#include "conformance/faults/merges.h"
#include "conformance/faults/pair.h"
#include "conformance/faults/sharding.h"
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
