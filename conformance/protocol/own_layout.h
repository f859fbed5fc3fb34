/* The layout of an implementation that shards for itself, from the tokens in its result files. */
#ifndef RC_PROTOCOL_OWN_LAYOUT_H
#define RC_PROTOCOL_OWN_LAYOUT_H

#include "reference/problem/layout.h"

/* RC_INVALID unless every token appears exactly once. A rank's tokens may be in any order, and -1
 * is padding. The layout lives in the pool. */
rc_status rc_own_layout_read(const char *run, const rc_case *c, rc_pool *pool, rc_layout *layout,
                             rc_error *err);

#endif
