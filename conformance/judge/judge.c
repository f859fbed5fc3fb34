#include "conformance/judge/judge.h"

#include "conformance/inputs/probe.h"
#include "reference/base/vector.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const rc_verdict_names[RC_VERDICTS] = {"skipped", "pass",  "refused",     "fail",
                                                   "hang",    "crash", "inconclusive"};

enum { TILE_ROWS = 64 };

static const rc_band all_rows;
static const double zeros[RC_MAX_HEAD_DIM];

typedef struct {
    const rc_evidence *e;
    rc_tensor tensor;
    rc_bins tokens, heads; /* of the map */
    rc_figures figures;
    rc_sums of_head[RC_MAX_HEADS]; /* on the ranks so far */
} tally;

RC_VECTORISED static double distance(const double *a, const double *b, int64_t count,
                                     bool largest) {
    double sum = 0, top = 0;
#pragma omp simd reduction(+ : sum) reduction(max : top)
    for (int64_t i = 0; i < count; i++) {
        double error = fabs(a[i] - b[i]);
        sum += error * error;
        top = error > top ? error : top;
    }
    return isnan(sum) ? INFINITY : largest ? top : sqrt(sum);
}

double rc_judge_distance(const rc_evidence *e, rc_tensor tensor, const double *a, const double *b) {
    /* Kernels give a row with no keys either infinity. */
    if (tensor == RC_LSE && *b == -INFINITY && isinf(*a))
        return 0;
    return distance(a, b, rc_tensor_channels(e->c, tensor), rc_kind_is_probe(e->truth->kind));
}

static const double *expected_at(const rc_evidence *e, rc_tensor tensor, const rc_place *place) {
    return place->token == RC_PADDING
               ? zeros
               : rc_tensor_at(e->c, &e->truth->exact, tensor, place->token, place->head);
}

static bool read_row(const rc_evidence *e, rc_tensor tensor, int64_t rank, int64_t row,
                     int64_t head, double *got) {
    const rc_tensors *result = &e->results[rank];
    if (!result->data[tensor] ||
        rc_tensor_rows(result, tensor) != rc_tensor_shard(e->layout, tensor, rank)->rows)
        return false;
    rc_dtype_convert(
        got, RC_FP64,
        rc_tensor_at(e->whole_case, result, tensor, row, rc_head_number(e->c, tensor, head)),
        rc_tensor_dtype(result, tensor), rc_tensor_channels(e->c, tensor));
    return true;
}

/* NULL unless the row is a share, which is judged with the others at the first. */
static const rc_copy *share_at(const rc_evidence *e, rc_tensor tensor, int64_t rank, int64_t row) {
    const rc_copy *copies = rc_tensor_shard(e->layout, tensor, rank)->copies;
    return copies && rc_tensor_table[tensor].summed ? &copies[row] : NULL;
}

static bool add_later_shares(const rc_evidence *e, rc_tensor tensor, const rc_place *place,
                             double *sum) {
    double share[RC_MAX_HEAD_DIM];
    for (const rc_copy *copy = share_at(e, tensor, place->rank, place->row); copy && !copy->is_last;
         copy = share_at(e, tensor, copy->next_rank, copy->next_row)) {
        if (!read_row(e, tensor, copy->next_rank, copy->next_row, place->head, share))
            return false;
        for (int64_t channel = 0; channel < rc_tensor_channels(e->c, tensor); channel++)
            sum[channel] += share[channel];
    }
    return true;
}

static bool is_later_share(const rc_evidence *e, rc_tensor tensor, const rc_place *place) {
    return rc_tensor_is_later_share(tensor, rc_tensor_shard(e->layout, tensor, place->rank),
                                    place->row);
}

/* All of rc_judge_row but the worst channel, which few rows need. */
static bool measure(const rc_evidence *e, rc_tensor tensor, rc_place *place, double *got) {
    const rc_shard *shard = rc_tensor_shard(e->layout, tensor, place->rank);
    if (!read_row(e, tensor, place->rank, place->row, place->head, got) ||
        !add_later_shares(e, tensor, place, got))
        return false;
    place->kind = e->truth->kind;
    place->token = shard->token[place->row];
    place->error = rc_judge_distance(e, tensor, got, expected_at(e, tensor, place));
    place->bound = place->token == RC_PADDING
                       ? 0
                       : rc_truth_bound(e->c, e->truth, tensor, place->token, place->head);
    return true;
}

