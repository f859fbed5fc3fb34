#include "conformance/fuzz/shrink.h"

#include "conformance/formats/case_json.h"
#include "conformance/fuzz/simpler.h"
#include "reference/base/integer.h"

#include <ctype.h>
#include <string.h>

/* Starting a runner costs more than many small cases do. */
enum { RUNNER_BATCH = 48 };

static const char *last_line(const char *text) {
    return strrchr(text, '\n') ? strrchr(text, '\n') : text;
}

static const char *next_letter(const char *text) {
    while (*text && !isalpha((unsigned char)*text))
        text++;
    return text;
}

static bool have_same_letters(const char *a, const char *b) {
    for (a = next_letter(a), b = next_letter(b); *a && *a == *b; b = next_letter(b + 1))
        a = next_letter(a + 1);
    return *a == *b;
}

bool rc_results_fail_alike(const rc_result *a, const rc_result *b) {
    if (a->unreached != b->unreached)
        return false;
    if (a->verdict != b->verdict || a->verdict == RC_VERDICT_HANG)
        return a->verdict == b->verdict;
    if (a->verdict == RC_VERDICT_FAIL && rc_first_failed(a->figures) < RC_TENSORS)
        return rc_first_failed(a->figures) == rc_first_failed(b->figures);
    return have_same_letters(last_line(a->message), last_line(b->message));
}

/* Simpler cases that are judged together. */
typedef struct {
    rc_failure *failure;
    rc_entry entries[RUNNER_BATCH];
    json_t *steps[RUNNER_BATCH];
    bool still_fails[RUNNER_BATCH];
    int64_t count, first_failing; /* `count` if there is none */
    rc_result result;             /* of that one */
    bool stopped;
} batch;

static rc_status take_result(void *context, const rc_entry *entry, const rc_result *result,
                             double seconds, rc_error *err) {
    (void)seconds;
    batch *b = context;
    int64_t index = entry - b->entries;
    b->failure->tries++;
    b->still_fails[index] = rc_results_fail_alike(&b->failure->result, result);
    if (b->still_fails[index] && index < b->first_failing) {
        b->first_failing = index;
        b->result = *result;
    }
    /* Each further crash would cost a start, and each hang a timeout. */
    b->stopped = b->still_fails[index] && result->verdict != RC_VERDICT_FAIL;
    return b->stopped ? RC_FAIL(err, RC_FAILED, "stopped") : RC_OK;
}

static void ignore_progress(void *context, const char *activity, const rc_entry *entry) {
    (void)context, (void)activity, (void)entry;
}

static void ignore_note(void *context, const char *text) {
    (void)context, (void)text;
}

/* The failure that is being shrunk has been reported, and this is not it. */
static rc_status ignore_bad_exit(void *context, int64_t ranks, const rc_result *result,
                                 rc_error *err) {
    (void)context, (void)ranks, (void)result, (void)err;
    return RC_OK;
}

static bool share_a_key(json_t *a, const json_t *b) {
    for (void *i = json_object_iter(a); i; i = json_object_iter_next(a, i))
        if (json_object_get(b, json_object_iter_key(i)))
            return true;
    return false;
}

/* False if the step leaves no valid case, or the same one. */
static bool take_step(const rc_case *from, json_t *step, json_t *pins, rc_pool *pool, rc_case *to) {
    rc_error err;
    json_t *keys = rc_case_to_brief_json(from);
    json_object_update(keys, pins);
    json_object_update(keys, step);
    bool valid = !share_a_key(step, pins) && rc_case_from_json(keys, pool, to, &err) == RC_OK &&
                 rc_case_check(to, &err) == RC_OK;
    json_decref(keys);
    return valid && (to->seed != from->seed || rc_case_hash(to) != rc_case_hash(from));
}

/* Moves to the first case that still fails, and returns the new steps. The first of those joins the
 * others that kept the failure, which saves a runner most of its starts. */
static json_t *move_on(batch *b) {
    json_t *joined = json_object();
    for (int64_t i = b->first_failing + 1; i < b->count; i++)
        if (b->still_fails[i] && !share_a_key(b->steps[i], joined) &&
            !share_a_key(b->steps[i], b->steps[b->first_failing]))
            json_object_update(joined, b->steps[i]);
    b->failure->entry.c = b->entries[b->first_failing].c;
    b->failure->result = b->result;
    json_t *steps = rc_simpler_steps(&b->failure->entry.c);
    json_array_insert_new(steps, 0, joined);
    return steps;
}

rc_status rc_shrink(rc_target *target, json_t *pins, rc_pool *pool, rc_failure *failure,
                    rc_error *err) {
    json_t *steps = rc_simpler_steps(&failure->entry.c);
    rc_status status = RC_OK;
    for (size_t next = 0; status == RC_OK && next < json_array_size(steps);) {
        batch b = {.failure = failure};
        while (b.count < (target->ring ? 1 : RUNNER_BATCH) && next < json_array_size(steps)) {
            b.entries[b.count] = failure->entry;
            b.steps[b.count] = json_array_get(steps, next++);
            b.count +=
                take_step(&failure->entry.c, b.steps[b.count], pins, pool, &b.entries[b.count].c);
        }
        b.first_failing = b.count;
        const rc_observer observer = {take_result, ignore_progress, ignore_note, &b,
                                      ignore_bad_exit};
        status = rc_target_judge(target, &(rc_suite){b.entries, b.count, 0}, &observer, err);
        status = b.stopped ? RC_OK : status;
        if (b.first_failing < b.count) {
            json_t *further = move_on(&b);
            json_decref(steps);
            steps = further;
            next = 0;
        }
    }
    json_decref(steps);
    return status == RC_OK && pool->exhausted ? RC_OUT_OF_MEMORY(err) : status;
}
