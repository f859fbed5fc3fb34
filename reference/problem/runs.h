/* A set of tokens as ascending runs: the keys that one query sees, or the queries that see a key.
 */
#ifndef RC_PROBLEM_RUNS_H
#define RC_PROBLEM_RUNS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Indices lo to hi - 1; empty when lo == hi. */
typedef struct {
    int32_t lo, hi;
} rc_span;

/* An interval with gaps in it. Neighbouring rows of a mask mostly differ at their ends, and then
 * share their gaps. All 0 is empty. No run is empty, but a gap may be. */
typedef struct {
    int32_t lo, hi;
    int32_t gaps;
    int32_t count;        /* of tokens; set only in a finished table */
    const int32_t *inner; /* [2 gaps]: where each gap starts and ends */
} rc_runs;

static inline rc_runs rc_runs_between(int64_t lo, int64_t hi) {
    const rc_runs runs = {lo < hi ? (int32_t)lo : 0, lo < hi ? (int32_t)hi : 0, 0, 0, NULL};
    return runs;
}

/* How many runs there are. */
static inline int32_t rc_runs_number(const rc_runs *r) {
    return r->gaps + (r->lo < r->hi);
}

static inline rc_span rc_runs_at(const rc_runs *r, int64_t run) {
    return (rc_span){run == 0 ? r->lo : r->inner[2 * run - 1],
                     run == r->gaps ? r->hi : r->inner[2 * run]};
}

/* How many of some ascending edges are at most `token`. */
static inline int32_t rc_edges_up_to(const int32_t *edges, int32_t count, int64_t token) {
    int32_t below = 0;
    while (below < count) {
        int32_t middle = below + (count - below) / 2;
        if (edges[middle] <= token)
            below = middle + 1;
        else
            count = middle;
    }
    return below;
}

static inline bool rc_runs_hold(const rc_runs *r, int64_t token) {
    return r->lo <= token && token < r->hi && rc_edges_up_to(r->inner, 2 * r->gaps, token) % 2 == 0;
}

/* About how many tokens lie in the tiles of this size that the runs touch. Exact with no gaps. */
static inline int64_t rc_runs_reach(const rc_runs *r, int64_t tile) {
    int64_t touched = r->count + tile * r->gaps;
    return touched < r->hi - r->lo ? touched : r->hi - r->lo;
}

/* Start from `rc_runs_walk walk = {.runs = runs}`. */
typedef struct {
    const rc_runs *runs;
    int64_t run, before; /* the run in hand, and the tokens before it */
} rc_runs_walk;

/* The nth token. n is below their count, and never falls from one call to the next. */
static inline int32_t rc_runs_nth(rc_runs_walk *walk, int64_t n) {
    rc_span span = rc_runs_at(walk->runs, walk->run);
    for (; n - walk->before >= span.hi - span.lo; span = rc_runs_at(walk->runs, ++walk->run))
        walk->before += span.hi - span.lo;
    return span.lo + (int32_t)(n - walk->before);
}

/* The part from lo to hi - 1, which shares its gaps. */
rc_runs rc_runs_clip(const rc_runs *r, int64_t lo, int64_t hi);

/* Writes the ascending edges of the runs that both have, and returns how many. There are at most
 * those of both together. */
int32_t rc_runs_common_edges(const rc_runs *a, const rc_runs *b, int32_t *edges);

/* The sign is 1 for tokens that join, and -1 for those that leave. */
typedef void rc_change_visitor(void *context, rc_span tokens, int sign);

/* Visits what differs between two sets, in ascending order. Gaps that they share cost nothing. */
static inline void rc_runs_compare(const rc_runs *from, const rc_runs *to, rc_change_visitor *visit,
                                   void *context) {
    int32_t last_i = 2 * rc_runs_number(from) - 1, last_j = 2 * rc_runs_number(to) - 1;
    for (int32_t i = 0, j = 0, at = 0; i <= last_i || j <= last_j;) {
        bool inner_i = i > 0 && i<last_i, inner_j = j> 0 && j < last_j;
        if (inner_i && inner_j && from->inner + i == to->inner + j) {
            int32_t shared = last_i - i < last_j - j ? last_i - i : last_j - j;
            i += shared;
            j += shared;
            continue;
        }
        int32_t a = inner_i ? from->inner[i - 1] : i > last_i ? INT32_MAX : i ? from->hi : from->lo;
        int32_t b = inner_j ? to->inner[j - 1] : j > last_j ? INT32_MAX : j ? to->hi : to->lo;
        int32_t next = a < b ? a : b;
        if ((i ^ j) & 1 && at < next)
            visit(context, (rc_span){at, next}, j & 1 ? 1 : -1);
        at = next;
        i += a == next;
        j += b == next;
    }
}

#endif
