#include "conformance/protocol/verify.h"

#include "conformance/protocol/answers.h"
#include "conformance/protocol/emit.h"
#include "conformance/results/result_json.h"

#include <omp.h>
#include <stdlib.h>

enum { MOST_FRUITLESS_STARTS = 3 };

typedef struct {
    const rc_manifest *manifest;
    const rc_observer *observer;
    rc_runner runner;
    rc_path root;
    rc_trials trials;
    rc_task *tasks; /* the cases for one number of ranks that have no verdict yet */
    int64_t task_count;
    int starts;
    bool has_worked; /* the runner has answered, in any start */
} job;

static bool has_given_up(const job *j) {
    return !j->has_worked && j->starts >= MOST_FRUITLESS_STARTS;
}

static void judge(job *j, const char *folder, rc_task *task, const rc_ending *ending,
                  rc_result *result) {
    double start = omp_get_wtime();
    j->observer->progress(j->observer->context, "judging", task->entry);
    const rc_answers answers = {
        .manifest = j->manifest,
        .folder = folder,
        .entry = task->entry,
        .survey = task->survey,
        .if_unfinished = ending->timed_out ? RC_VERDICT_HANG : RC_VERDICT_CRASH,
        .why_unfinished = ending->text,
        /* Any earlier case is finished, so the runner was at work and this one was next. */
        .reached = task > j->tasks || ending->opened_folder,
    };
    rc_answers_judge(&answers, &j->trials, result);
    if (!rc_survey_is_finished(&task->survey) && !rc_survey_has_error(&task->survey))
        rc_transcript_quote(&ending->output, result->message, sizeof result->message);
    task->seconds += omp_get_wtime() - start;
}

/* A runner that went on to a later case, or ended well, did not die in this one. */
static void excuse_refused_cases(job *j, const rc_ending *ending) {
    bool went_on = ending->clean_exit;
    for (int64_t i = j->task_count - 1; i >= 0; i--) {
        rc_survey *survey = &j->tasks[i].survey;
        if (went_on)
            rc_survey_excuse(survey);
        went_on = went_on || rc_survey_count(survey, RC_RUN_ANSWERED, RC_RUN_RAISED) > 0;
    }
}

/* An error file is an answer too if we stopped the runner, which might have gone on to others. */
static bool has_answered(const job *j, const rc_ending *ending) {
    rc_run_state last = ending->exited ? RC_RUN_REFUSED : RC_RUN_RAISED;
    for (int64_t i = 0; i < j->task_count; i++)
        if (rc_survey_count(&j->tasks[i].survey, RC_RUN_ANSWERED, last) > 0)
            return true;
    return false;
}

/* A launcher that is slow to leave has reported nothing, so by default that is only noted. */
static rc_status report_bad_ending(const job *j, const rc_ending *ending, rc_error *err) {
    const rc_observer *observer = j->observer;
    bool fails = ending->exited || j->runner.exit_timeout > 0;
    rc_result result = {.verdict = ending->exited ? RC_VERDICT_CRASH : RC_VERDICT_HANG};
    snprintf(result.message, sizeof result.message, "every run was finished, and then %s%s",
             ending->text, fails ? "" : "; to wait for its exit status, give --exit-timeout");
    rc_transcript_quote(&ending->output, result.message, sizeof result.message);
    if (fails)
        return observer->bad_exit(observer->context, j->tasks->entry->c.ranks, &result, err);
    observer->note(observer->context, result.message);
    return RC_OK;
}

/* Gives out verdicts and leaves the other tasks, always fewer. After a case that broke, ranks may
 * be out of step or a GPU unusable: a later case can still pass, but fails only in a new start. */
static rc_status settle(job *j, const char *folder, const rc_ending *ending, rc_error *err) {
    j->has_worked = j->has_worked || has_answered(j, ending);
    excuse_refused_cases(j, ending);
    /* A runner that went on after an error file, and finished, did not exit because of that. */
    bool finished = ending->exited && !rc_survey_has_error(&j->tasks[j->task_count - 1].survey),
         broken = false;
    int64_t left = 0;
    for (rc_task *task = j->tasks; task < j->tasks + j->task_count; task++) {
        bool breaks = !rc_survey_is_finished(&task->survey) || rc_survey_has_error(&task->survey);
        finished = finished &&
                   (rc_survey_is_finished(&task->survey) || rc_survey_has_error(&task->survey));
        rc_result result = {.verdict = RC_VERDICT_CRASH};
        if (!broken || !breaks)
            judge(j, folder, task, ending, &result);
        if (broken && rc_verdict_is_failure(result.verdict))
            j->tasks[left++] = (rc_task){.entry = task->entry};
        else
            RC_TRY(j->observer->result(j->observer->context, task->entry, &result, task->seconds,
                                       err));
        broken = broken || breaks;
    }
    j->task_count = left;
    return (broken && !finished) || ending->clean_exit ? RC_OK : report_bad_ending(j, ending, err);
}

