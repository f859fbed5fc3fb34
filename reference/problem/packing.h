/* Between the two shapes of lse: a padded [batch, heads, length] and a packed [heads, tokens]. */
#ifndef RC_PROBLEM_PACKING_H
#define RC_PROBLEM_PACKING_H

#include <stddef.h>
#include <stdint.h>

/* Each sample's tokens are the first of its `length` places. */
typedef struct {
    int64_t samples, length;
    const int64_t *lengths; /* [samples] */
} rc_batch;

typedef enum { RC_PACK, RC_UNPACK } rc_packing;

/* Copies the tokens from `padded` to `packed`, or back. Padding is not touched. */
void rc_batch_copy_lse(const rc_batch *batch, rc_packing direction, void *padded, void *packed,
                       int64_t heads, size_t element_bytes);

#endif
