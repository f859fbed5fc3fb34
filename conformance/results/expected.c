#include "conformance/results/expected.h"

#include "conformance/io/json_file.h"
#include "conformance/results/same_failure.h"

#include <string.h>

static const char *const change_names[RC_CHANGES] = {
    "none", "known failure", "fixed", "new failure", "lost pass", "lost failure", "not reached"};

rc_change rc_result_change(const json_t *result) {
    rc_change change = rc_json_choice(json_object_get(result, "change"), change_names, RC_CHANGES);
    return change == RC_CHANGES ? RC_CHANGE_NONE : change;
}

bool rc_result_is_red(const json_t *result) {
    rc_change change = rc_result_change(result);
    return rc_verdict_is_failure(rc_result_verdict(result))
               ? change != RC_CHANGE_KNOWN_FAILURE
               : change == RC_CHANGE_LOST_PASS || change == RC_CHANGE_LOST_FAILURE;
}

static rc_status check_results(const char *path, const json_t *results, rc_error *err) {
    if (!json_is_array(results))
        return RC_FAIL(err, RC_INVALID, "%s has no list of \"results\"; write it with --json",
                       path);
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (!json_is_string(json_object_get(result, "name")) ||
            rc_result_verdict(result) == RC_VERDICTS)
            return RC_FAIL(err, RC_INVALID,
                           "%s: result %zu needs a name, and a verdict of pass, fail, hang, crash, "
                           "refused, skipped or inconclusive",
                           path, i);
        /* Else it would have no keys to differ in, and excuse a failure of any case. */
        const json_t *keys = json_object_get(result, "case");
        if (keys && !json_is_null(keys) && !json_is_object(keys))
            return RC_FAIL(err, RC_INVALID, "%s: the \"case\" of result %zu is not an object", path,
                           i);
        const json_t *tensors = json_object_get(result, "tensors");
        if (tensors && !json_is_null(tensors) && !json_is_object(tensors))
            return RC_FAIL(err, RC_INVALID, "%s: the \"tensors\" of result %zu are not an object",
                           path, i);
    }
    return RC_OK;
}

rc_status rc_expected_read(const char *path, json_t **expected, rc_error *err) {
    json_t *document;
    RC_TRY(rc_document_read(path, &document, err));
    *expected = json_incref(json_object_get(document, "results"));
    json_decref(document);
    return check_results(path, *expected, err);
}

static bool agree_on(const json_t *a, const json_t *b, const char *field) {
    return json_equal(json_object_get(a, field), json_object_get(b, field));
}

/* Only the earlier result's keys count, since releases add keys. Another seed is the same case. */
static bool is_same_case(const json_t *earlier, const json_t *result) {
    json_t *keys = json_object_get(earlier, "case"), *value;
    const char *key;
    json_object_foreach(keys, key, value) {
        const json_t *now = json_object_get(json_object_get(result, "case"), key);
        /* Tools such as jq write 64.0 back as 64. */
        bool equal = json_is_real(now) ? json_number_value(value) == json_real_value(now)
                                       : json_equal(value, now);
        if (!equal && strcmp(key, "seed") != 0)
            return false;
    }
    return true;
}

/* Of the candidates with this name, the one with the same case, and then the same backend. */
static const json_t *counterpart(const json_t *candidates, const json_t *result) {
    const json_t *best = NULL;
    int best_likeness = -1;
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *candidate = json_array_get(candidates, i);
        if (!agree_on(candidate, result, "name"))
            continue;
        int repetition =
            2 * is_same_case(candidate, result) + agree_on(candidate, result, "backend");
        if (repetition > best_likeness) {
            best = candidate;
            best_likeness = repetition;
        }
    }
    return best;
}

/* Sets `difference` only for a new failure of a case that had failed. */
static rc_change change_between(const json_t *earlier, const json_t *result, rc_error *difference) {
    bool passed = rc_result_verdict(earlier) == RC_VERDICT_PASS,
         failed = rc_result_was_judged(earlier) && !passed;
    if (!rc_result_was_reached(result))
        return RC_CHANGE_NOT_REACHED;
    if (!rc_result_was_judged(result))
        return passed ? RC_CHANGE_LOST_PASS : failed ? RC_CHANGE_LOST_FAILURE : RC_CHANGE_NONE;
    /* A failure of the job has no case, and is never known. */
    bool comparable = failed && json_is_object(json_object_get(result, "case"));
    if (comparable && !is_same_case(earlier, result))
        comparable = RC_FAIL(difference, false, "the earlier failure is of another case");
    if (rc_result_verdict(result) == RC_VERDICT_PASS && comparable &&
        rc_failure_is_withheld(earlier, result))
        return RC_CHANGE_LOST_FAILURE;
    if (rc_result_verdict(result) == RC_VERDICT_PASS)
        return comparable && rc_failure_is_retested(earlier, result) ? RC_CHANGE_FIXED
                                                                     : RC_CHANGE_NONE;
    return comparable && rc_failure_is_same(earlier, result, difference) ? RC_CHANGE_KNOWN_FAILURE
                                                                         : RC_CHANGE_NEW_FAILURE;
}

int64_t rc_expected_mark(const json_t *expected, json_t *results) {
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        const json_t *earlier = counterpart(expected, result);
        rc_error difference = {""};
        rc_change change = change_between(earlier, result, &difference);
        json_object_set(result, "expected",
                        earlier ? json_object_get(earlier, "verdict") : json_null());
        json_object_set_new(result, "change", json_string(change_names[change]));
        if (change == RC_CHANGE_NEW_FAILURE && *difference.message)
            json_object_set_new(result, "difference", json_string(difference.message));
    }
    int64_t absent = 0;
    for (size_t i = 0; i < json_array_size(expected); i++) {
        const json_t *earlier = json_array_get(expected, i);
        absent += rc_result_verdict(earlier) == RC_VERDICT_PASS && !counterpart(results, earlier);
    }
    return absent;
}
