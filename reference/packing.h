/* Between a padded batch [batch, length, ...] and packed rows [tokens, ...], and between the two
 * shapes of lse that go with them: [batch, heads, length] and [heads, tokens]. */
#ifndef RC_PACKING_H
#define RC_PACKING_H

#include <stddef.h>
#include <stdint.h>

/* Each sample's tokens are one run of its `length` places. */
typedef struct {
    int64_t samples, length;
    const int64_t *starts;  /* [samples]: the first place in use; NULL if padding is on the right */
    const int64_t *lengths; /* [samples] */
} rc_batch;

typedef enum { RC_PACK, RC_UNPACK } rc_packing;

/* Copies the tokens' rows from `padded` to `packed`, or back. Padding is not touched. */
void rc_batch_copy_rows(const rc_batch *batch, rc_packing direction, void *padded, void *packed,
                        size_t row_bytes);

/* The same for lse. */
void rc_batch_copy_lse(const rc_batch *batch, rc_packing direction, void *padded, void *packed,
                       int64_t heads, size_t element_bytes);

#endif
