/* A user's own unsharded tensors, from a file and back to one in the same shapes. */
#ifndef RC_FILES_USER_TENSORS_H
#define RC_FILES_USER_TENSORS_H

#include "conformance/files/sequences.h"
#include "reference/tensors.h"

typedef struct {
    rc_case c;         /* its dtype is that of q, unless the keys name one */
    rc_tensors packed; /* fp64, without padding; dout is NULL if the file has none */
    bool padded;       /* the file's tensors have a batch axis */
    rc_batch batch, key_batch;
    rc_error like_dout; /* without dout: the name of another tensor of its shape; else empty */
    rc_error doubt;     /* for the user, if the axes may be in another order; else empty */
} rc_user_tensors;

/* The file gives the shapes, and `keys` the rest of the case. Everything lives in the pool. */
rc_status rc_user_tensors_read(const char *path, json_t *keys, rc_pool *pool, rc_user_tensors *user,
                               rc_error *err);

/* Reads the user's own results into `packed`. Its lse becomes NULL if the file has none, and its
 * gradients if `forward_only`. Their padding is not read. */
rc_status rc_user_tensors_read_results(const char *path, bool forward_only, rc_user_tensors *user,
                                       rc_error *err);

/* Writes the results as F64. Padding has 0, and an lse of -inf. */
rc_status rc_user_tensors_write(const char *path, const rc_user_tensors *user, rc_error *err);

#endif
