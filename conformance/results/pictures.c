#include "conformance/results/pictures.h"

#include "conformance/formats/case_json.h"

enum { MOST_MASK_BINS = 256, MOST_BORDERS = 64, CLOSE_UP = 24 };

static json_t *unless_negative(int64_t x) {
    return x >= 0 ? json_integer(x) : json_null();
}

static void append_integer(json_t *list, int64_t x) {
    json_array_append_new(list, json_integer(x));
}

static json_t *edges_to_json(rc_bins b) {
    json_t *edges = json_array();
    for (int64_t bin = 0; bin <= b.bins; bin++)
        append_integer(edges, rc_bin_start(b, bin));
    return edges;
}

/* The rank of each token that the bins cover. */
static int32_t *find_owners(const rc_layout *layout, rc_tensor side, rc_bins b, rc_pool *pool) {
    int32_t *owner = rc_pool_zeros(pool, b.count, sizeof *owner);
    for (int32_t rank = 0; owner && rank < layout->ranks; rank++) {
        const rc_shard *shard = rc_tensor_shard(layout, side, rank);
        for (const int64_t *token = shard->token; token < shard->token + shard->rows; token++)
            if (*token >= b.first && *token < b.first + b.count)
                owner[*token - b.first] = rank;
    }
    return owner;
}

/* One token speaks for a bin. Its place in the bin varies, or a stripe could show one rank only. */
static json_t *ranks_to_json(const int32_t *owner, rc_bins b) {
    json_t *ranks = json_array();
    for (int64_t bin = 0; bin < b.bins; bin++) {
        int64_t start = rc_bin_start(b, bin), width = rc_bin_start(b, bin + 1) - start;
        append_integer(ranks, owner[start - b.first + bin % width]);
    }
    return ranks;
}

static json_t *pieces_to_json(const int32_t *owner, rc_bins b) {
    json_t *pieces = json_array();
    for (int64_t i = 0; i < b.count && json_array_size(pieces) <= MOST_BORDERS; i++)
        if (i == 0 || owner[i] != owner[i - 1])
            json_array_append_new(pieces,
                                  rc_integers_to_json((int64_t[]){b.first + i, owner[i]}, 2));
    if (json_array_size(pieces) <= MOST_BORDERS)
        return pieces;
    json_decref(pieces);
    return json_null();
}

/* A plan without shards has no ranks to show. */
static json_t *axis_to_json(const rc_plan *plan, rc_tensor side, rc_bins b) {
    if (!plan->layout.shards)
        return json_pack("{so sn sn}", "edges", edges_to_json(b), "ranks", "pieces");
    rc_pool pool = {0};
    const int32_t *owner = find_owners(&plan->layout, side, b, &pool);
    json_t *axis = owner ? json_pack("{so so so}", "edges", edges_to_json(b), "ranks",
                                     ranks_to_json(owner, b), "pieces", pieces_to_json(owner, b))
                         : NULL;
    rc_pool_free(&pool);
    return axis;
}

/* The bins of keys that one bin of queries sees. */
typedef struct {
    rc_bins keys;
    int64_t changes[MOST_MASK_BINS + 1]; /* a bin is seen if their sum up to it is not 0 */
} seen_bins;

static void add_seen(void *context, rc_span tokens, int sign) {
    seen_bins *seen = context;
    int64_t lo = rc_max(tokens.lo, seen->keys.first),
            hi = rc_min(tokens.hi, seen->keys.first + seen->keys.count);
    if (sign > 0 && lo < hi) {
        seen->changes[rc_bin_of(seen->keys, lo)]++;
        seen->changes[rc_bin_of(seen->keys, hi - 1) + 1]--;
    }
}

static json_t *runs_to_json(const rc_runs *of_query, rc_bins queries, rc_bins keys) {
    json_t *runs = json_array();
    for (int64_t bin = 0; bin < queries.bins; bin++) {
        seen_bins seen = {.keys = keys};
        for (int64_t first = rc_bin_start(queries, bin), q = first;
             q < rc_bin_start(queries, bin + 1); q++)
            rc_runs_compare(q > first ? &of_query[q - 1] : &(rc_runs){0}, &of_query[q], add_seen,
                            &seen);
        for (int64_t end = 0, start = 0, depth = 0; end <= keys.bins;
             depth += seen.changes[end++]) {
            start = depth == 0 ? end : start;
            if (depth > 0 && depth + seen.changes[end] == 0)
                json_array_append_new(runs, rc_integers_to_json((int64_t[]){bin, start, end}, 3));
        }
    }
    return runs;
}

