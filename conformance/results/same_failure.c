#include "conformance/results/same_failure.h"

#include "conformance/results/result_json.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* How far a figure may grow. Over six seeds of the planted faults, at 64 and 600 tokens, the wrong
 * rows varied by up to 2.7 times and the RMS on normal inputs by 4.2. Under peaked scores a bound
 * can be near 0, so the error over it varied by 10^12, and is compared only on the same seed. */
typedef struct {
    double error, rows, spare_rows;
} growth;

static const growth on_same_seed = {4, 2, 8}, on_other_seed = {8, 4, 16};

/* A tensor that was just inside its limits may be just outside them the next time. */
static const double growth_at_limit = 1.3;

/* As in rc_severity, but infinite where nothing is known. */
typedef struct {
    double worst, rms, wrong_rows;
} extent;

/* null stands for a figure that is not finite. */
static double figure(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? fabs(json_number_value(value)) : INFINITY;
}

static double ratio(const json_t *tensor, const char *key, const char *limit) {
    double over = figure(tensor, key), under = figure(tensor, limit);
    return isinf(under) ? INFINITY : over > 0 ? over / under : 0;
}

static bool is_wrong(const json_t *figures) {
    return figures && !json_is_true(json_object_get(figures, "passed"));
}

static const json_t *tensor_of(const json_t *result, rc_tensor t) {
    return json_object_get(json_object_get(result, "tensors"), rc_tensor_table[t].name);
}

static const json_t *kind_of(const json_t *tensor, rc_kind kind) {
    return json_object_get(json_object_get(tensor, "kinds"), rc_kind_names[kind]);
}

static extent extent_of(const json_t *kind) {
    return (extent){figure(kind, "worst"), figure(kind, "rms"), figure(kind, "wrong_rows")};
}

/* A file without `kinds` ran those up to the probe for dk, and has the worst one's figures. */
static extent extent_from_worst(const json_t *tensor, rc_kind kind) {
    if (kind > RC_PROBE_DK)
        return extent_of(NULL);
    bool is_worst = strcmp(rc_result_text(tensor, "kind"), rc_kind_names[kind]) == 0;
    return (extent){ratio(tensor, "error", "bound"), figure(tensor, "rms"),
                    is_worst ? figure(tensor, "wrong_rows") + figure(tensor, "wrong_padding_rows")
                             : INFINITY};
}

/* A race strikes another run each time, so what has left one kind may turn up in another. */
static extent earlier_extent(const json_t *before, const json_t *now, rc_kind kind) {
    if (!json_object_get(before, "kinds"))
        return extent_from_worst(before, kind);
    extent most = extent_of(kind_of(before, kind));
    for (rc_kind other = 0; other < RC_KINDS && !is_wrong(kind_of(before, kind)); other++)
        if (is_wrong(kind_of(before, other)) && kind_of(now, other) &&
            !is_wrong(kind_of(now, other))) {
            const extent left = extent_of(kind_of(before, other));
            most = (extent){fmax(most.worst, left.worst), fmax(most.rms, left.rms),
                            fmax(most.wrong_rows, left.wrong_rows)};
        }
    return most;
}

static bool has_grown(const json_t *before, const json_t *now, rc_kind kind, bool same_seed,
                      rc_error *how) {
    const growth most = same_seed ? on_same_seed : on_other_seed;
    const extent was = earlier_extent(before, now, kind), is = extent_of(kind_of(now, kind));
    if (is.wrong_rows > most.rows * was.wrong_rows + most.spare_rows)
        return RC_FAIL(how, true, "%.0f wrong rows, up from %.0f", is.wrong_rows, was.wrong_rows);
    if (same_seed && is.worst > most.error * fmax(was.worst, 1))
        return RC_FAIL(how, true, "a row at %.3g times its bound, up from %.3g", is.worst,
                       was.worst);
    if ((same_seed || kind == RC_NORMAL) && is.rms > most.error * fmax(was.rms, 1))
        return RC_FAIL(how, true, "an RMS error of %.3g times the noise, up from %.3g", is.rms,
                       was.rms);
    return false;
}

static double excess(const json_t *tensor) {
    return fmax(ratio(tensor, "error", "bound"),
                fmax(ratio(tensor, "rms", "rms_bound"), ratio(tensor, "bias", "bias_bound")));
}

