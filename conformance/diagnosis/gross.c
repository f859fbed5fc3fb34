#include "conformance/diagnosis/gross.h"

#include "conformance/diagnosis/hypothesis.h"
#include "conformance/diagnosis/sample.h"
#include "conformance/diagnosis/terms.h"
#include "conformance/inputs/probe.h"
#include "reference/base/vector.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { ROWS_FOR_ZEROS = 1024, ROWS_FOR_SCALE = 24, KEYS_PER_RANK = 32, QUERIES_PER_KEY = 128 };

/* A faulty result is rounded too, which may take it back toward the truth. */
static const double sure_to_fail = 4.0 / 3;

/* No few rows may speak for a tensor. */
static const double worst_row = 16;

/* Multiply-adds, about a second's worth, after which a rank that has had one try gets no more. */
static const double affordable_work = 2e9;

static const double zeros[RC_MAX_HEAD_DIM];

static const double *truth_at(const rc_evidence *e, rc_tensor tensor, int64_t token, int64_t head) {
    return rc_tensor_at(e->c, &e->truth->exact, tensor, token, head);
}

/* How far this row is from the truth, in units of its bound. 0 if only the reference's own rounding
 * tells them apart. */
static double excess(const rc_evidence *e, rc_tensor tensor, int64_t token, int64_t head,
                     const double *row) {
    double ratio = rc_judge_distance(e, tensor, row, truth_at(e, tensor, token, head)) /
                   rc_truth_bound(e->c, e->truth, tensor, token, head);
    double rounding =
        2 * rc_dtype_roundoff(RC_FP64) / rc_dtype_roundoff(rc_dtype_wide(e->c->dtype));
    return ratio > rounding ? ratio : 0;
}

static void record(uint8_t *outcome, double ratio) {
    *outcome = (uint8_t)rc_max(*outcome, ratio > sure_to_fail ? RC_WOULD_FAIL
                                         : ratio > 0          ? RC_WOULD_PASS
                                                              : RC_CHANGES_NOTHING);
}

/* A typical row must fail, or zeros on all but a few would pass. */
static void try_zeros(rc_gross_faults *faults, const rc_evidence *e, rc_tensor tensor) {
    int64_t heads = rc_tensor_heads(e->c, tensor), changed = 0;
    int64_t rows = rc_tensor_rows(&e->truth->exact, tensor) * heads;
    double sum = 0, size = 0;
    /* The stride takes the heads in turn. */
    for (int64_t stride = rows / ROWS_FOR_ZEROS / heads * heads + 1, start = 0;
         start < stride && changed < ROWS_FOR_ZEROS / 2; start++)
        for (int64_t i = start; i < rows; i += stride) {
            if (!rc_truth_is_exact(e->truth, tensor, i / heads))
                continue;
            double ratio = excess(e, tensor, i / heads, i % heads, zeros);
            sum += fmin(ratio, worst_row);
            size += rc_judge_distance(e, tensor, zeros, truth_at(e, tensor, i / heads, i % heads));
            changed += ratio > 0;
        }
    if (changed == 0)
        return;
    record(&faults->zeros[tensor], sum / (double)changed);
    faults->underflows |= faults->zeros[tensor] == RC_WOULD_PASS && e->c->dtype == RC_FP16 &&
                          tensor >= RC_DQ && size < 0x1p-14 * (double)changed;
}

static void try_zero_dsinks(rc_gross_faults *faults, const rc_evidence *e) {
    for (int64_t head = 0; head < e->c->heads; head++)
        record(&faults->zeros[RC_DSINKS],
               fabs(rc_tensor_doubles(&e->truth->exact, RC_DSINKS)[head]) /
                   (RC_ROW_LIMIT * e->truth->noise[RC_DSINKS][head]));
}

