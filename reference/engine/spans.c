#include "reference/engine/spans.h"

bool rc_mask_is_banded(const rc_mask *mask) {
    for (const rc_mask_group *g = mask->groups; g < mask->groups + mask->group_count; g++) {
        rc_span least = {0, 0};
        for (const rc_runs *row = g->of_query; row < g->of_query + mask->queries; row++) {
            bool empty = row->lo >= row->hi;
            if (!empty && (row->gaps > 0 || row->lo < least.lo || row->hi < least.hi))
                return false;
            /* No key may be seen on both sides of a row that sees none. */
            least = empty ? (rc_span){least.hi, least.hi} : (rc_span){row->lo, row->hi};
        }
    }
    return true;
}

void rc_spans_localise(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                       rc_span *spans) {
    /* `hi` stops after the last real key below the span's end, and `scan` at the first real key
     * beyond it. Padding ends a sequence, so none lies between two keys of one span. */
    int32_t lo = 0, hi = 0, scan = 0;
    for (int64_t row = 0; row < queries->rows; row++) {
        const rc_runs *seen =
            queries->token[row] == RC_PADDING ? NULL : &of_query[queries->token[row]];
        if (!seen || seen->lo >= seen->hi) {
            lo = hi;
        } else {
            for (; scan < keys->rows && keys->token[scan] < seen->hi; scan++)
                if (keys->token[scan] != RC_PADDING)
                    hi = scan + 1;
            while (lo < hi && keys->token[lo] < seen->lo)
                lo++;
        }
        spans[row] = (rc_span){lo, hi};
    }
}

void rc_spans_transpose(const rc_span *of_query, int64_t queries, rc_span *of_key, int64_t keys) {
    rc_span seeing = {0, 0};
    for (int64_t key = 0; key < keys; key++) {
        while (seeing.lo < queries && of_query[seeing.lo].hi <= key)
            seeing.lo++;
        while (seeing.hi < queries && of_query[seeing.hi].lo <= key)
            seeing.hi++;
        of_key[key] = seeing;
    }
}

rc_tile rc_spans_tile(const rc_span *spans, int64_t first, int64_t last) {
    rc_tile tile = {.first = (int32_t)first};
    if (spans[last].lo < spans[first].hi)
        tile.all = (rc_span){spans[last].lo, spans[first].hi};
    while (first <= last && spans[first].lo == spans[first].hi)
        first++;
    while (first < last && spans[last].lo == spans[last].hi)
        last--;
    if (first <= last)
        tile.any = (rc_span){spans[first].lo, spans[last].hi};
    return tile;
}