static rc_place with_worst_channel(const rc_evidence *e, rc_tensor tensor, rc_place place,
                                   const double *got) {
    const double *expected = expected_at(e, tensor, &place);
    double largest = -1;
    for (int64_t channel = 0; channel < rc_tensor_channels(e->c, tensor); channel++) {
        double error = distance(got + channel, expected + channel, 1, true);
        place.channel = error > largest ? channel : place.channel;
        largest = fmax(error, largest);
    }
    place.got = got[place.channel];
    place.expected = expected[place.channel];
    return place;
}

bool rc_judge_row(const rc_evidence *e, rc_tensor tensor, rc_place *place, double *got) {
    if (is_later_share(e, tensor, place) || !measure(e, tensor, place, got))
        return false;
    if (rc_place_is_wrong(place))
        *place = with_worst_channel(e, tensor, *place, got);
    return true;
}

static double ratio_of(const rc_place *place) {
    return place->error / place->bound;
}

static void count_row(rc_figures *f, const rc_place *place) {
    f->rows++;
    if (rc_place_is_wrong(place)) {
        f->first_wrong_token =
            f->wrong_rows ? rc_min(f->first_wrong_token, place->token) : place->token;
        f->last_wrong_token = rc_max(f->last_wrong_token, place->token);
        f->wrong_rows++;
    }
}

static void map_row(tally *t, const rc_place *place) {
    int64_t head = rc_bin_of(t->heads, rc_head_number(t->e->c, t->tensor, place->head));
    int32_t *worst = &t->figures.map.percent[head][rc_bin_of(t->tokens, place->token)];
    /* With no error, even a bound of 0 is met. */
    double percent = place->error == 0 ? 1 : 100 * ratio_of(place);
    if (!(percent <= *worst))
        *worst = percent < RC_MAP_MOST_PERCENT ? (int32_t)ceil(percent) : RC_MAP_MOST_PERCENT;
}

static int64_t queries_with_rounded_scores(const rc_evidence *e, const rc_place *key) {
    const rc_rules *rules = &e->truth->rules;
    int64_t group = e->c->heads / e->c->kv_heads;
    int64_t queries = 0;
    for (int64_t head = key->head * group; head < (key->head + 1) * group; head++)
        queries += rc_mask_queries(e->mask, head, key->token)->count;
    return rules->narrow_scaling || rules->scores != RC_SCORES_WIDE ? queries : 0;
}

static void judge_token(tally *t, const rc_place *place, const double *got, rc_sums *sums) {
    const rc_truth *truth = t->e->truth;
    const double *expected = expected_at(t->e, t->tensor, place);
    if (t->figures.rows == 0 || ratio_of(place) > ratio_of(&t->figures.worst))
        t->figures.worst = with_worst_channel(t->e, t->tensor, *place, got);
    count_row(&t->figures, place);
    map_row(t, place);
    if (!rc_kind_is_dense(place->kind) || isinf(*expected) ||
        !rc_truth_is_exact(truth, t->tensor, place->token))
        return;
    rc_sums own =
        rc_sums_of_row(got, expected, rc_tensor_channels(t->e->c, t->tensor),
                       rc_truth_noise(t->e->c, truth, t->tensor, place->token, place->head));
    own.queries = rc_tensor_is_per_key(t->tensor) ? queries_with_rounded_scores(t->e, place) : 0;
    rc_sums_add(sums, &own);
}

/* Not by its length, whose square may underflow. Padding that an implementation adds for itself is
 * its own affair. */
static void judge_padding(tally *t, const rc_place *place, const double *got) {
    t->figures.unfinite_padding_rows += isinf(place->error);
    if (t->tensor >= RC_DQ && t->e->c->layout != RC_OWN &&
        distance(got, zeros, rc_tensor_channels(t->e->c, t->tensor), true) > 0 &&
        t->figures.dirty_rows++ == 0)
        t->figures.first_dirty = with_worst_channel(t->e, t->tensor, *place, got);
}