static void try_scale(rc_gross_faults *faults, const rc_evidence *e,
                      const rc_figures figures[RC_TENSORS], rc_pool *pool) {
    const rc_owner *owners = rc_terms_owners(e, RC_Q, pool);
    rc_hypothesis_block *blocks = rc_pool_alloc(pool, e->c->ranks, sizeof *blocks);
    rc_hypothesis h = rc_hypothesis_right(e);
    h.scale *= 2;
    h.saved = RC_FROM_FAULTY_FORWARD;
    int64_t tokens = e->truth->exact.rows;
    for (int n = 0; !pool->exhausted && tokens > 0 && n < ROWS_FOR_SCALE; n++) {
        int64_t token = (int64_t)(rc_evenly_spread(n, M_SQRT2) * (double)tokens),
                head = n % e->c->heads;
        /* The last query of a sequence has keys if any has. */
        while (token + 1 < tokens && (!rc_truth_is_exact(e->truth, RC_OUT, token) ||
                                      rc_mask_keys(e->mask, head, token)->count < 2))
            token++;
        const rc_place place = {.rank = owners[token].rank, .row = owners[token].row, .head = head};
        for (rc_tensor t = RC_OUT; t <= RC_DQ && faults->scale != RC_WOULD_FAIL; t++) {
            double row[RC_MAX_HEAD_DIM];
            if (!figures[t].judged)
                continue;
            rc_hypothesis_row(&h, e, t, &place, blocks, row);
            record(&faults->scale, excess(e, t, token, head, row));
        }
        if (faults->scale == RC_WOULD_FAIL)
            return;
    }
}

/* The search for rows of one tensor that would miss each rank's keys. */
typedef struct {
    const rc_evidence *e;
    const rc_owner *query_owners, *key_owners;
    rc_tensor tensor;
    uint8_t *outcomes;     /* by rank */
    double *masses, *sums; /* of one row's terms, by rank */
    double work;
} key_search;

/* Of the first queries that see the key, and others spread over the rest, the one in which it is
 * worst; or -1. A ring loses keys on their way, so those of other ranks go first. */
static int64_t worst_query(const key_search *s, int64_t key, int64_t head) {
    const rc_evidence *e = s->e;
    const rc_runs *queries = rc_mask_queries(e->mask, head, key);
    int64_t best = -1, tried = 0, stride = queries->count / QUERIES_PER_KEY + 1;
    double worst = 0;
    bool elsewhere = false;
    rc_runs_walk walk = {.runs = queries};
    for (int64_t index = 0; index < queries->count; index++) {
        int64_t query = rc_runs_nth(&walk, index);
        if (!rc_truth_is_exact(e->truth, RC_OUT, query))
            continue;
        const rc_term term = rc_term_of(e, s->tensor, query, key, head);
        double size = fabs(term.factor) / rc_truth_bound(e->c, e->truth, s->tensor, query, head);
        bool other_rank = s->query_owners[query].rank != s->key_owners[key].rank;
        if (best < 0 || (other_rank != elsewhere ? other_rank : size > worst)) {
            best = query;
            worst = size;
            elsewhere = other_rank;
        }
        index += ++tried > QUERIES_PER_KEY ? stride - 1 : 0;
    }
    return best;
}

static void add_to_rank(void *context, const rc_term *term) {
    key_search *s = context;
    int64_t rank = s->key_owners[term->token].rank,
            channels = rc_tensor_channels(s->e->c, s->tensor);
    s->work += 3 * (double)channels;
    s->masses[rank] += term->p;
    rc_vector_blend(s->sums + rank * channels, 1, term->factor, term->vector, channels);
}

/* One row speaks for every other rank that it sees, and for its own if that is the one `wanted`. */
static void try_row(key_search *s, int64_t query, int64_t head, int64_t wanted) {
    const rc_evidence *e = s->e;
    int64_t ranks = e->layout->ranks, channels = rc_tensor_channels(e->c, s->tensor);
    memset(s->masses, 0, ranks * sizeof(double));
    memset(s->sums, 0, ranks * channels * sizeof(double));
    s->work += (double)((ranks + 4 * (int64_t)QUERIES_PER_KEY) * channels);
    rc_terms_visit(e, s->tensor, query, head, add_to_rank, s);
    for (int64_t rank = 0; rank < ranks; rank++) {
        if (s->masses[rank] == 0 || s->outcomes[rank] == RC_WOULD_FAIL ||
            (rank == s->query_owners[query].rank && rank != wanted))
            continue;
        double *row = s->sums + rank * channels, kept = 1 - s->masses[rank];
        double factor = s->tensor != RC_OUT ? 1 : kept > 1e-6 ? 1 / kept : 0;
        rc_vector_blend(row, -factor, factor, truth_at(e, s->tensor, query, head), channels);
        record(&s->outcomes[rank], excess(e, s->tensor, query, head, row));
    }
}

