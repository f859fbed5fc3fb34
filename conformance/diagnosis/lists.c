#include "conformance/diagnosis/lists.h"

#include "conformance/diagnosis/other_case.h"
#include "reference/problem/slices.h"

#include <string.h>

rc_case rc_lists_as_given(const rc_evidence *e, rc_pool *pool) {
    rc_case c = *e->c;
    rc_mask *given = rc_pool_alloc(pool, c.given_count + 1, sizeof *given);
    rc_error unheard;
    if (!given || (!c.slices && c.top_k == 0))
        return c;
    /* A list has only keys that the slices allow. */
    given[0] = *e->mask;
    given[0].first_head = 0;
    if (c.top_k == 0 && rc_slices_compile(&c, pool, given, &unheard) != RC_OK)
        return c;
    for (int64_t i = 0; i < c.given_count; i++)
        given[i + 1] = c.given[i];
    c.given = given;
    c.given_count++;
    c.top_k = c.slice_count = 0;
    c.slices = NULL;
    return c;
}

/* The first of the base's given masks, misread. The hypothesis has the mask of all the rest. */
typedef struct {
    const rc_mask *listed;
    int64_t first_head;
    int64_t by;     /* the keys are this much too high */
    bool keeps_own; /* besides the right ones */
} misreading;

static bool sees_misread(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const misreading *m = h->context;
    if (!rc_hypothesis_sees(h, head, query, key))
        return false;
    const rc_runs *keys =
        rc_mask_keys(m->listed, m->first_head + head, rc_hypothesis_query(h, query));
    int64_t token = rc_hypothesis_key(h, key);
    return rc_runs_hold(keys, token - m->by) || (m->keeps_own && rc_runs_hold(keys, token));
}

static void enter_misreading(rc_hypothesis_test *test, const rc_hypothesis *rest, int64_t by,
                             bool keeps_own, const char *cause) {
    const misreading m = {test->base->given, test->base->earlier_heads, by, keeps_own};
    rc_hypothesis h = rest ? *rest : (rc_hypothesis){0};
    h.sees = sees_misread;
    h.context = &m;
    rc_hypothesis_try(test, rest ? &h : NULL, "%s", cause);
}

static void end_keys_early(rc_slice *s) {
    s->k.hi -= s->k.hi > s->k.lo;
}

static void start_keys_late(rc_slice *s) {
    s->k.lo += s->k.hi > s->k.lo;
}

static void end_queries_early(rc_slice *s) {
    s->q.hi -= s->q.hi > s->q.lo;
}

static void start_queries_late(rc_slice *s) {
    s->q.lo += s->q.hi > s->q.lo;
}

static void lose_diagonal(rc_slice *s) {
    if (s->type & RC_SLICE_CAUSAL)
        end_keys_early(s);
}

/* A triangle of that size is all that is left of a wide slice. */
static void align_top_left(rc_slice *s) {
    if (s->type == RC_SLICE_CAUSAL)
        s->k.hi = rc_min(s->k.hi, s->k.lo + s->q.hi - s->q.lo);
}

static void lose_type(rc_slice *s) {
    s->type = RC_SLICE_FULL;
}

static void lose_heads(rc_slice *s) {
    s->heads = (rc_band){0, -1};
}

static void enter_changed_slices(rc_hypothesis_test *test, rc_pool *pool) {
    static const struct {
        void (*change)(rc_slice *s);
        const char *cause;
    } faults[] = {
        {lose_diagonal, "slices is off by one: causal slices lack their diagonal"},
        {end_keys_early, "slices is off by one: each slice's keys end one early"},
        {start_keys_late, "slices is off by one: each slice's keys start one late"},
        {end_queries_early, "slices is off by one: each slice's queries end one early"},
        {start_queries_late, "slices is off by one: each slice's queries start one late"},
        {align_top_left, "causal slices are aligned top-left, and not bottom-right"},
        {lose_type, "the slices' types are ignored, and all are full"},
        {lose_heads, "the slices' heads are ignored"},
    };
    const rc_case *c = test->sample->evidence->c;
    rc_slice *slices = rc_pool_alloc(pool, c->slice_count, sizeof *slices);
    rc_case other = *c;
    other.slices = slices;
    for (int f = 0; slices && f < RC_COUNT(faults); f++) {
        for (int64_t i = 0; i < c->slice_count; i++) {
            slices[i] = c->slices[i];
            faults[f].change(&slices[i]);
        }
        test->family.compound = f > 0;
        if (memcmp(slices, c->slices, c->slice_count * sizeof *slices) != 0)
            rc_other_mask_try(test, &other, faults[f].cause);
    }
    test->family.compound = false;
}

