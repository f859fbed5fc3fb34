#include "conformance/suite/comparison.h"

#include "conformance/diagnosis/coverage.h"
#include "conformance/diagnosis/report.h"
#include "conformance/judge/evenness.h"
#include "conformance/suite/trial.h"

#include <string.h>

static bool holds(rc_dtype dtype, const double *values, int64_t count) {
    enum { PART = 1024 };
    int64_t changed = 0;
#pragma omp parallel for reduction(+ : changed)
    for (int64_t done = 0; done < count; done += PART) {
        double rounded[PART];
        int64_t part = rc_min(PART, count - done);
        memcpy(rounded, values + done, part * sizeof *rounded);
        rc_dtype_round(dtype, rounded, part);
        for (int64_t i = 0; i < part; i++)
            changed += rounded[i] != values[done + i];
    }
    return changed == 0;
}

/* The first input with a value that the type does not hold, or RC_OUT. */
static rc_tensor first_inexact(const rc_case *c, const rc_tensors *inputs, rc_dtype dtype) {
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END && inputs->data[t]; t++)
        if (!holds(dtype, inputs->data[t],
                   (int64_t)(rc_tensor_bytes(c, inputs, t) / sizeof(double))))
            return t;
    return RC_OUT;
}

static void *deal_result(const rc_case *c, const rc_tensors *whole, rc_tensor tensor,
                         const rc_shard *rows, rc_tensors shard, rc_pool *pool) {
    shard.data[tensor] = rc_pool_zeros(pool, 1, rc_tensor_bytes(c, &shard, tensor));
    if (!shard.data[tensor])
        return NULL;
#pragma omp parallel for
    for (int64_t row = 0; row < rows->rows; row++)
        for (int64_t head = 0;
             rows->token[row] != RC_PADDING && !rc_tensor_is_later_share(tensor, rows, row) &&
             head < rc_tensor_heads(c, tensor);
             head++)
            memcpy(rc_tensor_at(c, &shard, tensor, row, head),
                   rc_tensor_at(c, whole, tensor, rows->token[row], head),
                   rc_tensor_channels(c, tensor) * sizeof(double));
    return shard.data[tensor];
}

/* The results as each rank had them. The first share of a sum has all of it. */
static rc_tensors *deal_results(const rc_case *c, const rc_layout *layout, const rc_tensors *whole,
                                rc_pool *pool) {
    rc_tensors *shards = rc_pool_alloc(pool, c->ranks, sizeof *shards);
    for (int64_t rank = 0; shards && rank < c->ranks; rank++) {
        shards[rank] = rc_tensors_of_rank(layout, rank, RC_FP64);
        for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
            if (whole->data[t])
                shards[rank].data[t] =
                    deal_result(c, whole, t, rc_tensor_shard(layout, t, rank), shards[rank], pool);
    }
    return shards;
}

/* numpy has no bf16, so dumps are often widened. */
static void suggest_narrower_type(const rc_comparison *given, rc_result *result) {
    rc_dtype narrower = RC_BF16;
    while (narrower < given->c->dtype &&
           first_inexact(given->c, &given->tensors, narrower) < RC_OUT)
        narrower++;
    if (rc_dtype_size(narrower) == rc_dtype_size(given->c->dtype))
        return;
    rc_message_text words = {0};
    rc_say_line(&words, "note");
    rc_say(&words, "every input fits %s; if the step ran in that type, give --dtype %s",
           rc_dtype_names[narrower], rc_dtype_names[narrower]);
    strncat(result->message, words.text, sizeof result->message - strlen(result->message) - 1);
}

/* Judges again, with tighter bounds, if some rows stand out from the others. */
static rc_tensor judge_evenness(const rc_evidence *e, rc_truth *truth, rc_result *result) {
    bool uneven = false;
    for (rc_tensor t = RC_OUT; t < RC_ROW_RESULTS_END; t++) {
        const rc_figures *f = &result->figures[t];
        double share = f->judged ? rc_evenness_share(e->c, t, f) : 1;
        truth->held_back[t] = f->worst.error > share * f->worst.bound ? 1 - share : 0;
        uneven |= truth->held_back[t] > 0;
    }
    return uneven ? rc_judge(e, result->figures) : rc_first_failed(result->figures);
}

/* Gross faults lose the keys of as many ranks as the rounding allows for. */
static rc_status conclude(const rc_evidence *judged, const rc_case *rounding, rc_pool *pool,
                          rc_result *result, rc_error *err) {
    rc_layout layout = *judged->layout;
    rc_coverage coverage = {0};
    if (rounding->ranks > judged->c->ranks)
        RC_TRY(rc_layout_make(rounding, pool, &layout, err));
    const rc_evidence e = {rounding, rounding, &layout, judged->mask, judged->truth, NULL};
    RC_TRY(rc_coverage_add(&coverage, &e, result->figures, err));
    rc_coverage_conclude(&coverage, result);
    return RC_OK;
}

static rc_status judge(const rc_comparison *given, rc_pool *pool, rc_result *result,
                       rc_error *err) {
    const rc_case *c = given->c;
    rc_tensors inputs = given->tensors;
    rc_problem problem;
    rc_truth truth;
    RC_TRY(rc_trials_take(c, err));
    RC_TRY(rc_problem_compile(c, pool, &problem, err));
    if (!inputs.data[RC_DOUT])
        inputs.data[RC_DOUT] = rc_pool_zeros(pool, 1, rc_tensor_bytes(c, &inputs, RC_DOUT));
    const rc_evidence e = {c,
                           c,
                           &problem.layout,
                           &problem.mask,
                           &truth,
                           deal_results(c, &problem.layout, &given->tensors, pool)};
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    rc_problem rounding = problem;
    rounding.c.ranks = rc_max(c->ranks, given->fewest_ranks);
    RC_TRY(rc_truth_make(&rounding, RC_GIVEN, &given->rules, &inputs, pool, &truth, err));

    rc_judge(&e, result->figures);
    rc_tensor failed = judge_evenness(&e, &truth, result);
    if (failed == RC_TENSORS)
        return conclude(&e, &rounding.c, pool, result, err);
    rc_report report = {0};
    rc_report_add(&report, &e, result->figures, failed);
    result->verdict = RC_VERDICT_FAIL;
    rc_report_write(&report, NULL, result);
    suggest_narrower_type(given, result);
    return RC_OK;
}

rc_status rc_compare(const rc_comparison *comparison, rc_result *result, rc_error *err) {
    const rc_case *c = comparison->c;
    double bytes = rc_tensors_bytes(c, rc_tensors_padded(c, RC_FP64));
    RC_TRY(rc_memory_check(2 * bytes + rc_trials_bytes(c), err));
    rc_tensor inexact = first_inexact(c, &comparison->tensors, c->dtype);
    if (inexact < RC_OUT)
        return RC_FAIL(err, RC_INVALID,
                       "%s has values that %s does not hold; save the inputs as the kernel got "
                       "them, or give the --dtype that it ran in",
                       rc_tensor_table[inexact].name, rc_dtype_names[c->dtype]);
    rc_pool pool = {0};
    *result = (rc_result){0};
    rc_status status = judge(comparison, &pool, result, err);
    rc_pool_free(&pool);
    if (status == RC_OK || (status == RC_UNAVAILABLE && rc_case_tokens(c) + rc_case_keys(c) > 0))
        return status;
    rc_result_unjudged(result, RC_UNAVAILABLE, err->message);
    return RC_OK;
}
