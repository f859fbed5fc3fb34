#include "conformance/faults/traits.h"

#include "reference/problem/patterns.h"

#include <math.h>

static bool has_whole_groups(const rc_case *c) {
    bool whole = c->s2_group > 0 && c->s2_group % 2 == 0;
    for (int64_t s = 0; whole && s < c->sequences; s++)
        whole = c->lengths[s] % c->s2_group == 0;
    return whole;
}

static bool has_pattern(const rc_case *c) {
    return c->causal_block > 1 || c->sink_tokens > 0 || !rc_patterns_are_band_alone(c);
}

const char *rc_traits_lacking(const rc_case *c, unsigned traits) {
    const struct {
        unsigned trait;
        bool holds;
        const char *words;
    } all[] = {
        {RC_ONE_SEQUENCE, c->sequences == 1, "one sequence"},
        {RC_MANY_SEQUENCES, c->sequences > 1, "several sequences"},
        {RC_TWO_SEQUENCES, c->sequences == 2, "two sequences"},
        {RC_OWN_KEYS, !c->kv_lengths, "no kv_lengths"},
        {RC_PADDED, c->uneven == RC_PAD && c->layout != RC_OWN, "uneven pad, in a stated layout"},
        {RC_UNPADDED, rc_case_rows(c) == rc_case_tokens(c), "no padding"},
        {RC_PLAIN_ZIGZAG, c->layout == RC_ZIGZAG && c->scope == RC_PER_SEQUENCE && c->ulysses == 1,
         "a zigzag of each sequence, without ulysses"},
        {RC_CAUSAL, c->causal && !c->prefix_lengths, "a causal mask with no prefix"},
        {RC_NOT_CAUSAL, !c->causal, "causal false"},
        {RC_WINDOWED, c->window[0] >= 0 || c->window[1] >= 0, "a window"},
        {RC_OWN_SCALE, c->scale != 1 / sqrt((double)c->head_dim), "a scale"},
        {RC_CAPPED, c->softcap > 0, "a softcap"},
        {RC_SHIFTED_GROUPS,
         c->s2_group > 1 && c->heads > 1 && !c->s2_wrap && !c->prefix_lengths && !has_pattern(c),
         "an s2_group and heads above 1, without s2_wrap, a prefix or another pattern"},
        {RC_PLAIN_MASK, c->s2_group == 0 && !has_pattern(c),
         "no mask but causal, a window and a prefix"},
        {RC_SLICED, c->slices, "slices"},
        {RC_KEY_LISTS, c->top_k > 0, "a top_k"},
        {RC_WHOLE_GROUPS, has_whole_groups(c), "an even s2_group that divides each length"},
        {RC_ONE_HEAD_SIZE, rc_case_v_head_dim(c) == c->head_dim, "v_head_dim equal to head_dim"},
        {RC_UP_TO_FP32, c->dtype != RC_FP64, "a dtype other than fp64"},
        {RC_SIXTEEN_BITS, rc_dtype_size(c->dtype) == 2, "bf16 or fp16"},
        {RC_DOUBLES, c->dtype == RC_FP64, "fp64"},
        {RC_VIEWS, c->row_stride > 0, "a row_stride"},
    };
    for (int i = 0; i < RC_COUNT(all); i++)
        if (traits & all[i].trait && !all[i].holds)
            return all[i].words;
    return NULL;
}
