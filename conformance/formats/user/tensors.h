/* A user's own unsharded tensors, from their files and back to one in the same shapes. */
#ifndef RC_FORMATS_USER_TENSORS_H
#define RC_FORMATS_USER_TENSORS_H

#include "conformance/formats/user/axes.h"

typedef struct {
    rc_case c; /* its dtype is that of q, unless the keys name one */

    /* fp64, without padding. dout is NULL if none was read, and so are the results that `got` need
     * not have and did not give. */
    rc_tensors packed;
    rc_order order;
    rc_sequences queries, keys;
    rc_notes notes; /* for the user, after a failure too */
} rc_user_tensors;

/* Reads the inputs, and with `got` the results, but for their padding. Everything lives in the
 * pool. */
rc_status rc_user_tensors_read(const rc_user_request *request, rc_pool *pool, rc_user_tensors *user,
                               rc_error *err);

/* Writes the results as F64. Padding has 0, and an lse of -inf. */
rc_status rc_user_tensors_write(const char *path, const rc_user_tensors *user, rc_error *err);

#endif
