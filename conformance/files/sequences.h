/* Where the sequences lie in a user's tensors: from given lengths, `cu_seqlens` or
 * `attention_mask`. */
#ifndef RC_FILES_SEQUENCES_H
#define RC_FILES_SEQUENCES_H

#include "conformance/files/safetensors.h"
#include "reference/packing.h"

/* Of the queries, or of the keys. */
typedef struct {
    rc_batch batch; /* which rows are tokens; packed rows are a batch of one */
    int64_t count;
    const int64_t *lengths; /* cut those tokens into sequences */
    const char *origin;     /* the key or tensor that gave the lengths, or NULL */
} rc_sequences;

/* On entry both have their batch's samples and length, and the user's own lengths or NULL. `padded`
 * says that the tensors have a batch axis. The rest lives in the pool. */
rc_status rc_sequences_find(const rc_safetensors *file, bool padded, rc_pool *pool,
                            rc_sequences *queries, rc_sequences *keys, rc_error *err);

#endif
