/* What a block kernel is given: one rank's queries against one rank's keys, under one
 * mask. Plain data, which a GPU kernel takes by value. Every pointer is in the device's memory. */
#ifndef RC_ENGINE_BLOCK_H
#define RC_ENGINE_BLOCK_H

#include "reference/base/dtype.h"
#include "reference/problem/runs.h"

#include <stdint.h>

enum {
    RC_TILE_FIRST = 1, /* no earlier block covers these rows: out_sum and lse hold nothing yet */
    RC_TILE_LAST = 2,  /* no later block does: write out, rounded, and not out_sum */
};

/* A run of rows, and what they pair with on the other side of the block. */
typedef struct {
    int32_t first; /* a multiple of the tile's size; the last tile may be short */
    int32_t flags; /* on query tiles only */
    rc_span any;   /* covers every row's span; empty only in a query tile of the first block */
    union {
        rc_span all;  /* inside every row's span, so needing no mask; may be empty */
        rc_span runs; /* in a listed block: which of the side's are this tile's; never none */
    };
} rc_tile;

/* A cell has a bit for each of a tile's rows and this many columns: [rows, RC_CELL_WORDS]. */
enum { RC_CELL_COLUMNS = 128, RC_CELL_WORDS = RC_CELL_COLUMNS / 32, RC_NO_CELL = -1 };

/* Columns lo to hi - 1, which a tile pairs with. With no cell, every row sees them all, and they
 * are a multiple of RC_CELL_COLUMNS. With one, they are at most that many, bit 0 is for column lo,
 * and the bits past hi and past the last row are 0. So steps of any size that divides a cell may
 * run past hi. */
typedef struct __attribute__((aligned(16))) {
    int32_t lo, hi, cell;
} rc_tile_run;

/* The mask, seen from the queries or from the keys. In a banded block each row has one span, and
 * neither end of it moves back from one row to the next, empty rows included. Any other block lists
 * the runs of each tile. */
typedef struct {
    int64_t rows;
    const rc_span *spans;    /* [rows]; NULL in a listed block */
    int64_t tile_count;      /* never 0 for queries, nor for keys in the backward */
    const rc_tile *tiles;    /* those with work, heaviest first */
    const rc_tile_run *runs; /* NULL in a banded block */
    const uint32_t *cells;
} rc_side;

/* Shapes are those of tensors.h. Tensors named _sum, lse and delta have the wide type. */
typedef struct {
    rc_dtype dtype;
    int32_t heads, kv_heads, head_dim, v_head_dim;
    rc_span active_heads; /* the query heads that this table masks; leave the others alone */
    double scale;         /* may be 0 or negative */
    double softcap;       /* 0 is none */
    rc_side queries, keys;
    const void *q, *k, *v;

    /* The forward merges its result into out_sum and lse, which hold the normalised output and
     * the lse of the blocks so far. A row with no keys in any of them has 0 and -inf. */
    void *out, *out_sum, *lse;

    /* The backward reads the final lse and adds to the three sums, scale included. */
    const void *dout;
    void *delta; /* [heads, rows]: dout . out */
    void *dq_sum, *dk_sum, *dv_sum;

    /* Only for a tiling that rounds_keys. Unless NULL, these take the place of dk_sum and
     * dv_sum: the block's tiles cover every key, and nothing else adds to its heads. */
    void *dk, *dv;
} rc_block;

#endif
