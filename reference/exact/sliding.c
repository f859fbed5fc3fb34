#include "reference/exact/sliding.h"

#include "reference/base/vector.h"

#include <assert.h>
#include <string.h>

/* Each class has `width` sums, and then what each addition to them rounded off, so that columns
 * which leave a row leave no trace. */
typedef struct {
    int64_t *counts;
    double *sums;
} class_sums;

/* Rows that jump about would add up the same columns again and again. So once the columns have been
 * added a few times over, the sums up to every so many are kept, and a long run is the difference
 * of two of those. */
typedef struct {
    const rc_sliding *s;
    class_sums row;
    uint32_t changed; /* a bit for each class */
    int64_t added, spacing;
    class_sums checkpoints; /* NULL until then, or if there is no memory for them */
    rc_pool pool;
    double *room;
} slider;

RC_VECTORISED static void add_terms(double *sums, int64_t width, double sign, const double *x) {
    double *lost = sums + width;
#pragma omp simd
    for (int64_t c = 0; c < width; c++) {
        double term = sign * x[c], sum = sums[c] + term, taken = sum - sums[c];
        lost[c] += (sums[c] - (sum - taken)) + (term - taken);
        sums[c] = sum;
    }
}

static void add_columns(slider *w, class_sums to, rc_band columns, int sign) {
    const rc_sliding *s = w->s;
    for (int64_t column = columns.lo; column < columns.hi; column++) {
        int own = s->class_of ? s->class_of[column] : 0;
        to.counts[own] += sign;
        w->changed |= 1U << own;
        if (s->width > 0)
            add_terms(to.sums + 2 * s->width * own, s->width, sign,
                      s->terms(s->context, column, w->room));
    }
}

static class_sums checkpoint(const slider *w, int64_t index) {
    int64_t first = index * w->s->classes;
    return (class_sums){w->checkpoints.counts + first,
                        w->checkpoints.sums + 2 * w->s->width * first};
}

static void make_checkpoints(slider *w) {
    const rc_sliding *s = w->s;
    int64_t count = s->columns / w->spacing + 1, size = 2 * s->width * s->classes;
    const class_sums all = {rc_pool_zeros(&w->pool, count * s->classes, sizeof(int64_t)),
                            rc_pool_zeros(&w->pool, count * size, sizeof(double))};
    if (!all.counts || !all.sums)
        return;
    w->checkpoints = all;
    for (int64_t i = 1; i < count; i++) {
        const class_sums before = checkpoint(w, i - 1), own = checkpoint(w, i);
        memcpy(own.counts, before.counts, s->classes * sizeof *own.counts);
        memcpy(own.sums, before.sums, size * sizeof *own.sums);
        add_columns(w, own, (rc_band){(i - 1) * w->spacing, i * w->spacing}, 1);
    }
}

static void add_checkpoint(slider *w, int64_t index, int sign) {
    const class_sums from = checkpoint(w, index);
    for (int64_t own = 0, width = w->s->width; own < w->s->classes; own++) {
        w->row.counts[own] += sign * from.counts[own];
        for (int64_t part = 0; part < 2; part++)
            add_terms(w->row.sums + 2 * width * own, width, sign,
                      from.sums + (2 * own + part) * width);
    }
    w->changed = UINT32_MAX;
}

static void add_run(void *context, rc_span run, int sign) {
    slider *w = context;
    int64_t first = 0, last = 0;
    if (run.hi - run.lo >= 2 * w->spacing) {
        w->added += run.hi - run.lo;
        if (w->added > 2 * w->s->columns && !w->checkpoints.sums && !w->pool.exhausted)
            make_checkpoints(w);
        first = rc_ceil_div(run.lo, w->spacing);
        last = run.hi / w->spacing;
    }
    if (first == last || !w->checkpoints.sums) {
        add_columns(w, w->row, (rc_band){run.lo, run.hi}, sign);
        return;
    }
    add_columns(w, w->row, (rc_band){run.lo, first * w->spacing}, sign);
    add_checkpoint(w, last, sign);
    add_checkpoint(w, first, -sign);
    add_columns(w, w->row, (rc_band){last * w->spacing, run.hi}, sign);
}

static void count_leaving(void *context, rc_span run, int sign) {
    *(int64_t *)context += sign < 0 ? run.hi - run.lo : 0;
}

/* Starts afresh where more columns would leave than stay. */
static void move(slider *w, const rc_runs *from, const rc_runs *to) {
    const rc_sliding *s = w->s;
    int64_t leaving = 0;
    rc_runs_compare(from, to, count_leaving, &leaving);
    bool afresh = 2 * leaving > from->count;
    for (int own = 0; afresh && own < s->classes; own++)
        if (w->row.counts[own] > 0) {
            w->row.counts[own] = 0;
            memset(w->row.sums + 2 * s->width * own, 0, 2 * s->width * sizeof(double));
            w->changed |= 1U << own;
        }
    rc_runs_compare(afresh ? &(rc_runs){0} : from, to, add_run, w);
}

RC_VECTORISED static void finish_class(double *sums, int64_t width, bool empty, double *totals) {
    if (empty)
        memset(sums, 0, 2 * width * sizeof *sums);
    for (int64_t c = 0; c < width; c++)
        totals[c] = sums[c] + sums[width + c];
}

void rc_sliding_run(const rc_sliding *s) {
    _Static_assert(RC_MOST_CLASSES <= 32, "each class has a bit");
    assert(s->classes <= RC_MOST_CLASSES && s->classes * s->width <= RC_MOST_SLIDING_SUMS);
    double sums[2 * RC_MOST_SLIDING_SUMS], totals[RC_MOST_SLIDING_SUMS], room[RC_MOST_SLIDING_SUMS];
    int64_t counts[RC_MOST_CLASSES] = {0};
    rc_class_sum shown[RC_MOST_CLASSES];
    slider w = {s, {counts, sums}, UINT32_MAX, .spacing = 16, .room = room};
    while (w.spacing < 4 * (int64_t)s->classes)
        w.spacing *= 2;
    memset(sums, 0, 2 * s->width * s->classes * sizeof *sums);
    for (int64_t row = 0; row < s->rows; row++, w.changed = 0) {
        move(&w, row > 0 ? &s->table[row - 1] : &(rc_runs){0}, &s->table[row]);
        for (int own = 0; own < s->classes; own++)
            if (w.changed >> own & 1) {
                shown[own] = (rc_class_sum){counts[own], totals + s->width * own};
                finish_class(sums + 2 * s->width * own, s->width, counts[own] == 0,
                             totals + s->width * own);
            }
        s->visit(s->context, row, shown);
    }
    rc_pool_free(&w.pool);
}
