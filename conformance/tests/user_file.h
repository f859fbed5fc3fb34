/* Tensor files from a line of text, for the tests of what reads a user's own. */
#ifndef RC_TESTS_USER_FILE_H
#define RC_TESTS_USER_FILE_H

#include "conformance/formats/user/tensors.h"

/* A file is "NAME TYPE SHAPE VALUE...; ...", as in "q F32 [2,1,1]; seqlens I32 [2] 1 1". Values
 * that are left out are 0. The flags are as in rc_user_request. */
typedef struct {
    const char *in, *got; /* the same pointer is the same file */
    const char *keys;     /* JSON, or NULL */
    const char *axes, *names, *ignore;
    bool forward_only;
} user_call;

#define QKV_OF(q, kv) "q F32 " q "; k F32 " kv "; v F32 " kv "; "
#define QKV(shape) QKV_OF(shape, shape)

rc_status read_call(user_call call, rc_pool *pool, rc_user_tensors *user, rc_error *err);

/* The call is refused, with `words` in the message. */
void require_refusal(user_call call, const char *words);

/* The call is taken, with `words` in a note unless that is NULL. */
void require_taken(user_call call, const char *words);

#endif
