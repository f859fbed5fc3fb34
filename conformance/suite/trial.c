#include "conformance/suite/trial.h"

#include "conformance/diagnosis/coverage.h"
#include "conformance/diagnosis/report.h"
#include "conformance/inputs/sampling.h"
#include "reference/exact/attention.h"

#include <math.h>

/* One case, and what its runs have shown so far. */
typedef struct {
    rc_trials *trials;
    const rc_case *c;
    const rc_subject *subject;
    rc_problem problem;
    rc_result *result;
    rc_report report;
    rc_coverage coverage;
    rc_verdict unjudged; /* the worst of the runs that gave the judge nothing */
    rc_error why;
} trial;

/* A part's inputs and, once it is needed, their truth. */
typedef struct {
    rc_problem part;
    rc_pool *pool;
    rc_truth *truth; /* until `solved`, only the inputs in `exact` */
    bool *solved;
} part_truth;

/* A larger truth would take much of the memory, for what little time it could save. */
static bool keeps_truth(const rc_case *c) {
    return rc_tensors_bytes(c, rc_tensors_whole(c, RC_FP64)) <= 1 << 30;
}

/* The rounding model keeps some 250 bytes per token and head. */
double rc_trials_bytes(const rc_case *c) {
    const rc_case part = rc_inputs_part(c, 0);
    const rc_tensors shape = rc_tensors_whole(c, RC_FP64);
    return rc_exact_bytes(&part, shape) + rc_mask_bytes(c) +
           250.0 * (double)(rc_max(shape.rows, shape.key_rows) * part.heads) +
           (keeps_truth(c) ? rc_tensors_bytes(c, shape) : 0);
}

double rc_judging_bytes(const rc_case *c) {
    return rc_trials_bytes(c) + rc_tensors_bytes(c, rc_tensors_padded(c, c->dtype));
}

static bool has_tokens(const rc_case *c) {
    return rc_case_tokens(c) + rc_case_keys(c) > 0;
}

