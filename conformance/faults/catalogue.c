#include "conformance/faults/catalogue.h"

#include "conformance/faults/limits.h"
#include "conformance/faults/masks.h"
#include "conformance/faults/merges.h"
#include "conformance/faults/sharding.h"
#include "conformance/faults/transfers.h"

#include <string.h>

enum {
    STEPWISE = RC_ONE_HEAD_SIZE | RC_UP_TO_FP32,
    BY_ROWS = RC_ONE_SEQUENCE | RC_OWN_KEYS | RC_UNPADDED | RC_NO_S2,
};

#define FAILS(...) RC_VERDICT_FAIL, .planted = {__VA_ARGS__}
#define HANGS(...) RC_VERDICT_HANG, .planted = {__VA_ARGS__}
#define CRASHES(...) RC_VERDICT_CRASH, .planted = {__VA_ARGS__}
#define AS_IF(keys) .run = rc_fault_other_case, .context = (keys)

const rc_known_fault rc_known_faults[] = {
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
     FAILS(AS_IF("{\"scale\": null}"))},
    {"option-dropped", "The kernel has no softcap", RC_CAPPED, FAILS(AS_IF("{\"softcap\": null}"))},
    {"option-dropped", "The kernel has no window", RC_WINDOWED, FAILS(AS_IF("{\"window\": null}"))},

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
     RC_NO_S2, FAILS(.run = rc_fault_idle_rows_unwritten)},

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
     RC_S2 | RC_WHOLE_GROUPS | RC_OWN_KEYS, FAILS(AS_IF("{\"s2_wrap\": true}"))},
    {"s2-group-must-divide", "The tokens are reshaped into groups of length / 4",
     RC_S2 | RC_ONE_SEQUENCE, CRASHES(RC_AT_PLAN(rc_s2_by_reshaping))},
    {0},
};

bool rc_known_fault_fits(const rc_known_fault *fault, const char *kind, const rc_case *c) {
    return strcmp(fault->kind, kind) == 0 && !rc_traits_lacking(c, fault->needs);
}

void rc_known_fault_judge(const rc_known_fault *fault, const rc_case *c, bool wide_sums,
                          rc_result *result) {
    const rc_implementation implementation = rc_planted_implementation(&fault->planted);
    rc_trials trials = {.rules = {.narrow_sums = !wide_sums, .narrow_scaling = true}};
    rc_trials_run(&trials, c, &implementation, result);
    rc_trials_free(&trials);
}
