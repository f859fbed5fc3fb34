#include "reference/engine/schedule.h"

#include "reference/engine/listing.h"

#include <stdlib.h>
#include <string.h>

/* One of a block's tables, which is still on the host. */
typedef struct {
    const void *pointer; /* of the block, to the table */
    size_t bytes;
} host_table;

/* A schedule whose tables are still in `scratch`. */
typedef struct {
    const rc_plan *plan;
    const rc_shard *queries;
    rc_tiling tiling;
    rc_pool scratch;
    rc_span *spans; /* [queries], for the block being tried */
    rc_schedule schedule;
    host_table *tables;
    int64_t table_count;
} draft;

enum { TABLES_OF_A_BLOCK = 6 };

/* The mask from one side, in either form. */
typedef struct {
    int64_t rows;
    const rc_span *spans;
    const rc_runs *runs;
    int32_t tile_rows;
    bool every_tile; /* also those with no work */
} side_mask;

typedef struct {
    rc_tile tile;
    int64_t columns;
} weighed_tile;

static int heaviest_first(const void *left, const void *right) {
    const weighed_tile *a = left, *b = right;
    return a->columns != b->columns ? (int)(b->columns - a->columns)
                                    : a->tile.first - b->tile.first;
}

/* Returns how many have work. */
static int64_t list_tiles(const side_mask *m, rc_listing *listing, weighed_tile *tiles) {
    int64_t count = 0;
    for (int64_t first = 0; first < m->rows; first += m->tile_rows) {
        weighed_tile *w = &tiles[count];
        if (m->runs) {
            w->tile = rc_listing_add(listing, m->runs, m->rows, first, &w->columns);
        } else {
            w->tile = rc_spans_tile(m->spans, first, rc_min(first + m->tile_rows, m->rows) - 1);
            w->columns = w->tile.any.hi - w->tile.any.lo;
        }
        count += w->columns > 0 || m->every_tile;
    }
    return count;
}

static void note_table(draft *d, const void *pointer, int64_t count, size_t size) {
    d->tables[d->table_count++] = (host_table){pointer, count * size};
}

static rc_status make_side(draft *d, const side_mask *m, rc_pool *temporary, rc_side *side,
                           rc_error *err) {
    int64_t most = rc_ceil_div(m->rows, m->tile_rows);
    weighed_tile *weighed = rc_pool_alloc(temporary, most, sizeof *weighed);
    rc_tile *tiles = rc_pool_alloc(&d->scratch, most, sizeof *tiles);
    rc_listing listing = {.tile_rows = m->tile_rows};
    if (!weighed || !tiles)
        return RC_OUT_OF_MEMORY(err);
    if (m->runs) {
        list_tiles(m, &listing, weighed);
        RC_TRY(rc_listing_make_room(&listing, &d->scratch, err));
    }
    *side = (rc_side){m->rows, m->spans,     list_tiles(m, &listing, weighed),
                      tiles,   listing.runs, listing.cells};
    qsort(weighed, side->tile_count, sizeof *weighed, heaviest_first);
    for (int64_t i = 0; i < side->tile_count; i++)
        tiles[i] = weighed[i].tile;
    note_table(d, &side->tiles, side->tile_count, sizeof *tiles);
    if (m->runs) {
        note_table(d, &side->runs, listing.run_count, sizeof *side->runs);
        note_table(d, &side->cells, rc_listing_cell_words(&listing), sizeof *side->cells);
    } else {
        note_table(d, &side->spans, m->rows, sizeof *side->spans);
    }
    return RC_OK;
}

/* Each sets the mask of both sides, unless the block has no work and is not needed anyway. */

static rc_status mask_banded(draft *d, const rc_runs *of_query, const rc_shard *keys,
                             side_mask sides[2], rc_error *err) {
    int64_t rows = d->queries->rows;
    d->plan->localise(of_query, d->queries, keys, d->spans);
    if (rc_spans_tile(d->spans, 0, rows - 1).any.hi == 0 && !sides[0].every_tile)
        return RC_OK;
    rc_span *spans = rc_pool_alloc(&d->scratch, rows + keys->rows, sizeof *spans);
    if (!spans)
        return RC_OUT_OF_MEMORY(err);
    sides[0].spans = memcpy(spans, d->spans, rows * sizeof *spans);
    sides[1].spans = spans + rows;
    rc_spans_transpose(spans, rows, spans + rows, keys->rows);
    return RC_OK;
}

