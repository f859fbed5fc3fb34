/* The tables of a listed block, which takes any mask: the runs of each tile, and their cells. */
#ifndef RC_ENGINE_LISTING_H
#define RC_ENGINE_LISTING_H

#include "reference/engine/block.h"
#include "reference/problem/layout.h"
#include "reference/problem/mask.h"

/* The key rows of each query row, in the pool; NULL if it runs out. Their counts are not set.
 * Padding sees nothing and is seen by nothing. With `until_any`, it stops at the first row that
 * sees a key, and sets that to whether there was one. */
rc_runs *rc_listing_localise(const rc_runs *of_query, const rc_shard *queries, const rc_shard *keys,
                             rc_pool *pool, bool *until_any);

/* Start from `rc_listing listing = {.tile_rows = rows}`, which only counts. Cell 0 is all 0. */
typedef struct {
    int64_t tile_rows;
    rc_tile_run *runs;
    uint32_t *cells;
    int64_t run_count, cell_count; /* so far, without cell 0 */
} rc_listing;

/* Gives a listing that has counted its tiles the memory for them, and starts it again. */
rc_status rc_listing_make_room(rc_listing *listing, rc_pool *pool, rc_error *err);

/* The size of its cells. */
static inline int64_t rc_listing_cell_words(const rc_listing *listing) {
    return (listing->cell_count + 1) * listing->tile_rows * RC_CELL_WORDS;
}

/* Adds the tile that starts at `first`, and sets `columns` to how many it pairs with. A tile that
 * has none gets an empty run. */
rc_tile rc_listing_add(rc_listing *listing, const rc_runs *table, int64_t rows, int64_t first,
                       int64_t *columns);

#endif