/* A fault in one tile, rank or head would be thinned out by the others. */
static void judge_group(tally *t, const rc_sums *sums, int64_t rank, int64_t head, rc_band tile) {
    rc_aggregate aggregate = rc_aggregate_of(t->e->c, t->e->truth, t->tensor, sums);
    aggregate.rank = rank;
    aggregate.head = head;
    aggregate.tile = tile;
    rc_aggregate_merge(&t->figures.aggregate, &aggregate);
}

/* Adds to each head's sums. False if the rank has no such result. */
static bool judge_tile(tally *t, int64_t rank, rc_band tile, rc_sums *of_head) {
    double got[RC_MAX_HEAD_DIM];
    int64_t heads = rc_tensor_heads(t->e->c, t->tensor);
    rc_sums of_tile[RC_MAX_HEADS];
    memset(of_tile, 0, heads * sizeof *of_tile);
    for (rc_place place = {.rank = rank, .row = tile.lo}; place.row < tile.hi; place.row++)
        for (place.head = is_later_share(t->e, t->tensor, &place) ? heads : 0; place.head < heads;
             place.head++) {
            if (!measure(t->e, t->tensor, &place, got))
                return false;
            if (place.token != RC_PADDING)
                judge_token(t, &place, got, &of_tile[place.head]);
            else
                judge_padding(t, &place, got);
        }
    for (int64_t head = 0; head < heads; head++) {
        if (of_tile[head].rows > 0 &&
            tile.hi - tile.lo < rc_tensor_shard(t->e->layout, t->tensor, rank)->rows)
            judge_group(t, &of_tile[head], rank, head, tile);
        rc_sums_add(&of_head[head], &of_tile[head]);
    }
    return true;
}

static void judge_rank(tally *t, int64_t rank) {
    int64_t heads = rc_tensor_heads(t->e->c, t->tensor),
            rows = rc_tensor_shard(t->e->layout, t->tensor, rank)->rows;
    rc_sums of_rank = {0}, of_head[RC_MAX_HEADS];
    memset(of_head, 0, heads * sizeof *of_head);
    for (int64_t first = 0; first < rows; first += TILE_ROWS)
        if (!judge_tile(t, rank, (rc_band){first, rc_min(first + TILE_ROWS, rows)}, of_head))
            return;
    for (int64_t head = 0; head < heads; head++) {
        judge_group(t, &of_head[head], rank, head, all_rows);
        rc_sums_add(&of_rank, &of_head[head]);
        rc_sums_add(&t->of_head[head], &of_head[head]);
    }
    judge_group(t, &of_rank, rank, RC_ALL, all_rows);
}

/* The rows that are judged beside their token's first. */
static int64_t whole_copies(const rc_evidence *e, rc_tensor tensor) {
    int64_t count = 0;
    for (int64_t rank = 0; !rc_tensor_table[tensor].summed && rank < e->layout->ranks; rank++) {
        const rc_shard *shard = rc_tensor_shard(e->layout, tensor, rank);
        for (int64_t row = 0; shard->copies && row < shard->rows; row++)
            count += !shard->copies[row].is_first;
    }
    return count;
}

static rc_figures judge_tensor(const rc_evidence *e, rc_tensor tensor) {
    rc_sums all = {0};
    tally t = {e, tensor, rc_error_map_tokens(e->c, tensor),
               rc_error_map_heads(e->whole_case, tensor),
               .figures.aggregate = rc_aggregate_of(e->c, e->truth, tensor, &all)};
    rc_figures *f = &t.figures;
    int64_t heads = rc_tensor_heads(e->c, tensor);
    for (int64_t rank = 0; rank < e->layout->ranks; rank++)
        judge_rank(&t, rank);
    for (int64_t head = 0; head < heads; head++) {
        judge_group(&t, &t.of_head[head], RC_ALL, head, all_rows);
        rc_sums_add(&all, &t.of_head[head]);
    }
    judge_group(&t, &all, RC_ALL, RC_ALL, all_rows);
    int64_t wanted =
        tensor == RC_LSE
            ? f->rows
            : (rc_tensor_rows(&e->truth->exact, tensor) + whole_copies(e, tensor)) * heads;
    f->judged = wanted > 0 || f->dirty_rows > 0;
    f->has_signal = all.has_signal;
    f->relative_bound = all.signal > 0 ? RC_ROW_LIMIT * (double)all.rows / all.signal : 0;
    f->passed = f->judged && f->rows == wanted && f->wrong_rows == 0 && f->dirty_rows == 0 &&
                f->aggregate.passed;
    return *f;
}