static json_t *groups_to_json(const rc_mask *mask, rc_bins queries, rc_bins keys) {
    json_t *groups = json_array();
    for (const rc_mask_group *g = mask->groups; g < mask->groups + mask->group_count; g++)
        json_array_append_new(groups,
                              json_pack("{s[ii] so}", "heads", g->heads.lo, g->heads.hi, "visible",
                                        runs_to_json(g->of_query, queries, keys)));
    return groups;
}

static json_t *mask_to_json(const rc_plan *plan, rc_bins queries, rc_bins keys) {
    return json_pack("{so so so}", "queries", axis_to_json(plan, RC_Q, queries), "keys",
                     axis_to_json(plan, RC_K, keys), "groups",
                     groups_to_json(&plan->mask, queries, keys));
}

json_t *rc_mask_picture(const rc_plan *plan) {
    return mask_to_json(plan, rc_bins_of(rc_case_tokens(&plan->c), MOST_MASK_BINS),
                        rc_bins_of(rc_case_keys(&plan->c), MOST_MASK_BINS));
}

static rc_bins around(int64_t token, int64_t count) {
    rc_bins b = rc_bins_of(rc_min(count, CLOSE_UP), CLOSE_UP);
    b.first = rc_clamp(token - CLOSE_UP / 2, 0, count - b.count);
    return b;
}

static json_t *close_up_to_json(const rc_plan *plan, const rc_findings *found) {
    const rc_finding *f = found->each;
    if (found->count == 0 || f->fault == RC_SEES_PADDING)
        return json_null();
    /* Of a run, the end nearest the diagonal is the likeliest to be at the mask's edge. */
    int64_t key = rc_clamp(f->queries.first, f->keys.first, f->keys.last);
    return mask_to_json(plan, around(f->queries.first, rc_case_tokens(&plan->c)),
                        around(key, rc_case_keys(&plan->c)));
}

static json_t *side_to_json(rc_pair_side s) {
    return json_pack("{sI sI sI so}", "first", (json_int_t)s.first, "last", (json_int_t)s.last,
                     "count", (json_int_t)s.count, "rank", unless_negative(s.rank));
}

static json_t *pairs_to_json(const rc_findings *found) {
    static const char *const faults[] = {[RC_MISSED] = "missed",
                                         [RC_EXTRA] = "extra",
                                         [RC_DOUBLED] = "doubled",
                                         [RC_SEES_PADDING] = "padding"};
    json_t *pairs = json_array();
    for (const rc_finding *f = found->each; f < found->each + found->count; f++)
        json_array_append_new(
            pairs, json_pack("{ss so so sI so}", "fault", faults[f->fault], "queries",
                             side_to_json(f->queries), "keys",
                             f->fault == RC_SEES_PADDING ? json_null() : side_to_json(f->keys),
                             "head", (json_int_t)f->head, "step", unless_negative(f->step)));
    return pairs;
}

static json_t *errors_to_json(const rc_case *c, rc_tensor tensor, const rc_error_map *map) {
    const rc_bins tokens = rc_error_map_tokens(c, tensor), heads = rc_error_map_heads(c, tensor);
    json_t *percent = json_array();
    for (int64_t head = 0; head < heads.bins; head++) {
        json_t *line = json_array();
        for (int64_t bin = 0; bin < tokens.bins; bin++)
            append_integer(line, map->percent[head][bin]);
        json_array_append_new(percent, line);
    }
    return json_pack("{ss so so so}", "axis", rc_tensor_is_per_key(tensor) ? "keys" : "queries",
                     "tokens", edges_to_json(tokens), "heads", edges_to_json(heads), "percent",
                     percent);
}

json_t *rc_result_pictures(const rc_case *c, const rc_result *result) {
    json_t *errors = json_object(), *pictures = NULL;
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        if (result->figures[t].judged)
            json_object_set_new(errors, rc_tensor_table[t].name,
                                errors_to_json(c, t, &result->figures[t].map));
    rc_pool pool = {0};
    rc_plan plan = {.c = *c};
    rc_error err;
    /* An implementation's own layout is not kept, and ours would mislead. */
    if (json_object_size(errors) > 0 && rc_mask_make(c, &pool, &plan.mask, &err) == RC_OK &&
        (c->layout == RC_OWN || rc_layout_make(c, &pool, &plan.layout, &err) == RC_OK))
        pictures = json_pack("{sO so so so}", "errors", errors, "mask", rc_mask_picture(&plan),
                             "pairs", pairs_to_json(&result->findings), "close_up",
                             close_up_to_json(&plan, &result->findings));
    rc_pool_free(&pool);
    json_decref(errors);
    return pictures;
}
