#include "conformance/faults/registry.h"

#include "conformance/faults/limits.h"
#include "conformance/faults/masks.h"
#include "conformance/faults/merges.h"
#include "conformance/faults/pair.h"
#include "conformance/faults/sharding.h"
#include "conformance/faults/simulated/ring.h"
#include "conformance/faults/transfers.h"
#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "conformance/suite/fixtures.h"

#include <string.h>

enum {
    STEPWISE = RC_ONE_HEAD_SIZE | RC_UP_TO_FP32,
    BY_ROWS = RC_ONE_SEQUENCE | RC_OWN_KEYS | RC_UNPADDED | RC_PLAIN_MASK,
};

#define FAILS(...) .verdict = RC_VERDICT_FAIL, .planted = {__VA_ARGS__}
#define HANGS(...) .verdict = RC_VERDICT_HANG, .planted = {__VA_ARGS__}
#define CRASHES(...) .verdict = RC_VERDICT_CRASH, .planted = {__VA_ARGS__}

/* The ring runs the case with these keys replaced. */
#define AS_IF(...) .run = rc_fault_other_case, .context = #__VA_ARGS__

#define WITH(function, type, ...) .run = (function), .context = (&(const type){__VA_ARGS__})
#define BY_STEPS(...) WITH(rc_fault_stepwise, rc_stepwise, __VA_ARGS__)
#define PAIR(...) WITH(rc_fault_pair, rc_pair, __VA_ARGS__)
#define DROPPED(tensor) PAIR(2500, 17, 1, -1, tensor)
#define ADDED(tensor) PAIR(2500, 2900, 1, 1, tensor)

/* In a kernel like FlashAttention-2's. On 1024 tokens, each of 4 ranks has 4 tiles of 64. */
#define SIMULATED(...) WITH(rc_simulated_ring, rc_simulation, __VA_ARGS__)
#define KERNEL(...) SIMULATED({RC_FLASH_STYLE}, {.quantity = __VA_ARGS__})
#define ONE_TILE .ranks = {1, 2}, .rows = {128, 192}
#define ONE_BLOCK ONE_TILE, .steps = {1, 2}, .key_rows = {64, 128}
#define ONE_PAIR                                                                                   \
    .ranks = {1, 2}, .rows = {200, 201}, .steps = {1, 2}, .key_rows = {17, 18}, .heads = {1, 2}
#define ONE_KEY .ranks = {1, 2}, .steps = {1, 2}, .key_rows = {17, 18}

