/* Random bits that depend on the case's seed and on what they are for, never on threads. */
#ifndef RC_INPUTS_DRAW_H
#define RC_INPUTS_DRAW_H

#include "reference/problem/tensors.h"

#include <Random123/philox.h>

/* Elements below which waking other threads costs more than it saves. */
enum { RC_PARALLEL_ELEMENTS = 1 << 15 };

/* The first streams are those of q, k, v and dout. Stored folders depend on these numbers. */
enum {
    RC_STREAM_ROLES = 9,
    RC_STREAM_CODES,
    RC_STREAM_FIRST_STATE,
    RC_STREAM_HASHES,
    RC_STREAM_SINKS,
    RC_STREAM_SAMPLE,
    RC_STREAM_SIGNS,
    RC_STREAM_STATES,
    RC_STREAM_SIDES,
    RC_STREAM_TURNS
};

static inline philox4x64_ctr_t rc_draw(const rc_case *c, int stream, int64_t token, int64_t head,
                                       int64_t part) {
    const philox4x64_key_t key = {{(uint64_t)c->seed, (uint64_t)stream}};
    const philox4x64_ctr_t counter = {{(uint64_t)token, (uint64_t)head, (uint64_t)part, 0}};
    return philox4x64(counter, key);
}

/* How many turns to go on by, among 3 or more. Neighbours then differ, and rows at any greater
 * distance do not all agree. */
static inline int64_t rc_draw_turns(const rc_case *c, int64_t token) {
    return 1 + (rc_draw(c, RC_STREAM_TURNS, token, 0, 0).v[0] % 8 == 0);
}

/* One of the 256 bits of a draw. */
static inline int rc_drawn_bit(const philox4x64_ctr_t *bits, int64_t index) {
    _Static_assert(RC_MAX_HEAD_DIM <= 256, "one draw has a bit for each channel");
    return (int)(bits->v[index / 64] >> index % 64 & 1);
}

#endif
