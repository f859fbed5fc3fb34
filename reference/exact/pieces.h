/* What a panel of queries sees of each tile of its task's keys. */
#ifndef RC_EXACT_PIECES_H
#define RC_EXACT_PIECES_H

#include "reference/exact/head_task.h"

/* From the first key of one tile that any query sees, to the last. */
typedef struct {
    int64_t tile, first, keys; /* counted from the segment's first key */
    const uint32_t *seen;      /* per key, a bit for each query; NULL if they see all */
    int64_t ticket;            /* for its turn at the tile */
} rc_piece;

/* Lists them in order, and returns how many. `pieces` has room for each of the task's tiles, and
 * `seen` for each of its keys and one more. */
int64_t rc_pieces_list(const rc_head_task *task, const int64_t *tokens, int64_t queries,
                       rc_piece *pieces, uint32_t *seen);

#endif