/* The rank's first key from a place on that some query sees, or RC_PADDING. */
static int64_t seen_key(const rc_evidence *e, int64_t rank, double place, int64_t head) {
    const rc_shard *keys = &e->layout->key_shards[rank];
    for (int64_t n = 0, first = (int64_t)(place * (double)keys->rows); n < keys->rows; n++) {
        int64_t key = keys->token[(first + n) % keys->rows];
        if (key != RC_PADDING && rc_mask_queries(e->mask, head, key)->count > 0)
            return key;
    }
    return RC_PADDING;
}

static void try_lost_keys(uint8_t *outcomes, const rc_evidence *e, rc_tensor tensor,
                          rc_pool *pool) {
    int64_t ranks = e->layout->ranks, heads = e->c->heads;
    key_search s = {
        e,
        rc_terms_owners(e, RC_Q, pool),
        rc_terms_owners(e, RC_K, pool),
        tensor,
        outcomes,
        .masses = rc_pool_alloc(pool, ranks, sizeof(double)),
        .sums = rc_pool_alloc(pool, ranks * rc_tensor_channels(e->c, tensor), sizeof(double))};
    for (int n = 0; !pool->exhausted && n < KEYS_PER_RANK; n++) {
        /* Attention is often local, so a rank's last key matters most to the next rank. */
        double place =
            n < rc_min(heads, KEYS_PER_RANK / 4) ? 1 - DBL_EPSILON : rc_evenly_spread(n, M_SQRT2);
        int64_t head = heads <= KEYS_PER_RANK / 4
                           ? n % heads
                           : (int64_t)(rc_evenly_spread(n, sqrt(3)) * (double)heads);
        for (int64_t rank = 0; rank < ranks; rank++) {
            int64_t key =
                outcomes[rank] == RC_WOULD_FAIL ? RC_PADDING : seen_key(e, rank, place, head);
            int64_t query = key == RC_PADDING || (n > 0 && s.work > affordable_work)
                                ? -1
                                : worst_query(&s, key, head);
            if (query >= 0)
                try_row(&s, query, head, rank);
        }
    }
}

static bool all_would_fail(const uint8_t *outcomes, int64_t count) {
    return !memchr(outcomes, RC_CHANGES_NOTHING, count) && !memchr(outcomes, RC_WOULD_PASS, count);
}

rc_status rc_gross_faults_try(rc_gross_faults *faults, const rc_evidence *e,
                              const rc_figures figures[RC_TENSORS], rc_error *err) {
    rc_kind kind = e->truth->kind;
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++)
        if (figures[t].judged && faults->zeros[t] != RC_WOULD_FAIL)
            try_zeros(faults, e, t);
    if (figures[RC_DSINKS].judged)
        try_zero_dsinks(faults, e);
    rc_pool pool = {0};
    if (faults->scale != RC_WOULD_FAIL && !rc_kind_is_probe(kind))
        try_scale(faults, e, figures, &pool);
    for (int backward = 0; backward < 2; backward++) {
        rc_tensor t = backward ? RC_DQ : RC_OUT;
        uint8_t *outcomes = faults->lost_keys[backward];
        if (!figures[t].judged || all_would_fail(outcomes, e->layout->ranks))
            continue;
        /* A probe that shows one lost pair shows many. */
        if (kind == rc_probe_for(t) && !e->truth->pair_undetectable[t])
            memset(outcomes, RC_WOULD_FAIL, e->layout->ranks);
        else if (!rc_kind_is_probe(kind))
            try_lost_keys(outcomes, e, t, &pool);
    }
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
    rc_pool_free(&pool);
    return status;
}

bool rc_gross_faults_say(const rc_gross_faults *faults, rc_message_text *message) {
    rc_message_text list = {0};
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (faults->zeros[t] == RC_WOULD_PASS)
            rc_say_item(&list, ", ", "zeros in most of %s", rc_tensor_table[t].name);
    for (int backward = 0; backward < 2; backward++)
        if (memchr(faults->lost_keys[backward], RC_WOULD_PASS, RC_MAX_RANKS))
            rc_say_item(&list, ", ", "a rank's keys lost in %s", backward ? "dq" : "out");
    if (faults->scale == RC_WOULD_PASS)
        rc_say_item(&list, ", ", "twice the scale");
    if (*list.text)
        rc_say(message, "nothing failed, but on these inputs a gross fault could pass too: %s",
               list.text);
    return *list.text;
}
