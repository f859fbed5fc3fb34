#include "conformance/diagnosis/sample.h"

#include "reference/base/vector.h"

/* Testing a cause costs a pass over all tokens per row. This many multiply-adds take a second. */
static const int64_t affordable_work = (int64_t)1 << 30;

static void add_row(rc_sample *s, rc_place place, bool control) {
    rc_sampled_row *row = &s->rows[s->count];
    *row = (rc_sampled_row){place, .control = control};
    bool usable = rc_judge_row(s->evidence, s->tensor, &row->place, row->got) &&
                  row->place.token != RC_PADDING;
    for (const rc_sampled_row *other = s->rows; usable && other < row; other++)
        usable = other->place.token != row->place.token || other->place.head != place.head;
    s->count += usable;
}

static void add_wrong_rows(rc_sample *s, int64_t wrong_rows, int wanted) {
    const rc_evidence *e = s->evidence;
    double got[RC_MAX_HEAD_DIM], stride = fmax((double)wrong_rows / wanted, 1);
    int64_t seen = 0;
    int taken = 0;
    for (rc_place p = {0}; p.rank < e->layout->ranks; p.rank++)
        for (p.row = 0; p.row < rc_tensor_shard(e->layout, s->tensor, p.rank)->rows; p.row++)
            for (p.head = 0; p.head < rc_tensor_heads(e->c, s->tensor); p.head++) {
                if (!rc_judge_row(e, s->tensor, &p, got) || p.token == RC_PADDING ||
                    !rc_place_is_wrong(&p))
                    continue;
                s->scope.ranks[p.rank] = s->scope.heads[p.head] = true;
                s->scope.rows =
                    (rc_band){rc_min(s->scope.rows.lo, p.row), rc_max(s->scope.rows.hi, p.row + 1)};
                if (taken < wanted &&
                    ++seen > (int64_t)((taken + rc_evenly_spread(taken, M_SQRT2)) * stride)) {
                    add_row(s, p, false);
                    taken++;
                }
            }
}

/* The marked index at this fraction of all marked ones. */
static int64_t pick(const bool *marked, int64_t count, double fraction) {
    if (!marked)
        return (int64_t)(fraction * (double)count);
    int64_t total = 0, index = 0;
    for (int64_t i = 0; i < count; i++)
        total += marked[i];
    for (int64_t passed = (int64_t)(fraction * (double)total); !marked[index] || passed-- > 0;)
        index++;
    return index;
}

/* Of the scope's ranks and heads or of any, and of its rows or any. Its row may be past the end. */
static rc_place nth_place(const rc_sample *s, int n, bool any_rank, bool any_row) {
    const rc_evidence *e = s->evidence;
    rc_place p = {.rank = pick(any_rank ? NULL : s->scope.ranks, e->layout->ranks,
                               rc_evenly_spread(n, M_SQRT2)),
                  .head = pick(any_rank ? NULL : s->scope.heads, rc_tensor_heads(e->c, s->tensor),
                               rc_evenly_spread(n, sqrt(3)))};
    const rc_shard *shard = rc_tensor_shard(e->layout, s->tensor, p.rank);
    int64_t lo = any_row ? 0 : s->scope.rows.lo,
            hi = any_row ? shard->rows : rc_min(s->scope.rows.hi, shard->rows);
    p.row = lo + (int64_t)(rc_evenly_spread(n, (1 + sqrt(5)) / 2) * (double)rc_max(hi - lo, 0));
    while (p.row < shard->rows && shard->token[p.row] != RC_PADDING &&
           !rc_truth_is_exact(e->truth, s->tensor, shard->token[p.row]))
        p.row++;
    return p;
}

static void add_control(rc_sample *s, rc_place p, bool in_scope) {
    if (p.row < rc_tensor_shard(s->evidence->layout, s->tensor, p.rank)->rows &&
        rc_sample_covers(s, &p) == in_scope)
        add_row(s, p, true);
}

static void add_bystanders(rc_sample *s, int wanted) {
    int own = s->count;
    for (int n = 0; n < 8 * wanted && s->count < own + wanted; n++)
        add_control(s, nth_place(s, n, n % 2, true), false);
    s->bystanders = s->count - own;
    s->count = own;
}

static void scope_means(rc_sample *s, const rc_aggregate *aggregate) {
    const rc_evidence *e = s->evidence;
    for (int64_t rank = 0; rank < e->layout->ranks; rank++)
        s->scope.ranks[rank] = aggregate->rank == RC_ALL || aggregate->rank == rank;
    for (int64_t head = 0; head < rc_tensor_heads(e->c, s->tensor); head++)
        s->scope.heads[head] = aggregate->head == RC_ALL || aggregate->head == head;
    s->scope.rows = aggregate->tile.hi > 0 ? aggregate->tile : (rc_band){0, RC_MAX_ROWS};
}

rc_sample *rc_sample_take(const rc_evidence *e, rc_tensor tensor, const rc_figures *figures,
                          const rc_sample_scope *scope, rc_pool *pool) {
    rc_sample *s = rc_pool_zeros(pool, 1, sizeof *s);
    if (!s)
        return NULL;
    s->evidence = e;
    s->tensor = tensor;
    s->passed = scope;
    s->by_aggregate = rc_fails_by_means(figures);
    s->tokens = (rc_band){figures->first_wrong_token, figures->last_wrong_token + 1};
    int64_t row_work =
        (1 + rc_max(e->truth->exact.rows, e->truth->exact.key_rows)) * e->c->head_dim;
    int half = (int)rc_clamp(affordable_work / row_work, 24, RC_MOST_SAMPLED) / 2;
    if (scope) {
        s->scope = *scope;
    } else if (s->by_aggregate) {
        scope_means(s, &figures->aggregate);
        if (rc_sample_covers(s, &figures->worst))
            add_row(s, figures->worst, false);
    } else {
        s->scope.rows.lo = RC_MAX_ROWS;
        add_row(s, figures->worst, false);
        add_wrong_rows(s, figures->wrong_rows, half - 1);
    }
    for (int n = 0; n < half; n++)
        add_control(s, nth_place(s, n, false, false), true);
    add_bystanders(s, (int)rc_min(half, RC_MOST_BYSTANDERS));
    return s;
}

int rc_sample_wrong_rows(const rc_sample *sample) {
    int count = 0;
    for (int i = 0; i < sample->count; i++)
        count += rc_place_is_wrong(&sample->rows[i].place);
    return count;
}

double rc_sampled_error(const rc_sample *sample, const rc_sampled_row *row, double *error) {
    const rc_evidence *e = sample->evidence;
    const double *truth =
        rc_tensor_at(e->c, &e->truth->exact, sample->tensor, row->place.token, row->place.head);
    int64_t channels = rc_tensor_channels(e->c, sample->tensor);
    for (int64_t i = 0; i < channels; i++)
        error[i] = row->got[i] - truth[i];
    return rc_vector_dot(error, error, channels);
}

bool rc_sampled_is_ruined(const rc_sample *sample, const rc_sampled_row *row) {
    static const double zeros[RC_MAX_HEAD_DIM];
    double size = rc_judge_distance(sample->evidence, sample->tensor, row->got, zeros);
    return rc_place_is_wrong(&row->place) && (isinf(size) || size < 1e-3 * row->place.error);
}
