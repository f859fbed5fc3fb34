#include "conformance/trial.h"

#include "conformance/diagnosis/report.h"
#include "conformance/inputs.h"
#include "reference/exact/attention.h"

/* One case, and what its runs have shown so far. */
typedef struct {
    rc_trials *trials;
    const rc_case *c;
    const rc_subject *subject;
    rc_layout layout;
    rc_result *result;
    rc_report report;
    rc_verdict unjudged; /* the worst of the runs that gave the judge nothing */
    rc_error why;
} trial;

/* The rounding model keeps some 200 bytes per token and head, and one more truth is kept. */
double rc_trials_bytes(const rc_case *c) {
    int64_t tokens = rc_case_tokens(c);
    return rc_exact_bytes(c, tokens) + rc_tensors_bytes(c, tokens, RC_FP64) +
           200.0 * (double)(tokens * c->heads);
}

rc_status rc_trials_take(const rc_case *c, rc_error *err) {
    if (rc_case_tokens(c) == 0)
        return RC_FAIL(err, RC_UNAVAILABLE, "no tokens, so nothing to judge");
    return rc_memory_check(rc_trials_bytes(c) + rc_tensors_bytes(c, rc_case_rows(c), RC_FP64), err);
}

void rc_trials_free(rc_trials *trials) {
    rc_pool_free(&trials->pool);
    trials->has_truth = false;
}

/* Drops the kept truth unless it serves this case. */
static void turn_to(rc_trials *trials, const rc_case *c) {
    rc_case problem = *c;
    problem.layout = RC_CONTIGUOUS;
    problem.scope = RC_PER_STREAM;
    problem.uneven = RC_SPLIT;
    uint64_t hash = rc_case_hash(&problem);
    if (!trials->has_truth || trials->problem_hash != hash || trials->seed != c->seed)
        rc_trials_free(trials);
    trials->problem_hash = hash;
    trials->seed = c->seed;
}

static void judge(trial *t, const rc_truth *truth, const rc_tensors *results) {
    const rc_evidence evidence = {t->c, &t->layout, truth, results};
    rc_figures figures[RC_TENSORS];
    rc_tensor failed = rc_judge(&evidence, figures);
    rc_report_add(&t->report, &evidence, figures, failed);
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++)
        rc_figures_merge(&t->result->figures[tensor], &figures[tensor]);
}

/* A pass here means only that the run was judged. */
static rc_verdict take_run(trial *t, rc_kind kind, rc_pool *pool, rc_error *why) {
    rc_trials *trials = t->trials;
    bool keeps = kind == RC_NORMAL, kept = keeps && trials->has_truth;
    rc_pool *home = keeps ? &trials->pool : pool;
    rc_truth own, *truth = keeps ? &trials->truth : &own;
    rc_tensors whole = trials->truth.exact;
    if (!kept && rc_inputs_make(t->c, kind, &t->layout, home, &whole, why) != RC_OK)
        return RC_VERDICT_SKIPPED;

    const rc_run run = {t->c, kind, &t->layout, &whole, pool};
    const rc_tensors *results;
    rc_verdict verdict = t->subject->answer(t->subject, &run, &results, why);
    if (verdict != RC_VERDICT_PASS)
        return verdict;
    if (!kept && rc_truth_make(t->c, kind, &trials->rules, &whole, home, truth, why) != RC_OK)
        return RC_VERDICT_SKIPPED;
    trials->has_truth |= keeps;
    judge(t, truth, results);
    return RC_VERDICT_PASS;
}

/* A run that was skipped must not count as passed. */
static bool is_worse(rc_verdict a, rc_verdict b) {
    return a != RC_VERDICT_PASS && (b == RC_VERDICT_PASS || a > b);
}

static void take_runs(trial *t) {
    for (rc_kind kind = 0; kind < RC_KINDS; kind++) {
        if (!rc_rules_have_run(&t->trials->rules, kind))
            continue;
        rc_pool pool = {0};
        rc_error why;
        rc_verdict verdict = take_run(t, kind, &pool, &why);
        rc_pool_free(&pool);
        if (is_worse(verdict, t->unjudged)) {
            t->unjudged = verdict;
            t->why = why;
        }
    }
}

void rc_trials_judge(rc_trials *trials, const rc_case *c, const rc_subject *subject,
                     rc_result *result) {
    trial t = {trials, c, subject, .result = result, .unjudged = RC_VERDICT_PASS};
    rc_pool pool = {0};
    *result = (rc_result){0};
    turn_to(trials, c);
    if (rc_trials_take(c, &t.why) == RC_OK && rc_layout_make(c, &pool, &t.layout, &t.why) == RC_OK)
        take_runs(&t);
    else
        t.unjudged = RC_VERDICT_SKIPPED;
    rc_pool_free(&pool);

    rc_verdict judged = t.report.failed ? RC_VERDICT_FAIL : RC_VERDICT_PASS;
    bool decided_by_judge = t.unjudged == judged || is_worse(judged, t.unjudged);
    result->verdict = decided_by_judge ? judged : t.unjudged;
    bool has_reason = t.unjudged != RC_VERDICT_PASS && t.unjudged >= result->verdict;
    rc_report_write(&t.report, has_reason ? t.why.message : NULL, result);
}