/* One that is wrong within these limits has failed a check of another sort. */
static bool is_at_limit(const json_t *before, const json_t *now) {
    return excess(before) <= 1 && excess(now) > 1 &&
           excess(now) <= growth_at_limit * excess(before);
}

static bool is_same_in(rc_tensor t, const json_t *earlier, const json_t *result,
                       rc_error *difference) {
    const json_t *before = tensor_of(earlier, t), *now = tensor_of(result, t);
    if (!is_wrong(now))
        return true;
    if (!is_wrong(before))
        return is_at_limit(before, now) ||
               RC_FAIL(difference, false, "%s is wrong, and was not", rc_tensor_table[t].name);
    bool same_seed = figure(json_object_get(earlier, "case"), "seed") ==
                     figure(json_object_get(result, "case"), "seed");
    for (rc_kind kind = 0; kind < RC_KINDS; kind++)
        if (is_wrong(kind_of(now, kind)) && has_grown(before, now, kind, same_seed, difference))
            return RC_FAIL(difference, false, "on %s inputs %s has %s", rc_kind_names[kind],
                           rc_tensor_table[t].name, difference->message);
    return true;
}

static bool has_wrong_tensor(const json_t *result) {
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (is_wrong(tensor_of(result, t)))
            return true;
    return false;
}

static double runs(const json_t *result, const char *key) {
    return json_number_value(json_object_get(result, key));
}

/* Both counts must move, since --forward-only and releases change their sum. Without counts, a
 * `fail` had all its runs judged unless its message has the tensors "besides" another reason. */
static bool has_lost_runs(const json_t *earlier, const json_t *result) {
    if (json_object_get(earlier, "judged_runs"))
        return runs(result, "judged_runs") < runs(earlier, "judged_runs") &&
               runs(result, "unjudged_runs") > runs(earlier, "unjudged_runs");
    if (rc_result_verdict(earlier) == RC_VERDICT_FAIL && has_wrong_tensor(earlier) &&
        !strstr(rc_result_text(earlier, "message"), "\n  besides"))
        return runs(result, "unjudged_runs") > 0;
    return json_object_size(json_object_get(earlier, "tensors")) > 0 &&
           runs(result, "judged_runs") == 0;
}

/* What is wrong with a result file: the first line after its run's name, but for the numbers. */
static rc_error file_problem(const json_t *result) {
    rc_error problem = {""};
    const char *text = rc_result_text(result, "message");
    text = strncmp(text, "in ", 3) == 0 ? strchrnul(text, ',') : "";
    for (size_t used = 0; *text && *text != '\n' && used + 1 < sizeof problem.message; text++)
        if (!isdigit((unsigned char)*text))
            problem.message[used++] = *text;
    return problem;
}

static bool has_raised(const json_t *result) {
    const char *message = rc_result_text(result, "message");
    return memmem(message, strcspn(message, "\n"), " raised an error in ",
                  strlen(" raised an error in "));
}

/* Runs that gave the judge nothing have no figures to compare. */
static bool has_other_reason(const json_t *earlier, const json_t *result) {
    return runs(earlier, "unjudged_runs") > 0 && runs(result, "unjudged_runs") > 0 &&
           (has_raised(earlier) != has_raised(result) ||
            strcmp(file_problem(earlier).message, file_problem(result).message) != 0);
}

bool rc_failure_is_same(const json_t *earlier, const json_t *result, rc_error *difference) {
    if (rc_result_verdict(earlier) != rc_result_verdict(result))
        return RC_FAIL(difference, false, "it was a %s, and is a %s",
                       rc_result_text(earlier, "verdict"), rc_result_text(result, "verdict"));
    if (!json_is_object(json_object_get(earlier, "tensors")))
        return true;
    if (has_lost_runs(earlier, result))
        return RC_FAIL(difference, false, "fewer of its runs have results to judge");
    if (has_other_reason(earlier, result))
        return RC_FAIL(difference, false, "its runs have no results for another reason");
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (!is_same_in(t, earlier, result, difference))
            return false;
    return true;
}

bool rc_failure_is_retested(const json_t *earlier, const json_t *result) {
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (is_wrong(tensor_of(earlier, t)) && !tensor_of(result, t))
            return false;
    return true;
}

bool rc_failure_is_withheld(const json_t *earlier, const json_t *result) {
    return is_wrong(tensor_of(earlier, RC_LSE)) && !tensor_of(result, RC_LSE);
}
