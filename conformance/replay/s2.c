/* S2 as one varlen call: each sample becomes two rows of data, its plain heads and then its shifted
 * heads, and cu_seqlens cuts the unpadded rows into groups. */
#include "conformance/replay/replay.h"

#include "reference/base/integer.h"

#include <inttypes.h>

typedef struct {
    const char *name;
    bool masks_alternate; /* the padding mask's rows are samples 0, 1, 0, 1, not 0, 0, 1, 1 */
    bool shifts_by_half;  /* the later half of the rows is shifted, not every other row */
    bool cuts_by_longest; /* cuts go on to the longest sample's end, not the row's own */
    rc_verdict verdict;
} variant;

static const variant variants[] = {
    {"upstream", .masks_alternate = true, .cuts_by_longest = true, .verdict = RC_VERDICT_FAIL},
    {"patched", .masks_alternate = true, .shifts_by_half = true, .verdict = RC_VERDICT_FAIL},
    {"right", .verdict = RC_VERDICT_PASS},
};

typedef struct {
    int64_t *offsets;
    int64_t count;
} cuts;

/* The tokens of a data row that survive unpadding. */
static int64_t kept_in(const rc_case *c, const variant *v, int64_t row) {
    return c->lengths[v->masks_alternate ? row % c->sequences : row / 2];
}

static rc_status cut_rows(const rc_case *c, const variant *v, rc_pool *pool, cuts *cu,
                          rc_error *err) {
    int64_t longest = 0, rows = 2 * c->sequences, group = c->s2_group;
    for (int64_t s = 0; s < c->sequences; s++)
        longest = rc_max(longest, c->lengths[s]);
    *cu = (cuts){.offsets = rc_pool_alloc(pool, rows * (longest / group + 2), sizeof(int64_t))};
    if (!cu->offsets)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t row = 0, start = 0; row < rows; start += kept_in(c, v, row++)) {
        bool shifted = v->shifts_by_half ? row >= c->sequences : row % 2 == 1;
        /* Upstream also repeats the previous row's end where a plain row starts. */
        int64_t first = shifted ? group / 2 : row == 0 || v->cuts_by_longest ? 0 : group;
        for (int64_t cut = first; cut < (v->cuts_by_longest ? longest : kept_in(c, v, row));
             cut += group)
            cu->offsets[cu->count++] = start + cut;
        cu->offsets[cu->count++] = start + kept_in(c, v, row);
    }
    return RC_OK;
}

/* The causal mask that a varlen kernel takes from these cuts. Dropped tokens see nothing. */
static void apply_cuts(const rc_case *c, const variant *v, cuts cu, const rc_mask *mask) {
    int64_t segment = 0, first_token = 0;
    for (int64_t row = 0, start = 0; row < 2 * c->sequences; start += kept_in(c, v, row++)) {
        rc_runs *keys = mask->groups[row % 2].of_query + first_token;
        int64_t length = c->lengths[row / 2], kept = rc_min(kept_in(c, v, row), length);
        for (int64_t pos = 0; pos < length; pos++) {
            while (pos < kept && cu.offsets[segment + 1] <= start + pos)
                segment++;
            int64_t lo = pos < kept ? cu.offsets[segment] - start : kept,
                    hi = rc_min(pos + 1, kept);
            keys[pos] = rc_runs_between(first_token + lo, first_token + hi);
        }
        first_token += row % 2 * length;
    }
}

static void show_losses(rc_replay *replay, const variant *v) {
    const rc_case *c = &replay->plan.c;
    for (int64_t row = 0; row < 2 * c->sequences; row++) {
        int64_t length = c->lengths[row / 2], lost = length - kept_in(c, v, row);
        if (lost > 0)
            rc_replay_say(replay,
                          "  sample %" PRId64 "'s %s heads lose %" PRId64 " of their %" PRId64
                          " tokens",
                          row / 2, row % 2 ? "shifted" : "plain", lost, length);
    }
}

rc_status rc_replay_shifted_groups(rc_replay *replay, rc_error *err) {
    const rc_case *c = &replay->plan.c;
    rc_replay_say(replay, "Lengths ");
    rc_replay_numbers(replay, " and ", c->lengths, c->sequences);
    fprintf(replay->account,
            ", in groups of %" PRId64 ". The ring runs under each cu_seqlens in turn.",
            c->s2_group);
    for (const variant *v = variants; v < variants + RC_COUNT(variants); v++) {
        cuts cu;
        rc_mask mask;
        RC_TRY(cut_rows(c, v, replay->pool, &cu, err));
        RC_TRY(rc_mask_make(c, replay->pool, &mask, err));
        apply_cuts(c, v, cu, &mask);
        rc_replay_say(replay, "%s cu_seqlens: ", v->name);
        rc_replay_numbers(replay, " ", cu.offsets, cu.count);
        show_losses(replay, v);
        rc_replay_judge(replay, c, rc_fault_other_mask, &mask, v->verdict);
    }
    return RC_OK;
}