rc_status rc_trials_take(const rc_case *c, rc_error *err) {
    if (!has_tokens(c))
        return RC_FAIL(err, RC_UNAVAILABLE, "no tokens, so nothing to judge");
    return rc_memory_check(rc_judging_bytes(c), err);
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

static rc_status make_inputs(const part_truth *q, rc_kind kind, rc_error *err) {
    return *q->solved ? RC_OK : rc_inputs_make(&q->part, kind, q->pool, &q->truth->exact, err);
}

static void add_severity(rc_severity *s, const rc_figures *f) {
    if (f->judged)
        *s = (rc_severity){true, s->failed || !f->passed,
                           fmax(s->worst, f->worst.error / f->worst.bound),
                           fmax(s->rms, isnan(f->aggregate.rms) ? INFINITY : f->aggregate.rms),
                           rc_max(s->wrong_rows, f->wrong_rows + f->dirty_rows)};
}

static rc_status judge(trial *t, const part_truth *q, rc_kind kind, const rc_answer *answer,
                       rc_error *err) {
    const rc_tensors inputs = q->truth->exact;
    if (!*q->solved)
        RC_TRY(rc_truth_make(&q->part, kind, &t->trials->rules, &inputs, q->pool, q->truth, err));
    *q->solved = true;
    RC_TRY(rc_truth_allow_for(&q->part, &t->trials->rules, answer->layout, q->truth, err));
    const rc_evidence evidence = {&q->part.c,    t->c,     answer->layout,
                                  &q->part.mask, q->truth, answer->results};
    rc_figures figures[RC_TENSORS];
    rc_tensor failed = rc_judge(&evidence, figures);
    for (int64_t token = 0, count = 0; q->truth->sampled && token < inputs.rows; token++)
        t->result->sampled_tokens = count += q->truth->sampled[token];
    rc_report_add(&t->report, &evidence, figures, failed);
    for (rc_tensor tensor = RC_OUT; tensor < RC_TENSORS; tensor++) {
        figures[tensor].worst.head = rc_head_number(&q->part.c, tensor, figures[tensor].worst.head);
        rc_figures_merge(&t->result->figures[tensor], &figures[tensor]);
        add_severity(&t->result->severities[tensor][kind], &figures[tensor]);
    }
    return t->report.failed ? RC_OK : rc_coverage_add(&t->coverage, &evidence, figures, err);
}

static rc_status judge_later_parts(trial *t, int64_t first, rc_kind kind, const rc_answer *answer,
                                   rc_error *err) {
    rc_status status = RC_OK;
    while (status == RC_OK && first < t->c->kv_heads) {
        rc_pool pool = {0};
        const part_truth q = {rc_inputs_problem_part(&t->problem, first), &pool, &(rc_truth){0},
                              &(bool){false}};
        status = make_inputs(&q, kind, err);
        if (status == RC_OK)
            status = judge(t, &q, kind, answer, err);
        rc_pool_free(&pool);
        first += q.part.c.kv_heads;
    }
    return status;
}

/* Work on a valid case is unavailable only for want of memory. */
static rc_verdict judged_unless(trial *t, rc_status status) {
    t->result->out_of_memory |= status == RC_UNAVAILABLE;
    return status == RC_OK ? RC_VERDICT_PASS : RC_VERDICT_SKIPPED;
}

static rc_status judge_parts(trial *t, const part_truth *first, rc_kind kind,
                             const rc_answer *answer, rc_error *err) {
    RC_TRY(judge(t, first, kind, answer, err));
    if (first->part.c.later_heads == 0)
        return RC_OK;
    rc_pool_free(first->pool);
    *first->solved = false;
    return judge_later_parts(t, first->part.c.kv_heads, kind, answer, err);
}

/* A pass here means only that the run was judged. */
static rc_verdict take_run(trial *t, const rc_run *run, const part_truth *first, rc_error *why) {
    rc_status status = make_inputs(first, run->kind, why);
    if (status != RC_OK)
        return judged_unless(t, status);
    rc_answer answer = {.layout = &t->problem.layout};
    rc_verdict verdict = t->subject->answer(t->subject, run, &answer, why);
    t->result->out_of_memory |= run->pool->exhausted;
    return verdict != RC_VERDICT_PASS
               ? verdict
               : judged_unless(t, judge_parts(t, first, run->kind, &answer, why));
}

/* A run that was skipped must not count as passed. */
static bool is_worse(rc_verdict a, rc_verdict b) {
    return a != RC_VERDICT_PASS && (b == RC_VERDICT_PASS || a > b);
}

/* A kind's truth serves all its repeats. That of normal inputs may serve the next case too. */
static void take_kind(trial *t, rc_kind kind) {
    rc_trials *trials = t->trials;
    rc_pool own = {0};
    part_truth first = {rc_inputs_problem_part(&t->problem, 0), &own, &(rc_truth){0},
                        &(bool){false}};
    if (kind == RC_NORMAL && keeps_truth(t->c) && !rc_sampling_applies(t->c, &t->problem.mask))
        first = (part_truth){first.part, &trials->pool, &trials->truth, &trials->has_truth};
    for (int repeat = 0; repeat < t->c->repeat; repeat++) {
        rc_pool pool = {0};
        rc_error why;
        const rc_run run = {&t->problem, kind, repeat, &first.truth->exact, &pool};
        rc_verdict verdict = take_run(t, &run, &first, &why);
        rc_pool_free(&pool);
        t->result->judged_runs += verdict == RC_VERDICT_PASS;
        t->result->unjudged_runs += verdict != RC_VERDICT_PASS;
        if (!*first.solved)
            rc_pool_free(first.pool);
        if (is_worse(verdict, t->unjudged)) {
            t->unjudged = verdict;
            t->why = why;
        }
    }
    rc_pool_free(&own);
}

void rc_trials_judge(rc_trials *trials, const rc_case *c, const rc_subject *subject,
                     rc_result *result) {
    trial t = {trials, c, subject, .result = result};
    rc_pool pool = {0};
    *result = (rc_result){0};
    turn_to(trials, c);
    bool begun = rc_trials_take(c, &t.why) == RC_OK &&
                 rc_problem_compile(c, &pool, &t.problem, &t.why) == RC_OK;
    t.unjudged = begun ? RC_VERDICT_PASS : RC_VERDICT_SKIPPED;
    result->out_of_memory = !begun && has_tokens(c);
    for (rc_kind kind = 0; begun && kind < RC_KINDS; kind++)
        if (rc_rules_have_kind(&trials->rules, kind))
            take_kind(&t, kind);
    rc_pool_free(&pool);

    rc_verdict judged = t.report.failed ? RC_VERDICT_FAIL : RC_VERDICT_PASS;
    bool decided_by_judge = t.unjudged == judged || is_worse(judged, t.unjudged);
    result->verdict = decided_by_judge ? judged : t.unjudged;
    bool has_reason = t.unjudged != RC_VERDICT_PASS && t.unjudged >= result->verdict;
    if (result->verdict == RC_VERDICT_PASS)
        rc_coverage_conclude(&t.coverage, result);
    else
        rc_report_write(&t.report, has_reason ? t.why.message : NULL, result);
}
