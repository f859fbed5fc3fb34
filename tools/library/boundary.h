/* Where the public types meet the library's own. */
#ifndef RC_LIBRARY_BOUNDARY_H
#define RC_LIBRARY_BOUNDARY_H

#include "reference/problem/mask.h"
#include "reference/problem/tensors.h"
#include "tools/library/ringcheck.h"

struct ringcheck_case {
    rc_pool pool;
    rc_case c;
    rc_layout layout;
    rc_mask lists; /* only under top_k */
};

/* Hands a status, and its message if it is a failure, to the caller. */
ringcheck_status rc_api_return(rc_status status, const rc_error *err, ringcheck_error *error);

/* Returns from the calling function if an argument is NULL. */
#define RC_API_NEEDS(argument)                                                                     \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return RC_FAIL(err, RC_INVALID, #argument " is NULL");                                 \
    } while (0)

rc_status rc_api_check_rank(const rc_case *c, int rank, rc_error *err);

/* Sets of tensors, as bits. */
enum {
    RC_API_LSE = 1 << RC_LSE,
    RC_API_FORWARD = 1 << RC_Q | 1 << RC_K | 1 << RC_V | 1 << RC_SINKS | 1 << RC_OUT | RC_API_LSE,
    RC_API_ALL = (1 << RC_TENSORS) - 1,
};

/* Gives `t`, whose rows are set, the caller's dtype and `needed` tensors. The others become NULL.
 */
rc_status rc_api_take_tensors(const rc_case *c, const ringcheck_tensors *given, unsigned needed,
                              rc_tensors *t, rc_error *err);

ringcheck_tensors rc_api_show_tensors(const rc_tensors *t);

#endif