static rc_status attempt(job *j, const char *folder, rc_ending *ending, rc_error *err) {
    j->starts++;
    return rc_attempt(&j->runner, j->manifest, folder, j->tasks, j->task_count, j->observer, ending,
                      err);
}

/* The runner gets a new folder of the cases that are left, and their runs then go back home. */
static rc_status attempt_again(job *j, const char *home, rc_ending *ending, rc_error *err) {
    const rc_path folder = rc_path_of("%s.start-%d", home, j->starts + 1);
    RC_TRY(rc_folder_create(folder.text, err));
    for (int64_t i = 0; i < j->task_count; i++)
        RC_TRY(rc_emit_again(j->manifest, j->tasks[i].entry, home, folder.text, err));
    RC_TRY(attempt(j, folder.text, ending, err));
    /* A run that cannot go back is missing there, and does not pass. */
    for (int64_t i = 0; i < j->task_count; i++)
        for (int run = 0; run < rc_rules_runs(&j->manifest->rules, &j->tasks[i].entry->c); run++)
            rename(rc_run_folder(j->manifest, folder.text, j->tasks[i].entry, run).text,
                   rc_run_folder(j->manifest, home, j->tasks[i].entry, run).text);
    remove(folder.text);
    return RC_OK;
}

/* Judging waits until the runner has ended, so that it takes no core from it, and no file can
 * change once it has been read. */
static rc_status verify_ranks(job *j, int64_t ranks, rc_error *err) {
    const rc_path home = rc_ranks_folder(j->root.text, ranks);
    j->task_count = 0;
    for (int64_t i = 0; i < j->manifest->count; i++)
        if (rc_entry_runs_on(&j->manifest->entries[i], ranks))
            j->tasks[j->task_count++] = (rc_task){.entry = &j->manifest->entries[i]};
    for (bool first = true; j->task_count > 0 && !has_given_up(j); first = false) {
        rc_ending ending;
        if (first)
            RC_TRY(rc_emit_folder(j->manifest, j->root.text, ranks, j->observer, err));
        RC_TRY(first ? attempt(j, home.text, &ending, err)
                     : attempt_again(j, home.text, &ending, err));
        RC_TRY(settle(j, home.text, &ending, err));
    }
    for (int64_t i = 0; i < j->task_count; i++)
        RC_TRY(rc_observer_skip(j->observer, j->tasks[i].entry, RC_GAVE_UP, err));
    return RC_OK;
}

static rc_status prepare_root(job *j, const char *keep, rc_error *err) {
    const rc_manifest *manifest = j->manifest;
    const char *root = keep ? keep : j->runner.supervisor->scratch.text;
    if (keep) {
        RC_TRY(rc_root_prepare(keep, rc_emit_bytes(manifest, 0), err));
        RC_TRY(rc_manifest_write(manifest, keep, err));
    }
    for (int64_t ranks = 0; !keep && (ranks = rc_manifest_next_ranks(manifest, ranks)) > 0;)
        if (rc_folder_check_room(root, rc_emit_bytes(manifest, ranks), err) != RC_OK)
            return RC_FAIL(err, RC_UNAVAILABLE, "%s; TMPDIR names the disk", err->message);
    /* A launcher may start its workers in another folder. */
    if (!realpath(root, j->root.text))
        return rc_path_failure("use", root, err);
    const rc_path log = rc_path_of("%s/" RC_LOG_FILE, root);
    j->runner.log = keep ? fopen(log.text, "wx") : NULL;
    return keep && !j->runner.log ? rc_path_failure("write", log.text, err) : RC_OK;
}

static rc_status verify_all(job *j, const char *keep, rc_error *err) {
    const rc_manifest *manifest = j->manifest;
    RC_TRY(prepare_root(j, keep, err));
    RC_TRY(rc_manifest_report_skips(manifest, j->observer, err));
    for (int64_t ranks = 0; (ranks = rc_manifest_next_ranks(manifest, ranks)) > 0;) {
        rc_status status = verify_ranks(j, ranks, err);
        if (!keep)
            rc_path_remove(rc_ranks_folder(j->root.text, ranks).text);
        RC_TRY(status);
    }
    return RC_OK;
}

rc_status rc_verify(const rc_manifest *manifest, rc_runner runner, const char *keep,
                    const rc_observer *observer, bool *gave_up, rc_error *err) {
    job j = {manifest, observer, runner, .trials = {.rules = manifest->rules}};
    rc_pool pool = {0};
    j.tasks = rc_pool_alloc(&pool, manifest->count, sizeof *j.tasks);
    rc_status status = j.tasks ? verify_all(&j, keep, err) : RC_OUT_OF_MEMORY(err);
    *gave_up = has_given_up(&j);
    if (j.runner.log) {
        bool failed = ferror(j.runner.log);
        if (fclose(j.runner.log) != 0 || failed)
            observer->note(observer->context, RC_LOG_FILE " could not be written whole");
    }
    rc_trials_free(&j.trials);
    rc_pool_free(&pool);
    return status;
}
