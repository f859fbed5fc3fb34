/* Sizes are per channel, and in units of one pair. */
#include "conformance/inputs/probe.h"
#include "conformance/bounds/models.h"

/* A probe asks only whether each pair is there, and leaves precision to the other runs. So it
 * allows this much to roundings that the model does not know. */
static const double least_bound = 1.0 / 3;

/* Above this, rounding could hide a pair. */
static const double most_useful_bound = 0.75;

typedef struct {
    const rc_case *c;
    const rc_rules *rules;
    const rc_truth *truth;
    rc_probe probe;
    rc_scatter scatter;
    double density[RC_ROW_RESULTS_END];
} model;

/* What one row sums over. */
typedef struct {
    rc_summands pairs;
    double heads;        /* that add to one channel at most */
    rc_summands in_lane; /* the pairs of those */
    double gaps;         /* likewise */
    double most_keys;    /* of the queries in those pairs, or more */
} extent;

static extent extent_of(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    const rc_mask *mask = m->probe.mask;
    if (!rc_tensor_is_per_key(tensor)) {
        const rc_runs *keys = rc_mask_keys(mask, head, token);
        return (extent){rc_summands_of_row(keys), 1, rc_summands_of_row(keys), keys->gaps,
                        keys->count + 1};
    }
    int64_t group = m->c->heads / m->c->kv_heads;
    extent e = {rc_summands_of_key(m->c, mask, head, token),
                (double)rc_ceil_div(group, m->probe.head_lanes),
                .most_keys = (double)mask->most_of_query.pairs + 1};
    for (int64_t h = head * group; h < (head + 1) * group; h++) {
        const rc_runs *queries = rc_mask_queries(mask, h, token);
        const rc_summands own = rc_summands_of_row(queries);
        e.in_lane = (rc_summands){fmax(e.in_lane.count, e.heads * own.count),
                                  fmax(e.in_lane.reach, e.heads * own.reach)};
        e.gaps = fmax(e.gaps, e.heads * queries->gaps);
    }
    return e;
}

/* What the row's gaps add to the square of a channel's sum. Codes that are not neighbours have
 * random signs, unless there are too few channels to choose from. */
static double scattered2(const model *m, rc_tensor tensor, extent e) {
    double runs = fmin(e.gaps * (double)m->c->ranks, e.in_lane.count);
    if (rc_tensor_channels(m->c, tensor) < 4 && e.gaps > 1)
        return runs * runs;
    return runs > 0 ? fmin(runs / 2, e.in_lane.count * m->density[tensor]) : 0;
}

static double largest_channel(const model *m, rc_tensor tensor, int64_t token, int64_t head) {
    const double *row = rc_tensor_at(m->c, &m->truth->exact, tensor, token, head);
    double largest = 0;
    int64_t channels = rc_tensor_channels(m->c, tensor);
#pragma omp simd reduction(max : largest)
    for (int64_t channel = 0; channel < channels; channel++)
        largest = fabs(row[channel]) > largest ? fabs(row[channel]) : largest;
    return largest;
}

static double coded_noise(const model *m, rc_tensor tensor, extent e, double pair, double result) {
    const rc_case *c = m->c;
    double u = rc_noise_roundoff(c, m->rules), underflow = rc_noise_underflow(c->dtype) / pair;
    /* Of one term: P is rounded, then dP - delta and dS, and any of them may underflow. */
    double term2 = (tensor == RC_DQ || tensor == RC_DK ? 3 : 1) * u * u +
                   rc_square(rc_noise_underflow(c->dtype) * e.most_keys) +
                   rc_square(underflow * fmax(fabs(c->scale), 1));

    /* A run of one rank's codes sums to 0 or 1 equally often. */
    int64_t cuts = tensor < RC_DK ? m->scatter.keys : m->scatter.queries;
    double runs = fmin(e.in_lane.count, rc_noise_runs(c, cuts) * e.heads);
    double sum2 = fmax(runs / 2 + 1 + scattered2(m, tensor, e), rc_square(result / pair));
    double steps = rc_noise_narrow_steps(c, m->rules, tensor, e.in_lane);
    double noise2 =
        sum2 * (term2 + (2 + steps) * u * u) + underflow * underflow * (runs + steps + 1);

    /* A query's terms all round alike, and cancel as the codes do. A key's terms do not. */
    if (tensor >= RC_DK)
        noise2 += term2 * e.in_lane.count * m->density[tensor];

    /* The wide type: sums in any order, and the merge a - w (a - b) where a has few keys. */
    double weight = rc_noise_wide_error(c, 0, log(e.most_keys), e.most_keys);
    double merge_noise2 = 2 * rc_square(rc_dtype_roundoff(rc_dtype_wide(c->dtype)) * e.most_keys);
    return sqrt(noise2 + weight * weight * e.pairs.count + (tensor == RC_OUT ? merge_noise2 : 0));
}

/* A result that this probe has no codes for is 0, or must be right to a third of its terms. */
static double uncoded_noise(const model *m, rc_tensor tensor, extent e) {
    double terms = tensor == RC_OUT ? 1 : tensor == RC_DV ? e.pairs.count * m->probe.weight : 0;
    double rounding = rc_noise_roundoff(m->c, m->rules) *
                      sqrt(3 + rc_noise_narrow_steps(m->c, m->rules, tensor, e.pairs));
    return terms * fmax(least_bound / RC_ROW_LIMIT, rounding) +
           rc_noise_underflow(m->c->dtype) * (e.pairs.count + 1);
}

static double noise_of(const model *m, rc_tensor tensor, int64_t token, int64_t head,
                       bool *pair_undetectable) {
    extent e = extent_of(m, tensor, token, head);
    if (tensor == RC_LSE)
        return hypot(rc_noise_wide_error(m->c, 0, log(e.most_keys), e.pairs.count),
                     rc_noise_exp_error(m->c, m->rules));
    if (e.pairs.count == 0)
        return rc_noise_underflow(m->c->dtype);
    if (rc_probe_for(tensor) != m->truth->kind)
        return uncoded_noise(m, tensor, e);
    double pair = fabs(rc_probe_pair(&m->probe, &m->truth->exact, tensor, token, head));
    /* Where a pair itself underflows, all that is left is the sum of those errors. */
    if (pair < rc_noise_underflow(m->c->dtype)) {
        *pair_undetectable |= m->c->scale != 0;
        return 4 * rc_noise_underflow(m->c->dtype) * e.pairs.count;
    }
    double noise = coded_noise(m, tensor, e, pair, largest_channel(m, tensor, token, head));
    *pair_undetectable |= RC_ROW_LIMIT * noise > most_useful_bound;
    return pair * fmax(noise, least_bound / RC_ROW_LIMIT);
}

void rc_noise_probe(const rc_problem *problem, const rc_rules *rules, rc_scatter scatter,
                    rc_truth *truth) {
    const rc_case *c = &problem->c;
    model m = {c, rules, truth, rc_probe_make(c, &problem->mask), .scatter = scatter};
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END && truth->noise[t]; t++) {
        int64_t heads = rc_tensor_heads(c, t), rows = rc_tensor_rows(&truth->exact, t) * heads;
        bool pair_undetectable = false;
        m.density[t] = rc_probe_density(&m.probe, t);
#pragma omp parallel for reduction(| : pair_undetectable) if (rows > 4096)
        for (int64_t i = 0; i < rows; i++)
            truth->noise[t][i] = noise_of(&m, t, i / heads, i % heads, &pair_undetectable);
        truth->pair_undetectable[t] = pair_undetectable;
    }
}
