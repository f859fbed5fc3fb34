#include "reference/exact/pieces.h"

#include <string.h>

_Static_assert(RC_PANEL_QUERIES <= 32, "each query has a bit");

/* One query's way through its runs. */
typedef struct {
    const rc_runs *keys;
    int32_t run;
    rc_span span; /* that run, or at the end one past every key */
} cursor;

static void take_run(cursor *c, int32_t run) {
    c->run = run;
    c->span =
        run < rc_runs_number(c->keys) ? rc_runs_at(c->keys, run) : (rc_span){INT32_MAX, INT32_MAX};
}

/* Leaves each cursor at its first run that ends after `key`. Of the keys from there on, gives the
 * first that any query sees, and the end of those after it that all do. */
static rc_band look_ahead(cursor *cursors, int64_t queries, int64_t key) {
    int64_t first = INT32_MAX, last_start = 0, end = INT32_MAX;
    for (cursor *c = cursors; c < cursors + queries; c++) {
        while (c->span.hi <= key)
            take_run(c, c->run + 1);
        first = rc_min(first, c->span.lo);
        last_start = rc_max(last_start, c->span.lo);
        end = rc_min(end, c->span.hi);
    }
    first = rc_max(first, key);
    return (rc_band){first, last_start <= first ? end : first};
}

/* Writes the bits of some keys and one more, and returns the end of the last that is seen. */
static int64_t mark_seen(cursor *cursors, int64_t queries, rc_band keys, uint32_t *seen) {
    int64_t end = keys.lo;
    memset(seen, 0, (keys.hi - keys.lo + 1) * sizeof *seen);
    for (int64_t i = 0; i < queries; i++)
        for (cursor *c = &cursors[i]; c->span.lo < keys.hi; take_run(c, c->run + 1)) {
            int64_t hi = rc_min(c->span.hi, keys.hi);
            seen[rc_max(c->span.lo - keys.lo, 0)] ^= 1U << i;
            seen[hi - keys.lo] ^= 1U << i;
            end = rc_max(end, hi);
            if (c->span.hi > keys.hi)
                break;
        }
    for (int64_t j = 1; j < end - keys.lo; j++)
        seen[j] ^= seen[j - 1];
    return end;
}

int64_t rc_pieces_list(const rc_head_task *task, const int64_t *tokens, int64_t queries,
                       rc_piece *pieces, uint32_t *seen) {
    const rc_band all = task->segment.keys;
    cursor cursors[RC_PANEL_QUERIES];
    for (int64_t i = 0; i < queries; i++) {
        cursors[i].keys = &task->of_query[tokens[i]];
        take_run(&cursors[i], 0);
    }
    int64_t count = 0;
    rc_band unmasked = {0, 0};
    for (int64_t key = all.lo; key < all.hi;) {
        int64_t tile = (key - all.lo) / RC_TILE_KEYS;
        int64_t end = rc_min(all.lo + (tile + 1) * RC_TILE_KEYS, all.hi);
        if (end > unmasked.hi) {
            unmasked = look_ahead(cursors, queries, key);
            key = unmasked.lo;
        }
        if (key >= end)
            continue;
        rc_piece *piece = &pieces[count++];
        *piece = (rc_piece){tile, key - all.lo, .keys = end - key};
        if (end > unmasked.hi) {
            piece->seen = seen;
            piece->keys = mark_seen(cursors, queries, (rc_band){key, end}, seen) - key;
            seen += piece->keys;
        }
        key = end;
    }
    return count;
}