static bool sees_local_rows(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const bool *own_rank_only = h->context;
    int64_t token = rc_hypothesis_query(h, query);
    return token != RC_PADDING && rc_hypothesis_key(h, key) != RC_PADDING &&
           (!*own_rank_only || key.rank == query.rank) &&
           rc_mask_sees(h->mask, head, token, key.row);
}

/* One key for each query, or -1, that it sees if it should not, and the other way round. */
static bool sees_but_one(const rc_hypothesis *h, int64_t head, rc_row query, rc_row key) {
    const int32_t *toggled = h->context;
    int64_t token = rc_hypothesis_query(h, query);
    return token != RC_PADDING && rc_hypothesis_key(h, key) != RC_PADDING &&
           rc_hypothesis_sees(h, head, query, key) != (rc_hypothesis_key(h, key) == toggled[token]);
}

enum { LAST_LEFT_OUT, FIRST_LEFT_OUT, FILLER_AS_FIRST, FILLER_AS_LAST, ENTRY_FAULTS };

static void enter_wrong_entries(rc_hypothesis_test *test, rc_pool *pool) {
    static const char *const causes[ENTRY_FAULTS] = {
        "top_k is off by one: the last entry of each list is left out",
        "top_k is off by one: the first entry of each list is left out",
        "the -1s that fill up key_indices are taken for key 0",
        "the -1s that fill up key_indices are taken for the last key"};
    const rc_evidence *e = test->sample->evidence;
    int64_t queries = e->mask->queries, size = e->c->top_k, last_key = e->mask->keys - 1;
    int32_t *list = rc_pool_alloc(pool, size, sizeof *list);
    int32_t *toggled = rc_pool_alloc(pool, ENTRY_FAULTS * queries, sizeof *toggled);
    for (int64_t query = 0; list && toggled && query < queries; query++) {
        rc_mask_list_keys(e->c, e->mask, query, list);
        bool filled = list[size - 1] < 0;
        const int64_t own[ENTRY_FAULTS] = {
            list[size - 1], list[0], filled && !rc_mask_sees(e->mask, 0, query, 0) ? 0 : -1,
            filled && !rc_mask_sees(e->mask, 0, query, last_key) ? last_key : -1};
        for (int fault = 0; fault < ENTRY_FAULTS; fault++)
            toggled[fault * queries + query] = (int32_t)own[fault];
    }
    rc_hypothesis h = rc_hypothesis_right(e);
    h.sees = sees_but_one;
    for (int fault = 0; list && toggled && fault < ENTRY_FAULTS; fault++) {
        h.context = toggled + fault * queries;
        rc_hypothesis_try(test, &h, "%s", causes[fault]);
    }
}

static void enter_local_rows(rc_hypothesis_test *test, const char *what) {
    rc_hypothesis h = rc_hypothesis_right(test->sample->evidence);
    h.sees = sees_local_rows;
    h.context = &(const bool){true};
    rc_hypothesis_try(test, &h, "%s are looked up among the rank's own rows", what);
    h.context = &(const bool){false};
    rc_hypothesis_try(test, &h, "%s are looked up by each block's local rows, and not by token",
                      what);
}

void rc_hypothesis_try_lists(rc_hypothesis_test *test) {
    const rc_case *c = test->sample->evidence->c;
    rc_case others = *test->base;
    if (others.given_count == 0)
        return;
    others.given++;
    others.given_count--;
    rc_pool pool = {0};
    rc_hypothesis made;
    const rc_hypothesis *rest = rc_other_mask(test, &others, &pool, &made) ? &made : NULL;
    const char *name = c->top_k > 0 ? "top_k" : c->slices ? "slices" : c->given->origin;
    rc_hypothesis_try(test, rest, "%s is ignored", name);
    for (int by = -1; by <= 1; by += 2) {
        rc_message_text cause = {0};
        rc_say(&cause, "%s is off by one: its keys are all one too %s", name,
               by > 0 ? "high" : "low");
        enter_misreading(test, rest, by, false, cause.text);
    }
    if (c->ranks > 1)
        enter_local_rows(test, c->top_k > 0 ? "the keys of key_indices" : "the mask's keys");
    if (c->top_k > 0) {
        enter_wrong_entries(test, &pool);
    } else if (c->slices) {
        enter_misreading(test, rest, 1, true,
                         "slices is off by one: each slice's keys end one late");
        enter_misreading(test, rest, -1, true,
                         "slices is off by one: each slice's keys start one early");
        enter_changed_slices(test, &pool);
    }
    rc_pool_free(&pool);
}