static rc_status mask_listed(const draft *d, const rc_runs *of_query, const rc_shard *keys,
                             rc_pool *temporary, side_mask sides[2], rc_error *err) {
    const rc_runs *local = rc_listing_localise(of_query, d->queries, keys, temporary, NULL);
    bool needed = sides[0].every_tile;
    for (int64_t row = 0; local && !needed && row < d->queries->rows; row++)
        needed = local[row].lo < local[row].hi;
    if (local && needed) {
        sides[0].runs = local;
        sides[1].runs = rc_run_table_transpose(local, d->queries->rows, keys->rows, temporary);
    }
    return temporary->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

static rc_status add_block(draft *d, int32_t step, const rc_mask_group *group, rc_pool *temporary,
                           rc_error *err) {
    const rc_shard *keys =
        &d->plan->layout.key_shards[rc_plan_source(d->plan, d->queries->rank, step)];
    side_mask sides[] = {
        {d->queries->rows, .tile_rows = d->tiling.queries, .every_tile = step == 0},
        {keys->rows, .tile_rows = d->tiling.keys}};
    RC_TRY(d->plan->listed ? mask_listed(d, group->of_query, keys, temporary, sides, err)
                           : mask_banded(d, group->of_query, keys, sides, err));
    if (!sides->spans && !sides->runs)
        return RC_OK;
    rc_scheduled_block *block = &d->schedule.blocks[d->schedule.count++];
    *block = (rc_scheduled_block){.step = step, .heads = group->heads};
    RC_TRY(make_side(d, &sides[0], temporary, &block->queries, err));
    return make_side(d, &sides[1], temporary, &block->keys, err);
}

/* Sinks act as an earlier block. */
static rc_status flag_tiles(draft *d, rc_error *err) {
    const rc_mask *mask = &d->plan->mask;
    int64_t tiles = rc_ceil_div(d->queries->rows, d->tiling.queries);
    bool *covered_later = rc_pool_zeros(&d->scratch, mask->group_count * tiles, sizeof(bool));
    if (!covered_later)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t b = d->schedule.count - 1; b >= 0; b--) {
        const rc_scheduled_block *block = &d->schedule.blocks[b];
        bool *covered =
            covered_later + (rc_mask_group_of(mask, block->heads.lo) - mask->groups) * tiles;
        for (int64_t i = 0; i < block->queries.tile_count; i++) {
            rc_tile *tile = (rc_tile *)&block->queries.tiles[i];
            tile->flags = (block->step == 0 && !d->plan->c.sinks ? RC_TILE_FIRST : 0) |
                          (covered[tile->first / d->tiling.queries] ? 0 : RC_TILE_LAST);
            covered[tile->first / d->tiling.queries] = true;
        }
    }
    return RC_OK;
}

/* All of a rank's tables go to the device in one piece, and the blocks then point there. */
static rc_status upload_tables(draft *d, rc_device *device, rc_error *err) {
    enum { ALIGNMENT = 16 };
    size_t bytes = 0;
    for (const host_table *t = d->tables; t < d->tables + d->table_count; t++)
        bytes += rc_round_up((int64_t)t->bytes, ALIGNMENT);
    void *memory;
    RC_TRY(rc_memory_check(3 * (double)bytes, err));
    RC_TRY(device->alloc(device, bytes, &memory, err));
    char *packed = rc_pool_zeros(&d->scratch, 1, bytes);
    if (!packed)
        return RC_OUT_OF_MEMORY(err);
    size_t offset = 0;
    for (const host_table *t = d->tables; t < d->tables + d->table_count; t++) {
        const void *on_host, *on_device = (char *)memory + offset;
        memcpy(&on_host, t->pointer, sizeof on_host);
        memcpy(packed + offset, on_host, t->bytes);
        memcpy((void *)t->pointer, &on_device, sizeof on_device);
        offset += rc_round_up((int64_t)t->bytes, ALIGNMENT);
    }
    return device->copy(device, memory, packed, bytes, RC_TO_DEVICE, err);
}

static rc_status add_step(draft *d, int32_t step, rc_error *err) {
    rc_status status = RC_OK;
    for (int64_t g = 0; status == RC_OK && g < d->plan->mask.group_count; g++) {
        rc_pool temporary = {0};
        status = add_block(d, step, &d->plan->mask.groups[g], &temporary, err);
        rc_pool_free(&temporary);
    }
    return status;
}

static rc_status build(draft *d, rc_device *device, rc_pool *pool, rc_schedule *schedule,
                       rc_error *err) {
    const rc_plan *plan = d->plan;
    d->spans = rc_pool_alloc(&d->scratch, d->queries->rows, sizeof *d->spans);
    int64_t most = plan->steps * plan->mask.group_count;
    d->schedule.blocks = rc_pool_alloc(&d->scratch, most, sizeof(rc_scheduled_block));
    d->tables = rc_pool_alloc(&d->scratch, TABLES_OF_A_BLOCK * most, sizeof *d->tables);
    if (!d->spans || !d->schedule.blocks || !d->tables)
        return RC_OUT_OF_MEMORY(err);

    for (int32_t step = 0; step < plan->steps; step++)
        if (step <= plan->routes[rc_plan_source(plan, d->queries->rank, step)].last)
            RC_TRY(add_step(d, step, err));
    RC_TRY(flag_tiles(d, err));
    RC_TRY(upload_tables(d, device, err));

    size_t bytes = d->schedule.count * sizeof(rc_scheduled_block);
    *schedule = (rc_schedule){d->schedule.count, rc_pool_alloc(pool, 1, bytes)};
    if (!schedule->blocks)
        return RC_OUT_OF_MEMORY(err);
    memcpy(schedule->blocks, d->schedule.blocks, bytes);
    return RC_OK;
}

rc_status rc_schedule_make(const rc_plan *plan, int32_t rank, rc_device *device, rc_pool *pool,
                           rc_schedule *schedule, rc_error *err) {
    draft d = {
        .plan = plan,
        .queries = &plan->layout.shards[rank],
        .tiling = device->tiling(device, &plan->c, plan->listed),
    };
    *schedule = (rc_schedule){0};
    rc_status status = d.queries->rows > 0 ? build(&d, device, pool, schedule, err) : RC_OK;
    rc_pool_free(&d.scratch);
    return status;
}