/* Too few numbers for statistics or a map. */
static rc_figures judge_per_head(const rc_evidence *e, rc_tensor tensor) {
    rc_figures f = {.judged = true,
                    .aggregate = rc_aggregate_of(e->c, e->truth, tensor, &(rc_sums){0})};
    for (int64_t head = 0; head < e->c->heads; head++) {
        double got[RC_MAX_HEAD_DIM];
        rc_place p = {.head = head};
        if (!measure(e, tensor, &p, got))
            return f;
        p = with_worst_channel(e, tensor, p, got);
        p.rank = p.token = RC_ALL;
        f.worst = head == 0 || ratio_of(&p) > ratio_of(&f.worst) ? p : f.worst;
        f.has_signal |= fabs(p.expected) > p.bound;
        count_row(&f, &p);
    }
    f.passed = f.wrong_rows == 0;
    return f;
}

rc_tensor rc_judge(const rc_evidence *e, rc_figures figures[RC_TENSORS]) {
#pragma omp parallel for schedule(dynamic) if (e->truth->exact.rows * e->c->heads > 1024)
    for (int tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        figures[tensor] = !e->truth->noise[tensor]        ? (rc_figures){0}
                          : rc_tensor_is_per_head(tensor) ? judge_per_head(e, tensor)
                                                          : judge_tensor(e, tensor);
    return rc_first_failed(figures);
}

rc_tensor rc_first_failed(const rc_figures figures[RC_TENSORS]) {
    rc_tensor failed = RC_OUT;
    while (failed < RC_TENSORS && (figures[failed].passed || !figures[failed].judged))
        failed++;
    return failed;
}

void rc_figures_merge(rc_figures *all, const rc_figures *run) {
    const rc_figures before = *all;
    if (!run->judged)
        return;
    if (!before.judged || ratio_of(&run->worst) > ratio_of(&before.worst))
        *all = *run;
    if (!before.judged)
        return;
    const rc_figures *dirty = run->dirty_rows > before.dirty_rows ? run : &before;
    all->aggregate = before.aggregate;
    rc_aggregate_merge(&all->aggregate, &run->aggregate);
    all->dirty_rows = dirty->dirty_rows;
    all->first_dirty = dirty->first_dirty;
    all->has_signal = before.has_signal || run->has_signal;
    all->passed = before.passed && run->passed;
    for (int head = 0; head < RC_MAP_HEADS; head++)
        for (int bin = 0; bin < RC_MAP_TOKENS; bin++)
            all->map.percent[head][bin] =
                (int32_t)rc_max(before.map.percent[head][bin], run->map.percent[head][bin]);
}

rc_verdict rc_verdict_of(rc_status status) {
    return status == RC_OK            ? RC_VERDICT_PASS
           : status == RC_UNAVAILABLE ? RC_VERDICT_SKIPPED
           : status == RC_TIMEOUT     ? RC_VERDICT_HANG
           : status == RC_WRONG       ? RC_VERDICT_FAIL
                                      : RC_VERDICT_CRASH;
}

void rc_result_unjudged(rc_result *result, rc_status status, const char *message) {
    *result = (rc_result){.verdict = rc_verdict_of(status)};
    snprintf(result->message, sizeof result->message, "%s", message);
}

double rc_result_margin(const rc_result *result) {
    double margin = 0;
    for (const rc_figures *f = result->figures + RC_OUT; f < result->figures + RC_TENSORS; f++)
        margin = f->judged ? fmax(margin, ratio_of(&f->worst)) : margin;
    return margin;
}

double rc_result_excess(const rc_result *result) {
    double excess = rc_result_margin(result);
    for (const rc_figures *f = result->figures + RC_OUT; f < result->figures + RC_TENSORS; f++) {
        const rc_aggregate *m = &f->aggregate;
        if (m->kept_bits > 0 && !m->passed)
            return INFINITY;
        if (f->judged)
            excess = fmax(excess, fmax(m->rms / m->rms_bound, fabs(m->bias) / m->bias_bound));
    }
    return result->verdict == RC_VERDICT_FAIL && excess <= 1 ? INFINITY : excess;
}
