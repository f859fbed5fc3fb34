#include "reference/problem/runs.h"

#include "reference/base/integer.h"

rc_runs rc_runs_clip(const rc_runs *r, int64_t lo, int64_t hi) {
    lo = rc_max(lo, r->lo);
    hi = rc_min(hi, r->hi);
    if (r->gaps == 0 || lo >= hi)
        return rc_runs_between(lo, hi);
    /* An end that falls in a gap moves to the run beside it. */
    int32_t first = (rc_edges_up_to(r->inner, 2 * r->gaps, lo) + 1) / 2;
    int32_t last = rc_edges_up_to(r->inner, 2 * r->gaps, hi - 1) / 2;
    if (first > last)
        return (rc_runs){0};
    return (rc_runs){(int32_t)rc_max(lo, rc_runs_at(r, first).lo),
                     (int32_t)rc_min(hi, rc_runs_at(r, last).hi), last - first,
                     .inner = r->inner + 2 * (int64_t)first};
}

int32_t rc_runs_common_edges(const rc_runs *a, const rc_runs *b, int32_t *edges) {
    int32_t count = 0;
    for (int32_t run = 0; run < rc_runs_number(a); run++) {
        const rc_span within = rc_runs_at(a, run);
        const rc_runs part = rc_runs_clip(b, within.lo, within.hi);
        for (int32_t i = 0; i < rc_runs_number(&part); i++) {
            edges[count++] = rc_runs_at(&part, i).lo;
            edges[count++] = rc_runs_at(&part, i).hi;
        }
    }
    return count;
}
