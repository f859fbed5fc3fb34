#include "reference/engine/schedule.h"

#include "reference/base/integer.h"

#include <stdlib.h>
#include <string.h>

/* A schedule whose tables are still in `scratch`, on the host. */
typedef struct {
    const rc_plan *plan;
    const rc_shard *queries;
    rc_tiling tiling;
    rc_pool scratch;
    rc_span *spans; /* [queries], for the block being tried */
    rc_schedule schedule;
} draft;

static bool is_empty(rc_span span) {
    return span.lo == span.hi;
}

static rc_tile tile_of(const rc_span *spans, int64_t first, int64_t last) {
    rc_tile tile = {.first = (int32_t)first};
    if (spans[last].lo < spans[first].hi)
        tile.all = (rc_span){spans[last].lo, spans[first].hi};
    while (first <= last && is_empty(spans[first]))
        first++;
    while (first < last && is_empty(spans[last]))
        last--;
    if (first <= last)
        tile.any = (rc_span){spans[first].lo, spans[last].hi};
    return tile;
}

static int heaviest_first(const void *left, const void *right) {
    const rc_tile *a = left, *b = right;
    int32_t lighter_by = (b->any.hi - b->any.lo) - (a->any.hi - a->any.lo);
    return lighter_by != 0 ? lighter_by : a->first - b->first;
}

/* The side has no tiles if the pool runs out. */
static rc_side side_of(const rc_span *spans, int64_t rows, int32_t size, bool every_tile,
                       int32_t flags, rc_pool *pool) {
    rc_tile *tiles = rc_pool_alloc(pool, rc_ceil_div(rows, size), sizeof *tiles);
    rc_side side = {.rows = rows, .spans = spans, .tiles = tiles};
    if (!tiles)
        return side;
    for (int64_t first = 0; first < rows; first += size) {
        rc_tile tile = tile_of(spans, first, rc_min(first + size, rows) - 1);
        tile.flags = flags;
        if (!is_empty(tile.any) || every_tile)
            tiles[side.tile_count++] = tile;
    }
    qsort(tiles, side.tile_count, sizeof *tiles, heaviest_first);
    return side;
}

/* The first table with the same heads as this one. */
static int leading_table(const rc_mask *mask, rc_span heads) {
    int t = 0;
    while (mask->tables[t].heads.lo != heads.lo)
        t++;
    return t;
}

static rc_status add_block(draft *d, int32_t step, int table, rc_error *err) {
    const rc_mask *mask = &d->plan->mask;
    const rc_shard *keys =
        &d->plan->layout.key_shards[rc_plan_source(d->plan, d->queries->rank, step)];
    int64_t rows = d->queries->rows;
    rc_span heads = mask->tables[table].heads;
    bool first = step == 0 && table == leading_table(mask, heads);

    mask->localise(&mask->tables[table], d->queries, keys, d->spans);
    if (!first && is_empty(tile_of(d->spans, 0, rows - 1).any))
        return RC_OK;
    rc_span *of_query = rc_pool_alloc(&d->scratch, rows + keys->rows, sizeof *of_query);
    if (!of_query)
        return RC_OUT_OF_MEMORY(err);
    rc_span *of_key = of_query + rows;
    memcpy(of_query, d->spans, rows * sizeof *of_query);
    rc_mask_transpose(of_query, rows, of_key, keys->rows);
    d->schedule.blocks[d->schedule.count++] = (rc_scheduled_block){
        .step = step,
        .heads = heads,
        .queries = side_of(of_query, rows, d->tiling.queries, first,
                           first && !d->plan->c.sinks ? RC_TILE_FIRST : 0, &d->scratch),
        .keys = side_of(of_key, keys->rows, d->tiling.keys, false, 0, &d->scratch),
    };
    return d->scratch.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

static rc_status flag_last_tiles(draft *d, rc_error *err) {
    int64_t tiles = rc_ceil_div(d->queries->rows, d->tiling.queries);
    bool *covered_later = rc_pool_zeros(&d->scratch, RC_MAX_TABLES * tiles, sizeof(bool));
    if (!covered_later)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t b = d->schedule.count - 1; b >= 0; b--) {
        const rc_scheduled_block *block = &d->schedule.blocks[b];
        bool *covered = covered_later + leading_table(&d->plan->mask, block->heads) * tiles;
        for (int64_t i = 0; i < block->queries.tile_count; i++) {
            rc_tile *tile = (rc_tile *)&block->queries.tiles[i];
            if (!covered[tile->first / d->tiling.queries])
                tile->flags |= RC_TILE_LAST;
            covered[tile->first / d->tiling.queries] = true;
        }
    }
    return RC_OK;
}

/* All of a rank's tables go to the device in one piece. */
typedef struct {
    char *host, *device;
    size_t bytes;
} packed_tables;

/* Appends a table, and returns its place on the device. A parcel with no memory only measures. */
static const void *pack(packed_tables *p, const void *table, size_t bytes) {
    size_t offset = p->bytes;
    p->bytes += rc_round_up((int64_t)bytes, 16);
    if (!p->host)
        return table;
    memcpy(p->host + offset, table, bytes);
    return p->device + offset;
}

static void pack_tables(packed_tables *p, const rc_schedule *schedule) {
    for (int64_t b = 0; b < schedule->count; b++) {
        rc_side *sides[] = {&schedule->blocks[b].queries, &schedule->blocks[b].keys};
        for (int i = 0; i < RC_COUNT(sides); i++) {
            sides[i]->spans = pack(p, sides[i]->spans, sides[i]->rows * sizeof(rc_span));
            sides[i]->tiles = pack(p, sides[i]->tiles, sides[i]->tile_count * sizeof(rc_tile));
        }
    }
}

static rc_status upload_tables(draft *d, rc_device *device, rc_error *err) {
    packed_tables measured = {0};
    pack_tables(&measured, &d->schedule);
    void *memory;
    RC_TRY(device->alloc(device, measured.bytes, &memory, err));
    packed_tables p = {.host = rc_pool_zeros(&d->scratch, 1, measured.bytes), .device = memory};
    if (!p.host)
        return RC_OUT_OF_MEMORY(err);
    pack_tables(&p, &d->schedule);
    return device->copy(device, p.device, p.host, p.bytes, RC_TO_DEVICE, err);
}

static rc_status build(draft *d, rc_device *device, rc_pool *pool, rc_schedule *schedule,
                       rc_error *err) {
    const rc_plan *plan = d->plan;
    d->spans = rc_pool_alloc(&d->scratch, d->queries->rows, sizeof *d->spans);
    d->schedule.blocks = rc_pool_alloc(&d->scratch, (int64_t)plan->steps * plan->mask.count,
                                       sizeof(rc_scheduled_block));
    if (!d->spans || !d->schedule.blocks)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t step = 0; step < plan->steps; step++)
        if (step <= plan->routes[rc_plan_source(plan, d->queries->rank, step)].last)
            for (int table = 0; table < plan->mask.count; table++)
                RC_TRY(add_block(d, step, table, err));
    RC_TRY(flag_last_tiles(d, err));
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
        .tiling = device->tiling(device, &plan->c),
    };
    *schedule = (rc_schedule){0};
    rc_status status = d.queries->rows > 0 ? build(&d, device, pool, schedule, err) : RC_OK;
    rc_pool_free(&d.scratch);
    return status;
}
