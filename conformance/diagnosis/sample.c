#include "conformance/diagnosis/sample.h"

#include <math.h>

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

/* The nth of a sequence in [0, 1) that stays evenly spread at any length and has no period. */
static double spread(int n, double step) {
    return fmod(0.5 + n * step, 1);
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
                s->ranks[p.rank] = s->heads[p.head] = true;
                if (taken < wanted &&
                    ++seen > (int64_t)((taken + spread(taken, M_SQRT2)) * stride)) {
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

/* Of the marked ranks and heads, or of any if those are NULL. Its row may be past the end. */
static rc_place nth_place(const rc_sample *s, int n, const bool *ranks, const bool *heads) {
    const rc_evidence *e = s->evidence;
    rc_place p = {.rank = pick(ranks, e->layout->ranks, spread(n, M_SQRT2)),
                  .head = pick(heads, rc_tensor_heads(e->c, s->tensor), spread(n, sqrt(3)))};
    const rc_shard *shard = rc_tensor_shard(e->layout, s->tensor, p.rank);
    p.row = (int64_t)(spread(n, (1 + sqrt(5)) / 2) * (double)shard->rows);
    while (p.row < shard->rows && shard->token[p.row] != RC_PADDING &&
           !rc_truth_is_exact(e->truth, s->tensor, shard->token[p.row]))
        p.row++;
    return p;
}

static void add_control(rc_sample *s, rc_place p) {
    if (p.row < rc_tensor_shard(s->evidence->layout, s->tensor, p.rank)->rows)
        add_row(s, p, true);
}

static void add_bystanders(rc_sample *s) {
    int own = s->count;
    for (int n = 0; n < 8 * RC_MOST_BYSTANDERS && s->count < own + RC_MOST_BYSTANDERS; n++) {
        rc_place p = nth_place(s, n, NULL, NULL);
        if (!s->ranks[p.rank] || !s->heads[p.head])
            add_control(s, p);
    }
    s->bystanders = s->count - own;
    s->count = own;
}

rc_sample *rc_sample_take(const rc_evidence *e, rc_tensor tensor, const rc_figures *figures,
                          rc_pool *pool) {
    rc_sample *s = rc_pool_zeros(pool, 1, sizeof *s);
    if (!s)
        return NULL;
    s->evidence = e;
    s->tensor = tensor;
    int64_t row_work =
        (1 + rc_max(e->truth->exact.rows, e->truth->exact.key_rows)) * e->c->head_dim;
    int half = (int)rc_clamp(affordable_work / row_work, 24, RC_MOST_SAMPLED) / 2;
    bool by_means = rc_fails_by_means(figures);
    for (int64_t rank = 0; by_means && rank < e->layout->ranks; rank++)
        s->ranks[rank] = figures->means.rank == RC_ALL || figures->means.rank == rank;
    for (int64_t head = 0; by_means && head < rc_tensor_heads(e->c, tensor); head++)
        s->heads[head] = figures->means.head == RC_ALL || figures->means.head == head;
    if (!by_means || (s->ranks[figures->worst.rank] && s->heads[figures->worst.head]))
        add_row(s, figures->worst, false);
    if (!by_means)
        add_wrong_rows(s, figures->wrong_rows, half - 1);
    for (int n = 0; n < half; n++)
        add_control(s, nth_place(s, n, s->ranks, s->heads));
    add_bystanders(s);
    return s;
}

bool rc_sampled_is_ruined(const rc_sample *sample, const rc_sampled_row *row) {
    static const double zeros[RC_MAX_HEAD_DIM];
    double size = rc_judge_distance(sample->evidence, sample->tensor, row->got, zeros);
    return rc_place_is_wrong(&row->place) && (isinf(size) || size < 1e-3 * row->place.error);
}
