/* A user's tensor in the file's order and with its padding, and as packed rows. */
#ifndef RC_FORMATS_USER_ROWS_H
#define RC_FORMATS_USER_ROWS_H

#include "conformance/formats/user/tensors.h"

/* The shape that a tensor has in the user's files. */
rc_stored_tensor rc_user_rows_shape(const rc_user_tensors *user, rc_tensor tensor);

/* Checks the shape of a role's tensor, which holds floats, and reads it into `user->packed`. */
rc_status rc_user_rows_read(rc_user_tensors *user, const rc_role *role, rc_tensor tensor,
                            rc_error *err);

/* The tensor as the user's files hold it, or NULL if the pool runs out. */
const double *rc_user_rows_unpack(const rc_user_tensors *user, rc_tensor tensor, rc_pool *pool);

#endif