const rc_known_fault rc_known_faults[] = {
    /* From the field. */
    {"floor-local-length", "Each rank counts length / R real rows, rounded down", RC_OWN_KEYS,
     FAILS(RC_AT_PLAN(rc_floor_local_length))},
    {"short-sequence-slice", "Each rank copies its whole first chunk from the unpadded tokens",
     RC_OWN_KEYS | RC_PADDED | RC_PLAIN_ZIGZAG, CRASHES(RC_AT_PLAN(rc_unclamped_first_chunk))},
    {"real-offsets-on-padded-rows", "Each sequence starts at the sum of the real rows before it",
     RC_OWN_KEYS | RC_PADDED | RC_MANY_SEQUENCES, FAILS(RC_AT_PLAN(rc_real_offsets))},
    {"padding-treated-as-real", "The padded length is the number of keys", RC_OWN_KEYS | RC_PADDED,
     FAILS(RC_AT_PLAN(rc_padding_as_real))},

    {"document-boundaries-dropped", "The stream is masked as one sequence",
     RC_OWN_KEYS | RC_MANY_SEQUENCES | RC_UNPADDED, FAILS(RC_AT_PLAN(rc_one_document))},
    {"zigzag-halves-without-causal", "Other ranks' blocks are halved as under a causal mask",
     BY_ROWS | RC_PLAIN_ZIGZAG | RC_NOT_CAUSAL, FAILS(RC_AT_PLAN(rc_zigzag_by_halves))},
    {"striped-diagonal", "In every block, a query sees the key rows up to its own",
     BY_ROWS | RC_CAUSAL, FAILS(RC_AT_PLAN(rc_causal_by_rows))},
    {"window-unshifted", "In every block, the window reaches back from the query's row",
     BY_ROWS | RC_CAUSAL | RC_WINDOWED, FAILS(RC_AT_PLAN(rc_window_by_rows))},
    {"option-dropped", "The kernel has its default scale", RC_OWN_SCALE,
     FAILS(AS_IF({"scale" : null}))},
    {"option-dropped", "The kernel has no softcap", RC_CAPPED, FAILS(AS_IF({"softcap" : null}))},
    {"option-dropped", "The kernel has no window", RC_WINDOWED, FAILS(AS_IF({"window" : null}))},

    {"lse-base-2", "Each block's lse is in base 2", STEPWISE, FAILS(RC_AT_MERGE(rc_lse_in_base_2))},
    {"lse-layout", "An lse of [heads, rows] is read as [rows, heads]", STEPWISE,
     FAILS(RC_AT_MERGE(rc_lse_transposed))},
    {"lse-layout", "An lse of [heads, rows] is read as [sequences, heads, longest]",
     RC_MANY_SEQUENCES, FAILS(.run = rc_fault_padded_lse)},
    {"empty-plus-empty", "Two partials with an lse of -inf go through the usual merge", STEPWISE,
     FAILS(RC_AT_MERGE(rc_empty_merged))},
    {"empty-partial-not-neutral", "A row with no keys in a block has an lse of +inf", STEPWISE,
     FAILS(RC_AT_MERGE(rc_empty_with_plus_infinity))},
    {"empty-partial-not-neutral", "A row with no keys in a block keeps the NaN in its out",
     STEPWISE, FAILS(RC_AT_MERGE(rc_empty_unwritten))},
    {"merge-exp-overflow", "The merge takes exp(block's lse - running lse)", STEPWISE,
     FAILS(RC_AT_MERGE(rc_merge_by_difference))},

    {"stale-kv-in-backward", "Every step of the backward uses the rank's own k and v", RC_PADDED,
     FAILS(.run = rc_fault_stale_keys)},
    {"dk-plus-dv", "dk + dv is returned as dk", RC_ONE_HEAD_SIZE, FAILS(.damage = rc_add_dv_to_dk)},
    {"idle-rows-unwritten", "Gradients start as NaN, and only rows in some pair are written",
     RC_PLAIN_MASK, FAILS(.run = rc_fault_idle_rows_unwritten)},

    {"dq-through-bf16", "dq is rounded to bf16 on its way out", 0,
     FAILS(.damage = rc_round_dq_through_bf16)},
    {"fp64-merged-in-fp32", "out and lse are rounded to fp32 after every step", RC_DOUBLES,
     FAILS(.run = rc_fault_merge_in_fp32)},
    {"sixteen-bit-running-sums", "out, dq, dk and dv are rounded to 16 bits after every step",
     RC_SIXTEEN_BITS, FAILS(.run = rc_fault_narrow_sums), .only_if_wide_sums = true},

    {"receive-sized-like-own-shard", "Each rank expects as many keys as it holds itself", 0,
     HANGS(.run = rc_fault_receive_own_size)},
    {"idle-rank-skips-exchange", "A rank with no tokens neither sends nor receives", 0,
     HANGS(.run = rc_fault_idle_rank_skips)},
    {"read-before-wait", "dk and dv are sent on before the kernel has added to them", 0,
     FAILS(.run = rc_fault_send_before_kernel)},
    {"strided-view-sent-as-dense", "k and v are sent from the start of their views, gaps and all",
     RC_VIEWS, FAILS(.run = rc_fault_send_view_as_dense)},

    {"int32-element-offset", "A row's offset in its view is computed in 32 bits", RC_VIEWS,
     CRASHES(.run = rc_fault_int32_offsets)},
    {"too-many-sequences", "Each sequence takes a place on a short launch axis", 0,
     CRASHES(.run = rc_fault_sequences_on_short_axis)},

    {"s2-roll-sees-future", "The shifted heads are rolled, and masked in that order",
     RC_SHIFTED_GROUPS | RC_WHOLE_GROUPS | RC_OWN_KEYS, FAILS(AS_IF({"s2_wrap" : true}))},
    {"s2-group-must-divide", "The tokens are reshaped into groups of length / 4",
     RC_SHIFTED_GROUPS | RC_ONE_SEQUENCE, CRASHES(RC_AT_PLAN(rc_groups_by_reshaping))},

    {"key-mask-not-reordered", "The mask's keys stay in token order, and k and v are in rank order",
     RC_ONE_SEQUENCE | RC_OWN_KEYS | RC_UNPADDED | RC_SLICED,
     FAILS(RC_AT_PLAN(rc_mask_in_rank_order))},
    {"key-list-in-local-rows", "Each listed key is looked up among the rank's own rows",
     RC_ONE_SEQUENCE | RC_OWN_KEYS | RC_UNPADDED | RC_KEY_LISTS,
     FAILS(RC_AT_PLAN(rc_list_in_own_rows))},

    /* From the field, each a chain of faults. */
    {"halved-zigzag-shards", .script = RC_SCRIPT_ZIGZAG,
     .needs =
         RC_ONE_SEQUENCE | RC_OWN_KEYS | RC_PLAIN_ZIGZAG | RC_UNPADDED | RC_CAUSAL | RC_PLAIN_MASK},
    {"packed-lse-read-as-padded", .script = RC_SCRIPT_LSE,
     .needs = RC_MANY_SEQUENCES | RC_OWN_KEYS},
    {"even-split", .script = RC_SCRIPT_SPLIT,
     .needs = RC_ONE_SEQUENCE | RC_OWN_KEYS | RC_PLAIN_MASK},
    {"s2-mask-rows-out-of-order", .script = RC_SCRIPT_SHIFTED_GROUPS,
     .needs = RC_TWO_SEQUENCES | RC_OWN_KEYS | RC_SHIFTED_GROUPS | RC_CAUSAL},

    /* Ours, at the ring's seams. */
    {"pair-dropped", FAILS(DROPPED(RC_OUT))},
    {"pair-dropped-in-dq", FAILS(DROPPED(RC_DQ))},
    {"pair-dropped-in-dk", FAILS(DROPPED(RC_DK))},
    {"pair-dropped-in-dv", FAILS(DROPPED(RC_DV))},
    {"pair-added", FAILS(ADDED(RC_OUT))},
    {"pair-added-in-dq", FAILS(ADDED(RC_DQ))},
    {"pair-added-in-dk", FAILS(ADDED(RC_DK))},
    {"pair-added-in-dv", FAILS(ADDED(RC_DV))},
    {"pair-dropped-at-16384", FAILS(PAIR(16000, 9000, 0, -1, RC_OUT), .forward_only = true)},
    {"window-off-by-one", FAILS(AS_IF({"window" : [ 2046, 0 ]}))},
    {"s2-cut-off-by-one", FAILS(RC_AT_PLAN(rc_shifted_cut_late))},
    {"document-leak", FAILS(RC_AT_PLAN(rc_start_one_early))},
    {"other-layout", FAILS(AS_IF({"layout" : "striped"}))},
    {"scale-ignored", FAILS(AS_IF({"scale" : 0.125}))},
    {"scale-1-percent-high", FAILS(AS_IF({"scale" : 0.12625}))},
    {"kv-heads-by-modulo", FAILS(BY_STEPS(.kv_heads_by_modulo = true))},
    {"lse-in-bf16", FAILS(RC_AT_MERGE(rc_lse_in_bf16))},
    {"lse-in-fp16", FAILS(RC_AT_MERGE(rc_lse_in_fp16))},
    {"merge-overflows-on-2-ranks", FAILS(RC_AT_MERGE(rc_merge_by_difference))},
    {"merge-overflows-on-size", FAILS(RC_AT_MERGE(rc_merge_by_sum))},
    {"delta-per-block", FAILS(BY_STEPS(.delta_per_block = true))},
    {"dk-2-percent-high", FAILS(.damage = rc_raise_dk)},
    {"dq-2-percent-high-on-1-rank", FAILS(.damage = rc_raise_dq_on_rank_1)},
    {"dv-one-rank-late", FAILS(.damage = rc_skip_last_hop)},
    {"junk-in-padding", FAILS(.damage = rc_dirty_padding)},
    {"one-nan", FAILS(.damage = rc_leave_a_nan)},
    {"wrong-shape", FAILS(.damage = rc_lose_a_row)},

    /* Ours, inside a kernel. */
    {"zero-slot", FAILS(KERNEL(RC_AT_ZERO_SLOT), .forward_only = true)},
    {"score-left-0", FAILS(KERNEL(RC_AT_SCORES, RC_SET_TO, 0, ONE_PAIR))},
    {"low-lse-taken-for-empty", FAILS(KERNEL(RC_AT_LSE, RC_BELOW_IS_INFINITE, -100))},
    {"ds-in-fp16", FAILS(KERNEL(RC_AT_DS, RC_ROUNDED_TO, RC_FP16))},
    {"v-in-fp16", FAILS(KERNEL(RC_AT_V, RC_ROUNDED_TO, RC_FP16))},
    {"k-in-fp16", FAILS(KERNEL(RC_AT_K, RC_ROUNDED_TO, RC_FP16))},
    {"dout-in-fp16", FAILS(KERNEL(RC_AT_DOUT, RC_ROUNDED_TO, RC_FP16))},
    {"dk-travels-in-fp16", FAILS(KERNEL(RC_AT_BLOCK_DK, RC_ROUNDED_TO, RC_FP16))},
    {"saved-lse-in-fp16", FAILS(KERNEL(RC_AT_LSE, RC_ROUNDED_TO, RC_FP16))},
    {"delta-in-fp16", FAILS(KERNEL(RC_AT_DELTA, RC_ROUNDED_TO, RC_FP16))},
    {"partials-in-bf16", FAILS(KERNEL(RC_AT_BLOCK_OUT, RC_ROUNDED_TO, RC_BF16))},
    {"maximum-of-masked-scores", FAILS(KERNEL(RC_AT_MAXIMUM_UNMASKED))},
    {"maximum-starts-at-0", FAILS(KERNEL(RC_AT_MAXIMUM, RC_AT_LEAST, 0))},
    {"maximum-of-first-tile",
     FAILS(KERNEL(RC_AT_MAXIMUM, RC_SET_TO, -1e30, .key_rows = {64, 256}))},
    {"small-weights-dropped", FAILS(KERNEL(RC_AT_P, RC_BELOW_IS_0, 1e-3, RC_IN_FORWARD))},
    {"backward-drops-small-weights", FAILS(KERNEL(RC_AT_P, RC_BELOW_IS_0, 1e-5, RC_IN_BACKWARD))},
    {"small-ds-dropped", FAILS(KERNEL(RC_AT_DS, RC_BELOW_IS_0, 1e-7))},
    {"scores-clamped", FAILS(KERNEL(RC_AT_SCORES, RC_AT_LEAST, -80))},
    {"mask-by-product", FAILS(KERNEL(RC_AT_MASK_BY_PRODUCT))},
    {"cap-after-mask", FAILS(KERNEL(RC_AT_CAP_AFTER_MASK))},
    {"cap-before-scale", FAILS(KERNEL(RC_AT_CAP_BEFORE_SCALE))},
    {"ring-skipped", FAILS(KERNEL(RC_AT_MASK, RC_SET_TO, 0, .steps = {1, 2}))},
    {"block-skipped", FAILS(KERNEL(RC_AT_MASK, RC_SET_TO, 0, ONE_BLOCK))},
    {"stale-k-row", FAILS(KERNEL(RC_AT_K, RC_ROWS_AWAY, -1, ONE_KEY))},
    {"stale-k-tile", FAILS(KERNEL(RC_AT_K, RC_ROWS_AWAY, -64, ONE_BLOCK))},
    {"stale-k-tile-in-dq", FAILS(KERNEL(RC_AT_K, RC_ROWS_AWAY, -64, RC_IN_DQ, ONE_BLOCK))},
    {"stale-v-tile", FAILS(KERNEL(RC_AT_V, RC_ROWS_AWAY, -64, ONE_BLOCK))},
    {"stale-q-tile-in-dk", FAILS(KERNEL(RC_AT_Q, RC_ROWS_AWAY, -64, RC_IN_DK_DV, ONE_TILE))},
    {"stale-dout-row-in-dk",
     FAILS(KERNEL(RC_AT_DOUT, RC_ROWS_AWAY, -1, RC_IN_DK_DV, .ranks = {1, 2}, .rows = {200, 201}))},
    {"k-of-last-step",
     FAILS(KERNEL(RC_AT_K, RC_RANKS_AWAY, 1, .steps = {3, 4}, .key_rows = {0, 64}))},
    {"k-channels-lost", FAILS(KERNEL(RC_AT_K, RC_SET_TO, 0, .channels = {56, 64}))},
    {"v-channels-of-next-head", FAILS(KERNEL(RC_AT_V, RC_HEADS_AWAY, 1, .channels = {48, 64}))},
    {"out-not-rescaled", FAILS(KERNEL(RC_AT_OUT_RESCALING, RC_SET_TO, 1, ONE_TILE))},
    {"total-not-rescaled", FAILS(KERNEL(RC_AT_TOTAL_RESCALING, RC_SET_TO, 1))},
    {"small-rescalings-dropped", FAILS(KERNEL(RC_AT_TOTAL_RESCALING, RC_BELOW_IS_0, 1e-3))},
    {"tile-left-out-of-total", FAILS(KERNEL(RC_AT_TILE_TOTAL, RC_SET_TO, 0, ONE_BLOCK))},
    {"total-plus-1", FAILS(KERNEL(RC_AT_TOTAL, RC_PLUS, 1))},
    {"tile-scale-2-percent-high", FAILS(KERNEL(RC_AT_PRODUCTS, RC_TIMES, 1.02, ONE_TILE))},
    {"tile-dq-2-percent-high", FAILS(KERNEL(RC_AT_BLOCK_DQ, RC_TIMES, 1.02, ONE_TILE))},
    {"lse-of-next-row", FAILS(KERNEL(RC_AT_LSE, RC_ROWS_AWAY, 1, ONE_TILE))},
    {"lse-of-next-row-in-dk",
     FAILS(KERNEL(RC_AT_LSE, RC_ROWS_AWAY, 1, RC_IN_DK_DV, .ranks = {1, 2}, .rows = {200, 201}))},
    {"lse-of-next-head", FAILS(KERNEL(RC_AT_LSE, RC_HEADS_AWAY, 1))},
    {"delta-of-next-row", FAILS(KERNEL(RC_AT_DELTA, RC_ROWS_AWAY, 1, ONE_TILE))},
    {"delta-of-next-row-in-dk", FAILS(KERNEL(RC_AT_DELTA, RC_ROWS_AWAY, 1, RC_IN_DK_DV, ONE_TILE))},
    {"delta-of-half-the-channels", FAILS(KERNEL(RC_AT_OUT, RC_SET_TO, 0, .channels = {32, 64}))},
    {"delta-left-out-at-a-step", FAILS(KERNEL(RC_AT_DELTA, RC_SET_TO, 0, .steps = {2, 3}))},
    {"lse-of-last-call", FAILS(KERNEL(RC_AT_LSE, RC_OF_LAST_CALL, .ranks = {2, 3}))},
    {"k-of-last-call",
     FAILS(KERNEL(RC_AT_K, RC_OF_LAST_CALL, .steps = {1, 2}, .key_rows = {0, 64}))},
    {"sums-not-cleared", FAILS(KERNEL(RC_AT_SUMS_NOT_CLEARED, .ranks = {3, 4}))},
    {"causal-edge-off-by-2",
     FAILS(AS_IF({"causal" : false, "window" : [ -1, 2 ]}), .forward_only = true)},
    {"scores-in-bf16", FAILS(SIMULATED(.style = {RC_FLASH_STYLE, .scores = RC_SCORES_INPUT}))},
    {"tf32-products", FAILS(SIMULATED(.style = {RC_FLASH_STYLE, .scores = RC_SCORES_TF32}))},
    {0},
};

const rc_known_fault *rc_known_fault_named(const char *name) {
    const rc_known_fault *fault = rc_known_faults;
    while (fault->name && strcmp(fault->name, name) != 0)
        fault++;
    return fault->name ? fault : NULL;
}

bool rc_known_fault_has_case(const rc_known_fault *fault) {
    return rc_fixture_find(RC_FIXTURES_FAULTS, fault->name);
}

rc_status rc_known_fault_case(const rc_known_fault *fault, rc_pool *pool, rc_case *c,
                              rc_error *err) {
    json_t *object;
    RC_TRY(rc_json_parse(fault->name, rc_fixture_find(RC_FIXTURES_FAULTS, fault->name)->text,
                         &object, err));
    rc_status status = rc_case_from_json(object, pool, c, err);
    json_decref(object);
    return status;
}

bool rc_known_fault_fits(const rc_known_fault *fault, const char *name, const rc_case *c) {
    return rc_known_fault_is_replayable(fault) && strcmp(fault->name, name) == 0 &&
           !rc_traits_lacking(c, fault->needs);
}
